package journal_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/journal"
)

// longExport returns an export of the process "big", which takes several transactions.
func longExport(t *testing.T) string {
	from := testjournal.Deploy(t, testjournal.Open(t, &dsn.DSN{}), "name: big")
	writeFile(from, "its own")
	writeFile(from, "shared")
	from.Write(func(tx *journal.Tx) {
		for i := range 1200 {
			tx.Append(0, record.Write{Key: fmt.Sprint("k", i%700), Value: json.RawMessage("1")})
		}
	})
	var export strings.Builder
	from.Read(func(tx *journal.Tx) { succeeds(t, tx.Export(&export)) })
	return export.String()
}

// interlude is an empty reader that does something when it is reached.
type interlude func()

func (f interlude) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

// importWith runs a function when most of an export has been stored.
func importWith(p testjournal.Process, export string, midway interlude) error {
	cut := len(export) - 100
	r := io.MultiReader(strings.NewReader(export[:cut]), midway, strings.NewReader(export[cut:]))
	return p.Store.Import(p.T.Context(), r, "", func(*journal.Tx) error { return nil })
}

func TestAnImportIsUnseenAndBlocksNobodyUntilItIsWhole(t *testing.T) {
	export := longExport(t)
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		before := p.Store.Rows()
		succeeds(t, importWith(p, export, func() {
			if stored, seen := p.Store.Rows()-before, len(must(p.Store.Processes(t.Context()))); stored < 1000 || seen != 1 {
				t.Errorf("midway, %d rows are stored and %d processes are seen", stored, seen)
			}
			p.Set("a", "1")
		}))
		p.Name = "big"
		p.Read(func(tx *journal.Tx) {
			if problems, keys := tx.Verify().Problems, len(tx.State(journal.End)); len(problems) > 0 || keys != 700 {
				t.Errorf("it has %d keys, and the problems %q", keys, problems)
			}
		})
	})
}

func TestAFailedImportLeavesNoRow(t *testing.T) {
	export := longExport(t)
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		writeFile(p, "shared")
		before := p.Store.Rows()
		refusal := errors.New("refused")
		cut := importWith(p, export[:len(export)-20], func() {})
		refused := p.Store.Import(t.Context(), strings.NewReader(export), "", func(*journal.Tx) error { return refusal })
		if !fault.Is(cut, fault.InvalidField) || !errors.Is(refused, refusal) || p.Store.Rows() != before {
			t.Errorf("got %v and %v, and %d rows are left", cut, refused, p.Store.Rows()-before)
		}

		taken := importWith(p, export, func() { testjournal.Deploy(t, p.Store, "name: big") })
		if !fault.Is(taken, fault.ProcessExists) {
			t.Errorf("a name that was taken meanwhile gave %v", taken)
		}
		for _, p.Name = range []string{"p", "big"} {
			p.Read(func(tx *journal.Tx) {
				if problems := tx.Verify().Problems; len(problems) > 0 {
					t.Error(problems)
				}
			})
		}
	})
}

func TestAStartDiscardsAKilledImport(t *testing.T) {
	export := longExport(t)
	each(t, "name: p", func(t *testing.T, p testjournal.Process, where *dsn.DSN) {
		before := p.Store.Rows()
		killed := make(chan struct{})
		go func() {
			defer close(killed)
			_ = importWith(p, export, runtime.Goexit)
		}()
		<-killed
		if where.URL() != "" {
			p.Store.DiscardAbandoned(t.Context())
			if p.Store.Rows() == before {
				t.Error("an import that another host may be at work on was discarded")
			}
			tamper(t, where, "UPDATE receipts SET answer = '2020-01-01T00:00:00Z' WHERE pid = 0")
		}
		p.Store.DiscardAbandoned(t.Context())
		if left := p.Store.Rows() - before; left != 0 {
			t.Errorf("%d rows are left", left)
		}
	})
}

func TestAnImportThatIsDiscardedMidwayFails(t *testing.T) {
	p, _ := onDisk(t)
	before := p.Store.Rows()
	err := importWith(p, longExport(t), func() { p.Store.DiscardAbandoned(t.Context()) })
	if !fault.Is(err, fault.Unavailable) || p.Store.Rows() != before {
		t.Errorf("got %v, and %d rows are left", err, p.Store.Rows()-before)
	}
}

func TestEveryTableOfAProcessIsListed(t *testing.T) {
	listed, inSchema := testjournal.Open(t, &dsn.DSN{}).ProcessTables()
	if !slices.Equal(listed, inSchema) {
		t.Errorf("processTables has %q, and the schema %q", listed, inSchema)
	}
}
