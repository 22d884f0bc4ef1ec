package journal_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/journal"
)

// giveUp only keeps a broken test from hanging.
const giveUp = time.Minute

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(giveUp)
	for !done() {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// audience follows a process, and words what it is given.
type audience struct {
	t     *testing.T
	given chan string
}

// follow returns once the follower has caught up.
func follow(t *testing.T, s *journal.Store, after int64) audience {
	a := audience{t: t, given: make(chan string, 4096)}
	var caughtUp atomic.Bool
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = s.Follow(t.Context(), "p", journal.Follower{
			After: after,
			Entry: func(e journal.Entry) error {
				if e.Type == "tool_call" || e.Type == record.TypeFailure.String() || e.Type == record.TypeWrite.String() {
					a.given <- "entry " + string(e.Data)
				}
				return nil
			},
			Delta: func(d journal.Delta) error {
				a.given <- fmt.Sprintf("%s@%d %s", d.Attempt, d.Offset, d.Text)
				return nil
			},
			Changed: func() error {
				caughtUp.Store(true)
				return nil
			},
		})
	}()
	t.Cleanup(func() { <-ended })
	eventually(t, "the follower", caughtUp.Load)
	return a
}

func (a audience) next() string {
	a.t.Helper()
	select {
	case got := <-a.given:
		return got
	case <-time.After(giveUp):
		a.t.Fatal("the follower was given nothing")
		return ""
	}
}

func (a audience) expect(want string) {
	a.t.Helper()
	if got := a.next(); !strings.Contains(got, want) {
		a.t.Fatalf("got %q, want %q", got, want)
	}
}

func appendTo(p testjournal.Process, payload record.Payload) {
	p.Write(func(tx *journal.Tx) { tx.Append(tx.P.Runs, payload) })
}

func mark(p testjournal.Process, key string) {
	appendTo(p, record.Write{Key: key, Value: json.RawMessage("1")})
}

// otherHost returns a second store on a PostgreSQL journal, and the same one otherwise.
func otherHost(t *testing.T, p testjournal.Process, where *dsn.DSN) *journal.Store {
	if where.URL() == "" {
		return p.Store
	}
	other := testjournal.Open(t, where)
	eventually(t, "the listener", other.Listening)
	return other
}

func TestAWaiterReadsOnlyAfterACommit(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, where *dsn.DSN) {
		waiting := p.Store
		if *where != (dsn.DSN{}) {
			waiting = testjournal.Open(t, where)
		}
		var reads atomic.Int64
		ended := make(chan error)
		go func() {
			ended <- waiting.Await(t.Context(), "p", func(tx *journal.Tx) (bool, error) {
				reads.Add(1)
				return tx.P.Runs == 1, nil
			})
		}()
		eventually(t, "the first read", func() bool { return reads.Load() > 0 })
		for range 50 {
			waiting.PollNow()
		}
		p.Set("a", "1")
		if err := <-ended; err != nil {
			t.Fatal(err)
		}
		// Polls that overlap the first read can cost a read or two more.
		if reads.Load() > 5 || waiting.Watched() != 0 {
			t.Errorf("it read %d times, and left %d watched", reads.Load(), waiting.Watched())
		}
	})
}

func TestAWaitEndsWithItsCause(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		never := func(*journal.Tx) (bool, error) { return false, nil }
		if err := p.Store.Await(t.Context(), "nobody", never); !fault.Is(err, fault.ProcessNotFound) {
			t.Errorf("an unknown process gave %v", err)
		}
		ended := make(chan error)
		go func() { ended <- p.Store.Await(context.Background(), "p", never) }()
		eventually(t, "the waiter", func() bool { return p.Store.Watched() == 1 })
		if err := p.Store.Close(); err != nil {
			t.Fatal(err)
		}
		if err := <-ended; !fault.Is(err, fault.InvalidState) {
			t.Errorf("closing gave %v", err)
		}
	})
}

func TestAFollowerGetsEveryEntryOnceAndInOrder(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, where *dsn.DSN) {
		mark(p, "unwanted")
		var after int64
		p.Write(func(tx *journal.Tx) {
			after = tx.P.Head
			for i := range 250 {
				tx.Append(0, record.Write{Key: fmt.Sprint("k", i), Value: json.RawMessage("1")})
			}
		})
		a := follow(t, otherHost(t, p, where), after)
		for i := 250; i < 300; i++ {
			mark(p, fmt.Sprint("k", i))
		}
		for i := range 300 {
			a.expect(fmt.Sprintf(`"k%d"`, i))
		}
	})
}

func TestTextIsStreamedUntilAnEntryEndsIt(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, where *dsn.DSN) {
		other := otherHost(t, p, where)
		write := func(attempt, text string) {
			p.Store.SendDelta("p", journal.Delta{Run: 1, Attempt: attempt, Text: text})
		}
		a := follow(t, other, journal.End)
		p.Write(func(tx *journal.Tx) { p.Begin(tx, "hello") })
		write("first", "Let ")
		a.expect("first@0 Let ")
		write("first", "me")
		a.expect("first@4 me")
		follow(t, other, journal.End).expect("first@0 Let me")

		write("retry", "I will")
		a.expect("retry@0 I will")
		write("first", " see")
		appendTo(p, record.ToolCall{Tool: "look", Args: json.RawMessage("{}")})
		a.expect(`"look"`)
		late := follow(t, other, journal.End)
		write("next", "Found")
		a.expect("next@0 Found")
		late.expect("next@0 Found")

		appendTo(p, record.Failure{Error: "interrupted"})
		write("zombie", "too late")
		mark(p, "last")
		a.expect("interrupted")
		a.expect(`"last"`)
	})
}

func TestLongTextIsStreamedWithNoGapUpToItsLimit(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, where *dsn.DSN) {
		a := follow(t, otherHost(t, p, where), journal.End)
		p.Write(func(tx *journal.Tx) { p.Begin(tx, "hello") })
		text := strings.Repeat("\x00<🧵\"", 50_000)
		p.Store.SendDelta("p", journal.Delta{Run: 1, Attempt: "a", Text: text})
		var got string
		for len(got) < 256<<10 {
			piece, ok := strings.CutPrefix(a.next(), fmt.Sprintf("a@%d ", len(got)))
			if !ok {
				t.Fatalf("there is a gap after %d bytes", len(got))
			}
			got += piece
		}
		if !strings.HasPrefix(text, got) || len(got) > 257<<10 {
			t.Errorf("got %d bytes, which are too many or not the text's first", len(got))
		}
	})
}
