package journal_test

import (
	"encoding/json"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/journal"
)

func TestAPanicLeavesATransactionAndFreesItsConnection(t *testing.T) {
	each(t, "name: p", func(t *testing.T, p testjournal.Process, _ *dsn.DSN) {
		for name, bug := range map[string]func(*journal.Tx){
			"by itself":   func(*journal.Tx) { panic("bug") },
			"within rows": func(tx *journal.Tx) { tx.PanicWithinRows("bug") },
			"after a failure": func(tx *journal.Tx) {
				defer panic("bug")
				tx.Append(0, record.Write{Key: "k", Value: json.RawMessage("{")})
			},
		} {
			func() {
				defer func() {
					if cause := recover(); cause != "bug" {
						t.Errorf("%s: the panic was %v", name, cause)
					}
				}()
				_ = p.Store.Write(t.Context(), "p", func(tx *journal.Tx) error {
					p.Begin(tx, "lost")
					bug(tx)
					return nil
				})
			}()
		}
		p.Set("k", "1")
		p.Read(func(tx *journal.Tx) {
			if tx.P.Runs != 1 {
				t.Errorf("there are %d runs", tx.P.Runs)
			}
		})
	})
}

func TestOpeningACurrentJournalOnlyReads(t *testing.T) {
	where, _ := dsn.Parse("sqlite", t.TempDir())
	p := testjournal.Deploy(t, testjournal.Open(t, &where), "name: p")
	// A write would wait for this one.
	p.Write(func(*journal.Tx) {
		second := testjournal.Open(t, &where)
		if second.Identity() != p.Store.Identity() || second.Connections() != 1 {
			t.Errorf("the identity is %q, with %d connections", second.Identity(), second.Connections())
		}
	})
}

func TestSQLiteSyncsThroughTheDrivesCache(t *testing.T) {
	where, _ := dsn.Parse("sqlite", t.TempDir())
	store := testjournal.Open(t, &where)
	for _, name := range []string{"fullfsync", "checkpoint_fullfsync"} {
		if value, err := store.Pragma(name); value != 1 {
			t.Errorf("%s is %d: %v", name, value, err)
		}
	}
}
