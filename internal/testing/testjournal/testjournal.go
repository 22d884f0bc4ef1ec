// Package testjournal gives tests real journals in every kind of database, and
// writes runs into them the way that the activities do.
package testjournal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Postgres returns the URL of a new database, which is dropped with the test.
func Postgres(t testing.TB) string {
	t.Helper()
	admin := os.Getenv("UNSTITCH_TEST_POSTGRES")
	if admin == "" {
		testwasm.Unavailable(t, "set UNSTITCH_TEST_POSTGRES to the URL of a PostgreSQL user who may create databases")
	}
	name := "unstitch_" + strings.ToLower(rand.Text())
	run := func(statement string) {
		ctx := context.Background()
		conn, err := pgx.Connect(ctx, admin)
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = conn.Close(ctx) }()
		if _, err := conn.Exec(ctx, statement); err != nil {
			t.Fatal(err)
		}
	}
	run("CREATE DATABASE " + name)
	t.Cleanup(func() { run("DROP DATABASE " + name + " WITH (FORCE)") })
	address, err := url.Parse(admin)
	if err != nil {
		t.Fatal(err)
	}
	address.Path = name
	return address.String()
}

// Each runs a test on every kind of database.
func Each(t *testing.T, test func(*testing.T, *dsn.DSN)) {
	for _, kind := range []string{"memory", "sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) {
			if kind == "postgres" {
				kind = Postgres(t)
			}
			where, err := dsn.Parse(kind, t.TempDir())
			if err != nil {
				t.Fatal(err)
			}
			test(t, &where)
		})
	}
}

// Open opens a store until the test ends.
func Open(t testing.TB, where *dsn.DSN) *journal.Store {
	t.Helper()
	s, err := journal.Open(t.Context(), where)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

// Process is a deployed process.
type Process struct {
	T     testing.TB
	Store *journal.Store
	Name  string
}

// Deploy starts a process from a manifest's text, with no plugins.
func Deploy(t testing.TB, s *journal.Store, source string) Process {
	t.Helper()
	m, _, err := manifest.Parse([]byte(source), "test.agent")
	if err == nil {
		err = s.Upsert(t.Context(), m.Name, func(tx *journal.Tx) error {
			tx.Deploy(&manifest.Deployment{Manifest: *m}, nil, "deployed")
			process.Start(tx, "deployed")
			return nil
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	return Process{t, s, m.Name}
}

// Write commits what fn does.
func (p Process) Write(fn func(*journal.Tx)) {
	p.T.Helper()
	if err := p.Store.Write(p.T.Context(), p.Name, func(tx *journal.Tx) error { fn(tx); return nil }); err != nil {
		p.T.Fatal(err)
	}
}

// Read runs fn on a snapshot.
func (p Process) Read(fn func(*journal.Tx)) {
	p.T.Helper()
	if err := p.Store.Read(p.T.Context(), p.Name, func(tx *journal.Tx) error { fn(tx); return nil }); err != nil {
		p.T.Fatal(err)
	}
}

// Said returns a person's message as an event.
func Said(text string) record.Trigger {
	payload, _ := record.Encode(record.Said{Text: text})
	return record.Trigger{TriggerType: record.TriggerManual, EventID: uuid.NewString(), Payload: payload}
}

// Must fails the test on an error.
func (p Process) Must(err error) {
	p.T.Helper()
	if err != nil {
		p.T.Fatal(err)
	}
}

// Begin opens a run for a message.
func (p Process) Begin(tx *journal.Tx, text string) {
	_, err := process.Accept(tx, Said(text))
	p.Must(err)
	p.Must(process.OpenRun(tx, record.Start{}))
}

// Reply completes the open run.
func (p Process) Reply(tx *journal.Tx, text string) {
	p.Must(process.CompleteRun(tx, record.Reply{Response: text}))
}

// Commit applies a plan, but for its files, to every process that it changes.
func (p Process) Commit(tx *journal.Tx, draft *rewind.Draft) {
	hold := record.Hold{ID: wire.OperationID(tx.P.UUID, wire.Rewind, uuid.NewString())}
	for _, part := range draft.Parts {
		party, _ := tx.Join(part.Name)
		// The hold is set by hand, so that the operation's entry is the only one.
		party.P.Hold = new(hold)
		p.Must(process.Commit(party, hold.ID, part.Change(), process.StagedFiles{}, tree.Site{}))
		party.P.Hold = nil
	}
}

// Set writes a whole run, with one tool call that sets a key.
func (p Process) Set(key, value string) {
	p.T.Helper()
	p.Write(func(tx *journal.Tx) {
		p.Begin(tx, "set "+key+" to "+value)
		run := tx.P.Runs
		tx.Append(run, record.ToolCall{Tool: "update_state", Args: json.RawMessage(`{}`)})
		tx.Append(run, record.Write{Key: key, Value: json.RawMessage(value)})
		tx.Append(run, record.ToolResult{Tool: "update_state", Result: json.RawMessage(`"ok"`)})
		p.Reply(tx, "done")
	})
}

// Memory opens a store that lasts for one test.
func Memory(t testing.TB) *journal.Store { return Open(t, &dsn.DSN{}) }
