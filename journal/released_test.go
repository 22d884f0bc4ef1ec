package journal_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

var saveFormat = flag.String("save-format", "", "save a journal and an export in testdata under this name, such as v2")

func apply(p testjournal.Process, req wire.Request) {
	p.Write(func(tx *journal.Tx) {
		draft, err := rewind.Plan(tx.Snapshot, req, 0)
		if err != nil {
			p.T.Fatal(err)
		}
		p.Commit(tx, draft)
	})
}

func writeStory(p testjournal.Process) {
	p.Set("k", "1.10")
	writeFile(p, "content")
	p.Write(func(tx *journal.Tx) {
		p.Begin(tx, "charge")
		p.Must(process.AddEffect(tx, &record.Effect{
			ID: uuid.New(), Run: 3, Tool: "charge", Deployment: tx.P.Deployment, Exchange: record.Exchange{Outcome: record.Done, Sent: time.Now()},
			Compensation: &record.Compensation{Tool: "refund", Args: json.RawMessage(`{}`)},
		}))
		tx.Append(3, record.Write{Key: "k", Value: json.RawMessage("90")})
		p.Reply(tx, "charged")
		_, _ = process.Accept(tx, testjournal.Said("waiting"))
	})
	apply(p, wire.Request{Operation: wire.Undo})
}

func checkStory(p testjournal.Process) {
	expect := func(want string) {
		p.Read(func(tx *journal.Tx) {
			got := fmt.Sprintf("%s %d %d %s %d %v", tx.State(journal.End), len(tx.Conversation(journal.End, 0)), len(tx.OpenEffects(9)),
				tx.Waiting(1)[0].Event.Text(), len(tx.Search("charged", false, 9)), tx.Verify().Problems)
			if got != want {
				p.T.Errorf("got %s, want %s", got, want)
			}
		})
	}
	expect(`map[k:1.10 w:"world"] 4 1 waiting 0 []`)
	apply(p, wire.Request{Operation: wire.Redo})
	expect(`map[k:90 w:"world"] 6 0 waiting 1 []`)
}

func unzip(t *testing.T, path string) []byte {
	zipped, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	r, err := gzip.NewReader(bytes.NewReader(zipped))
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func save(t *testing.T, name string) {
	where, _ := dsn.Parse("sqlite", t.TempDir())
	p := testjournal.Deploy(t, testjournal.Open(t, &where), "{name: released, world: {w: world}}")
	writeStory(p)
	var export, zipped bytes.Buffer
	p.Read(func(tx *journal.Tx) { _ = tx.Export(&export) })
	closeErr := p.Store.Close()
	db, readErr := os.ReadFile(where.File())
	w := gzip.NewWriter(&zipped)
	_, writeErr := w.Write(db)
	if err := errors.Join(closeErr, readErr, writeErr, w.Close(),
		os.WriteFile("testdata/"+name+".db.gz", zipped.Bytes(), 0o644), os.WriteFile("testdata/"+name+".jsonl", export.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
}

// What users stored must open whole in every later release, so a saved file never changes.
func TestReleasedFormatsOpenWhole(t *testing.T) {
	if *saveFormat != "" {
		save(t, *saveFormat)
	}
	journals, _ := filepath.Glob("testdata/*.db.gz")
	exports, _ := filepath.Glob("testdata/*.jsonl")
	if len(journals) == 0 || len(exports) == 0 {
		t.Fatal("there are no saved files")
	}
	for _, file := range journals {
		where, _ := dsn.Parse("sqlite", t.TempDir())
		if err := os.WriteFile(where.File(), unzip(t, file), 0o600); err != nil {
			t.Fatal(err)
		}
		p := testjournal.Process{T: t, Store: testjournal.Open(t, &where), Name: "released"}
		p.Read(func(tx *journal.Tx) {
			marked := tx.EffectsAcross(record.NeedsCompensation, journal.End, 9, func(journal.Effect) bool { return true })
			if len(marked) != 1 {
				t.Errorf("%s has the marked effects %v, want one", file, marked)
			}
		})
		checkStory(p)
	}
	for _, file := range exports {
		testjournal.Each(t, func(t *testing.T, where *dsn.DSN) {
			store := testjournal.Open(t, where)
			export, err := os.ReadFile(file)
			if err == nil {
				err = store.Import(t.Context(), bytes.NewReader(export), "", func(*journal.Tx) error { return nil })
			}
			if err != nil {
				t.Fatal(err)
			}
			checkStory(testjournal.Process{T: t, Store: store, Name: "released"})
		})
	}
}
