package journal_test

import (
	"fmt"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/journal"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func at(address *url.URL) *dsn.DSN { return new(must(dsn.Parse(address.String(), ""))) }

// logBuffer collects a log that several goroutines write.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func logOf(s *journal.Store) *logBuffer {
	log := &logBuffer{}
	s.LogTo(hclog.New(&hclog.LoggerOptions{Output: log}))
	return log
}

func TestTheURLSetsThePoolsSize(t *testing.T) {
	address := must(url.Parse(testjournal.Postgres(t)))
	if size := testjournal.Open(t, at(address)).PoolSize(); size != 10 {
		t.Errorf("the default is %d", size)
	}
	query := address.Query()
	query.Set("pool_max_conns", "1")
	address.RawQuery = query.Encode()
	s := testjournal.Open(t, at(address))
	testjournal.Deploy(t, s, "name: p").Set("a", "1")
	if s.PoolSize() != 1 {
		t.Errorf("the size is %d", s.PoolSize())
	}
	query.Set("pool_max_conns", "0")
	address.RawQuery = query.Encode()
	if _, err := journal.Open(t.Context(), at(address)); !fault.Is(err, fault.InvalidField) {
		t.Errorf("a size of zero gave %v", err)
	}
}

func TestASilentConnectionIsGivenUpAndLogged(t *testing.T) {
	proxy := testjournal.NewProxy(t, must(url.Parse(testjournal.Postgres(t))))
	p := testjournal.Deploy(t, testjournal.Open(t, at(proxy.URL)), "name: p")
	log := logOf(p.Store)

	p.Store.SetPatience(2 * time.Second)
	err := p.Store.Write(t.Context(), "p", func(tx *journal.Tx) error {
		proxy.Silence()
		tx.Append(0, record.Write{Key: "lost", Deleted: true})
		return nil
	})
	if !fault.Is(err, fault.Unavailable) || !strings.Contains(log.String(), "did not answer in time") {
		t.Fatalf("got %v, and logged %q", err, log)
	}

	p.Store.SetPatience(giveUp)
	p.Set("a", "1")
	p.Read(func(tx *journal.Tx) {
		if tx.P.Runs != 1 || tx.Pointer(record.Key{Name: "lost"}).Seq != 0 {
			t.Errorf("there are %d runs, or the lost write was kept", tx.P.Runs)
		}
	})
}

func TestACommitWhoseAnswerIsLostIsLookedUp(t *testing.T) {
	proxy := testjournal.NewProxy(t, must(url.Parse(testjournal.Postgres(t))))
	p := testjournal.Deploy(t, testjournal.Open(t, at(proxy.URL)), "name: p")
	for round := range 12 {
		loss := []testjournal.Loss{testjournal.LostAnswer, testjournal.LostCommit, testjournal.LateCommit}[round%3]
		proxy.Lose(func() testjournal.Loss { return loss })
		key := record.Key{Name: fmt.Sprint("k", round)}
		err := p.Store.Write(t.Context(), "p", func(tx *journal.Tx) error {
			tx.Append(0, record.Write{Key: key.Name, Deleted: true})
			return nil
		})
		proxy.Lose(func() testjournal.Loss { return testjournal.NoLoss })
		// A write waits for the lock of a commit that is still on its way.
		p.Write(func(tx *journal.Tx) {
			stands := tx.Pointer(key).Seq != 0
			if stands != (err == nil) || loss == testjournal.LostAnswer && !stands || loss == testjournal.LostCommit && !fault.Is(err, fault.Unavailable) {
				t.Errorf("loss %d: the write stands: %t, and gave %v", loss, stands, err)
			}
		})
	}
	p.Must(p.Store.ForgetCommits(t.Context()))
}

// pgBouncer starts a pooler in front of a database, and returns its address and its log.
func pgBouncer(t *testing.T, database *url.URL, settings string) (*url.URL, *logBuffer) {
	command, pooled := testjournal.PgBouncer(t, database, settings)
	log := &logBuffer{}
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	eventually(t, "pgbouncer", func() bool { return strings.Contains(log.String(), "process up") })
	return pooled, log
}

func TestPgBouncerWithItsDefaults(t *testing.T) {
	pooled, _ := pgBouncer(t, must(url.Parse(testjournal.Postgres(t))), "")
	p := testjournal.Deploy(t, testjournal.Open(t, at(pooled)), "name: p")
	a := follow(t, otherHost(t, p, at(pooled)), journal.End)
	p.Write(func(tx *journal.Tx) { p.Begin(tx, "hello") })
	p.Store.SendDelta("p", journal.Delta{Run: 1, Attempt: "a", Text: "Hi"})
	a.expect("a@0 Hi")
}

func TestPgBouncerInTransactionMode(t *testing.T) {
	pooled, poolerLog := pgBouncer(t, must(url.Parse(testjournal.Postgres(t))), "pool_mode = transaction\ndefault_pool_size = 2")
	p := testjournal.Deploy(t, testjournal.Open(t, at(pooled)), "name: p")
	other := testjournal.Open(t, at(pooled))
	log := logOf(other)
	a := follow(t, other, journal.End)
	eventually(t, "the warning", func() bool { return strings.Contains(log.String(), "pooler in transaction mode") })

	const writers, runs = 8, 5
	var writing sync.WaitGroup
	for range writers {
		writing.Go(func() {
			for range runs {
				p.Set("a", "1")
			}
		})
	}
	writing.Wait()
	for range writers * runs {
		a.expect("update_state")
		a.expect(`"a"`)
	}
	p.Read(func(tx *journal.Tx) {
		if problems := tx.Verify().Problems; len(problems) > 0 {
			t.Error(problems)
		}
	})
	// Each host's probe may cost one warning.
	if n := strings.Count(poolerLog.String(), "when not linked"); n > 2 {
		t.Errorf("the pooler warned of %d notifications", n)
	}
}

func TestConnectionsToAStandbyAreReplaced(t *testing.T) {
	address := must(url.Parse(testjournal.Postgres(t)))
	query := address.Query()
	query.Set("pool_max_conns", "1")
	address.RawQuery = query.Encode()
	s := testjournal.Open(t, at(address))
	testjournal.Deploy(t, s, "name: p")
	// This holds for as long as the connection lasts.
	check.OK(t, s.SetOnConnection(t.Context(), "SET default_transaction_read_only = on"))
	write := func() error {
		return s.Write(t.Context(), "p", func(tx *journal.Tx) error {
			tx.Append(0, record.Write{Key: "k", Deleted: true})
			return nil
		})
	}
	check.Fails(t, fault.Unavailable)(nil, write())
	check.OK(t, write())
}
