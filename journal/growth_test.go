package journal_test

import (
	"context"
	"regexp"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/engine"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// byHand stands where the workflows would, since the test takes their steps itself.
type byHand struct{ engine.Workflows }

func (byHand) ID(name string) string                             { return name }
func (byHand) Signal(context.Context, string, string, any) error { return nil }

func TestNoQueryOfATurnOrAnUndoReadsTheWholeHistory(t *testing.T) {
	ctx, by := t.Context(), engine.Attempt{Owner: "test", Number: 1}
	p := testjournal.Deploy(t, testjournal.Memory(t), "name: p")
	p.Set("k", "1")
	e := engine.New(engine.Config{Store: p.Store, Secrets: secret.NewStore(nil), Workflows: byHand{}, Log: hclog.NewNullLogger()})
	defer e.Close()
	script := []byte("rules: [{when: {event: hello}, call: {tool: missing}}, {reply: done}]")
	m, _, err := manifest.Parse([]byte("name: p\nmodel: scripted:./model.yaml\ncontext: {tool_history: true}"), "p.agent")
	p.Must(err)
	_, _, err = e.Deploy(ctx, &manifest.Deployment{Manifest: *m, Script: tree.Hash(script)}, [][]byte{script})
	p.Must(err)

	start, err := e.Reconcile(ctx, by, wire.ReconcileInput{Name: "p"})
	p.Must(err)
	eventID, err := e.Post(ctx, "p", engine.Message{Text: "hello"})
	p.Must(err)
	_, err = e.Advance(ctx, by, wire.StepInput{Name: "p", Run: 2, Since: start.Status.Page.Head})
	p.Must(err)
	run, err := e.Outcome(ctx, "p", eventID)
	p.Must(err)
	undo := wire.RewindInput{ID: wire.OperationID(start.Status.UUID, wire.Undo, "1"), Name: "p", Operation: wire.Undo, Body: `{"count":2}`, Ticket: "1"}
	_, err = e.Suspend(ctx, wire.HoldInput{Name: "p", Holder: wire.Holder{Rewind: undo.ID, Ticket: undo.Ticket}})
	p.Must(err)
	undone, err := e.Apply(ctx, by, wire.ApplyInput{RewindInput: undo, Held: []wire.Party{{Name: "p"}}})
	p.Must(err)
	if run.Response != "done" || undone.Removed != 4 {
		t.Fatalf("the run gave %+v, and the undo %+v", run, undone)
	}

	whole := regexp.MustCompile(`(SCAN|SEARCH) (entries|messages|runs|writes|file_changes|reads|receipts)\b.*(\(pid=\?\)|[^)])$`)
	plans, err := p.Store.QueryPlans()
	p.Must(err)
	for query, steps := range plans {
		for _, step := range steps {
			if whole.MatchString(step) {
				t.Errorf("%s\n\thas the step %s", query, step)
			}
		}
	}
}
