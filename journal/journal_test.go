package journal_test

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// each is the suite that every database runs.
func each(t *testing.T, manifest string, test func(*testing.T, testjournal.Process, *dsn.DSN)) {
	testjournal.Each(t, func(t *testing.T, where *dsn.DSN) {
		test(t, testjournal.Deploy(t, testjournal.Open(t, where), manifest), where)
	})
}

// tamper changes a database behind the store's back.
func tamper(t *testing.T, where *dsn.DSN, statement string) {
	driver, source := "pgx", where.URL()
	if *where == (dsn.DSN{}) {
		t.Skip("a database in memory cannot be opened twice")
	} else if source == "" {
		driver, source = "sqlite", where.File()
	}
	db, err := sql.Open(driver, source)
	if err == nil {
		_, err = db.Exec(statement)
		err = errors.Join(err, db.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestValuesComeBackExactly(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		want := map[string]string{
			"big": "9007199254740993", "price": "1.10", "null": "null", "empty": `""`,
			"nul\x00key": `"a\u0000b"`, `back\slash 🧵`: `"<🧵&>"`, "nested": `{"z":1e400,"a":[]}`,
		}
		for key, value := range want {
			p.Set(key, value)
		}
		p.Read(func(tx *journal.Tx) {
			got := tx.State(journal.End)
			for key, value := range want {
				if string(got[key]) != value {
					t.Errorf("%q is %s, want %s", key, got[key], value)
				}
			}
		})
	})
}

func TestALongStretchComesBack(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		p.Set("a", "0")
		p.Write(func(tx *journal.Tx) {
			p.Begin(tx, "many")
			for i := range 300 {
				tx.Append(2, record.Write{Key: []string{"a", "b", "b"}[i%3], Plugin: []string{"", "", "kit"}[i%3], Value: json.RawMessage(fmt.Sprint(i))})
			}
			p.Reply(tx, "")
		})
		apply(p, wire.Request{Operation: wire.Undo})
		apply(p, wire.Request{Operation: wire.Redo})
		p.Read(func(tx *journal.Tx) {
			got := fmt.Sprintf("%s %s", tx.State(journal.End), tx.Value(tx.Pointer(record.Key{Plugin: "kit", Name: "b"})))
			if got != "map[a:297 b:298] 299" {
				t.Error(got)
			}
		})
	})
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		stop := errors.New("stop")
		for want, ending := range map[string]func(*journal.Tx) error{
			"stop": func(*journal.Tx) error { return stop },
			"invalid character": func(tx *journal.Tx) error {
				tx.Append(0, record.Write{Key: "k", Value: json.RawMessage("{x")})
				return nil
			},
			// What follows a failure does not run.
			"unexpected end": func(tx *journal.Tx) error {
				tx.Append(0, record.Write{Key: "k", Value: json.RawMessage("{")})
				return errors.New(tx.After(0, 1)[0].ID)
			},
		} {
			err := p.Store.Write(t.Context(), "p", func(tx *journal.Tx) error {
				p.Begin(tx, "hello")
				return ending(tx)
			})
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
		p.Read(func(tx *journal.Tx) {
			if n := len(tx.After(0, 100)); n != 2 || tx.P.Runs != 0 {
				t.Errorf("%d entries and %d runs", n, tx.P.Runs)
			}
		})
	})
}

func TestConcurrentWritersKeepOneOrder(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		other := testjournal.Deploy(t, p.Store, "name: q")
		var writers sync.WaitGroup
		for i := range 8 {
			// Half lock the two processes the other way round.
			first, second := p, other
			if i%4 == 1 {
				first, second = other, p
			}
			writers.Go(func() {
				first.Write(func(tx *journal.Tx) {
					joined, _ := tx.Join(second.Name)
					for _, tx := range []*journal.Tx{tx, joined} {
						if tx != nil {
							tx.Append(0, record.Write{Key: fmt.Sprint(i), Value: json.RawMessage("1")})
						}
					}
				})
			})
		}
		writers.Wait()
		for _, p := range []testjournal.Process{p, other} {
			p.Read(func(tx *journal.Tx) {
				if report := tx.Verify(); report.Entries != 10 || len(report.Problems) > 0 {
					t.Errorf("%+v", report)
				}
			})
		}
	})
}

func TestAnEventIsTakenOnceAndInOrder(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		a, b, c, d := testjournal.Said("a"), testjournal.Said("b"), testjournal.Said("c"), testjournal.Said("d")
		p.Write(func(tx *journal.Tx) {
			accept := func(e record.Trigger, want bool) {
				if fresh, err := process.Accept(tx, e); fresh != want || err != nil {
					t.Errorf("%s: %v, %v", e.Text(), fresh, err)
				}
			}
			accept(a, true)
			accept(b, true)
			accept(c, true)
			accept(a, false)
			queued, _ := tx.Queued(b.EventID)
			tx.SetStanding(queued, record.Dropped)
			accept(b, false)
			tx.Requeue([]record.Trigger{d, a})
			order := ""
			for tx.P.Ready() {
				p.Must(process.OpenRun(tx, record.Start{}))
				p.Reply(tx, "")
				run, _ := tx.Run(tx.P.Runs)
				order += tx.Describe(run).Input
			}
			if accept(a, false); order != "dac" {
				t.Errorf("ran %s", order)
			}
			tx.P.Queued = process.MaxQueued
			if _, err := process.Accept(tx, testjournal.Said("e")); !fault.Is(err, fault.QueueFull) {
				t.Errorf("a full queue: %v", err)
			}
		})
	})
}

func TestLevelCheckpointLetsGoOfBodies(t *testing.T) {
	each(t, "{name: p, journal: {level: checkpoint}}", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		p.Set("k", "1")
		p.Write(func(tx *journal.Tx) {
			p.Begin(tx, "look")
			tx.Append(2, record.ToolCall{Tool: "t", Args: json.RawMessage(`"bulky"`)})
			tx.Append(2, record.ToolResult{Tool: "t", Result: json.RawMessage(`"bulky"`), Reads: []record.Read{{Key: "k", Seq: 6}}})
			p.Reply(tx, "")
			all, _ := json.Marshal(tx.After(0, 100))
			if bytes.Contains(all, []byte("bulky")) || len(tx.Search("bulky", true, 9)) > 0 || len(tx.Readers(span.Of(6, 6))) != 1 {
				t.Errorf("%s", all)
			}
		})
	})
}

func TestSearchAndTimes(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		p.Set("Größe", `"東京タワー\nNEAR"`)
		p.Set("other", "2")
		testjournal.Deploy(t, p.Store, "name: q").Set("other", "3")
		p.Read(func(tx *journal.Tx) {
			for query, want := range map[string]int{
				"größe": 1, "SET": 2, "other set": 1, "東京": 1, `"other" OR -x*`: 0, "NOT": 0, "othe": 0, "!!": 0, "ok": 2, "3": 0,
			} {
				if got := tx.Search(query, false, 10); len(got) != want {
					t.Errorf("%q finds %d, want %d", query, len(got), want)
				}
			}
			for _, e := range tx.After(0, 100) {
				if found, _ := tx.FindTime(e.Timestamp); !found.Timestamp.Equal(e.Timestamp) || found.Seq > e.Seq {
					t.Errorf("the time of %d finds %d", e.Seq, found.Seq)
				}
			}
			if e, ok := tx.FindTime(time.Now().Add(time.Hour)); ok {
				t.Errorf("the future finds %d", e.Seq)
			}
		})
	})
}

func writeFile(p testjournal.Process, content string) string {
	hash := tree.Hash([]byte(content))
	p.Write(func(tx *journal.Tx) {
		p.Begin(tx, "write")
		p.Must(process.CommitFiles(tx, tx.P.Runs, record.FileChange{}, process.StagedFiles{
			Changes: []tree.Change{{Path: "f", After: tree.Version{Hash: hash}}}, Contents: map[string][]byte{hash: []byte(content)},
		}))
		tx.P.Placing = nil
		p.Reply(tx, "")
	})
	return hash
}

func TestBlobsAreStoredOnceAndFreedWhenUnneeded(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		for range 100 {
			writeFile(p, "same")
		}
		shared, own, empty := writeFile(p, "shared"), writeFile(p, "own"), writeFile(p, "")
		writeFile(testjournal.Deploy(t, p.Store, "name: q"), "shared")
		var last record.Run
		p.Read(func(tx *journal.Tx) {
			// The manifest, and the four contents.
			if blobs := tx.Verify().Blobs; blobs != 5 {
				t.Errorf("%d blobs", blobs)
			}
			last, _ = tx.Run(tx.P.Runs)
		})
		if freed := p.Prune(last.FirstSeq); freed != 2 {
			t.Errorf("freed %d", freed)
		}
		for hash, kept := range map[string]bool{shared: true, own: false, empty: true} {
			if _, err := p.Store.Blob(t.Context(), hash); (err == nil) != kept {
				t.Errorf("%.8s: %v", hash, err)
			}
		}
	})
}

func TestAPruneIsWholeAfterEachOfItsTransactions(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		for i := range 150 {
			p.Set("k", fmt.Sprint(i))
		}
		var doomed int64
		p.Write(func(tx *journal.Tx) {
			set := tx.Prunable(tx.P.Head + 1)
			doomed = set.Len()
			tx.Prune(tx.P.Head+1, set, "")
		})
		// The first attempt is cut short after one transaction, as by a kill.
		for _, last := range []bool{false, true} {
			ctx, kill := context.WithCancel(t.Context())
			_, err := p.Store.FinishPruning(ctx, "p", func(int64, int64) {
				if !last {
					kill()
				}
			})
			kill()
			p.Read(func(tx *journal.Tx) {
				if problems := tx.Verify().Problems; len(problems) > 0 || (err == nil) != last || (tx.P.Pruned == doomed) != last || tx.P.Pruned == 0 {
					t.Errorf("%d of %d are gone: %v, %v", tx.P.Pruned, doomed, problems, err)
				}
			})
		}
	})
}

func TestVerifyFindsDamage(t *testing.T) {
	for statement, want := range map[string]string{
		"DELETE FROM entries WHERE seq = 4": "entries, and should be",
		"DELETE FROM state":                 "the state is not",
		"DELETE FROM messages":              "is not indexed",
		"UPDATE blobs SET data = hash":      "is corrupt",
	} {
		each(t, "name: p", func(t *testing.T, p testjournal.Process, where *dsn.DSN) {
			p.Set("k", "1")
			tamper(t, where, statement)
			p.Read(func(tx *journal.Tx) {
				if got := strings.Join(tx.Verify().Problems, "\n"); !strings.Contains(got, want) {
					t.Errorf("after %s: %q", statement, got)
				}
			})
		})
	}
}

func TestANewerSchemaIsRefused(t *testing.T) {
	each(t, "name: p", func(t *testing.T, _ testjournal.Process, where *dsn.DSN) {
		tamper(t, where, "INSERT INTO schema_version VALUES (999)")
		if _, err := journal.Open(t.Context(), where); !fault.Is(err, fault.NewerFormat) {
			t.Errorf("got %v", err)
		}
	})
}

func TestHostsMigrateAtOnce(t *testing.T) {
	where, _ := dsn.Parse(testjournal.Postgres(t), "")
	identities := make([]string, 6)
	var hosts sync.WaitGroup
	for i := range identities {
		hosts.Go(func() { identities[i] = testjournal.Open(t, &where).Identity() })
	}
	hosts.Wait()
	for _, identity := range identities {
		if identity == "" || identity != identities[0] {
			t.Fatal(identities)
		}
	}
}

func TestImportIsWholeOrNothing(t *testing.T) {
	from := testjournal.Deploy(t, testjournal.Open(t, &dsn.DSN{}), "name: moved")
	from.Set("k", "1.10")
	writeFile(from, "content")
	var file strings.Builder
	from.Read(func(tx *journal.Tx) { _ = tx.Export(&file) })
	whole := file.String()
	lines := strings.SplitAfter(whole, "\n")

	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		load := func(text string) error {
			return p.Store.Import(t.Context(), strings.NewReader(text), "", func(*journal.Tx) error { return nil })
		}
		for i := range lines[:len(lines)-1] {
			if err := load(strings.Join(lines[:i], "") + strings.Join(lines[i+1:], "")); !fault.Is(err, fault.InvalidField) {
				t.Errorf("without line %d: %v", i+1, err)
			}
		}
		if err := load(strings.Replace(whole, `"version":3}`, `"version":999}`, 1)); !fault.Is(err, fault.NewerFormat) {
			t.Errorf("a newer export: %v", err)
		}
		if err := load(whole); err != nil {
			t.Fatal(err)
		}
		if err := load(whole); !fault.Is(err, fault.ProcessExists) {
			t.Errorf("a second import: %v", err)
		}
		var again strings.Builder
		p.Name = "moved"
		p.Read(func(tx *journal.Tx) { _ = tx.Export(&again) })
		// The process's line differs by its version.
		if got := strings.SplitAfter(again.String(), "\n"); strings.Join(got[2:], "") != strings.Join(lines[2:], "") {
			t.Errorf("got\n%s\nwant\n%s", again.String(), whole)
		}
	})
}
