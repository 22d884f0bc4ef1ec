package journal_test

import (
	"database/sql"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/journal"
)

func succeeds(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// onDisk returns a process with one run, in a SQLite file.
func onDisk(t *testing.T) (testjournal.Process, *dsn.DSN) {
	where := new(must(dsn.Parse("sqlite", t.TempDir())))
	p := testjournal.Deploy(t, testjournal.Open(t, where), "name: p")
	p.Set("a", "1")
	return p, where
}

func zeroFirstPage(t *testing.T, file, table string) {
	db := must(sql.Open("sqlite", file))
	var page, size int64
	_, err := db.Exec(`PRAGMA wal_checkpoint(TRUNCATE)`)
	succeeds(t, errors.Join(err,
		db.QueryRow(`SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = ?`, table).Scan(&page, &size), db.Close()))
	f := must(os.OpenFile(file, os.O_WRONLY, 0))
	_, err = f.WriteAt(make([]byte, size), (page-1)*size)
	succeeds(t, errors.Join(err, f.Close()))
}

func TestAZeroedPageIsFound(t *testing.T) {
	for _, table := range []string{"search_data", "search_idx", "outbox", "entries_by_id"} {
		p, where := onDisk(t)
		if problems := must(p.Store.CheckIntegrity(t.Context())); len(problems) > 0 {
			t.Fatalf("a sound file has %q", problems)
		}
		zeroFirstPage(t, where.File(), table)
		problems := must(p.Store.CheckIntegrity(t.Context()))
		if len(problems) == 0 || !strings.Contains(problems[0], "journal.db is damaged") {
			t.Errorf("a zeroed page of %s gives %q", table, problems)
		}
	}
}

func TestASoundJournalIsWritable(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		succeeds(t, errors.Join(p.Store.CheckWritable(t.Context()), p.Store.CheckWritable(t.Context())))
	})
}

func TestAJournalThatIsLostInUseTakesNoWrite(t *testing.T) {
	check.NeedsUnlinking(t)
	for name, lose := range map[string]func(file string) error{
		"the directory": func(file string) error { return os.RemoveAll(filepath.Dir(file)) },
		"the log":       func(file string) error { return os.Remove(file + "-wal") },
		"emptied":       func(file string) error { return os.Truncate(file, 0) },
		"replaced": func(file string) error {
			return errors.Join(os.WriteFile(file+".new", must(os.ReadFile(file)), 0o600), os.Rename(file+".new", file))
		},
	} {
		p, where := onDisk(t)
		succeeds(t, lose(where.File()))
		written := p.Store.Write(t.Context(), "p", func(tx *journal.Tx) error {
			p.Begin(tx, "hello")
			return nil
		})
		for _, err := range []error{written, p.Store.CheckWritable(t.Context())} {
			if !fault.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), "while in use") {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

func TestALostJournalIsNotTakenForNone(t *testing.T) {
	for name, lose := range map[string]func(string) error{
		"deleted": os.Remove,
		"emptied": func(file string) error { return os.Truncate(file, 0) },
	} {
		p, where := onDisk(t)
		succeeds(t, errors.Join(p.Store.Close(), lose(where.File())))
		if _, err := journal.Open(t.Context(), where); !fault.Is(err, fault.Corrupt) {
			t.Errorf("%s: got %v", name, err)
		}
		succeeds(t, os.Remove(where.Marker()))
		testjournal.Deploy(t, testjournal.Open(t, where), "name: p")
	}
}
