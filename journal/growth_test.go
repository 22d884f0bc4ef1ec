package journal_test

import (
	"regexp"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/page"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

func TestNoQueryOfATurnOrAnUndoReadsTheWholeHistory(t *testing.T) {
	ctx, by := t.Context(), undo.Attempt{Owner: "test", Number: 1}
	p := testjournal.Deploy(t, testjournal.Memory(t), "name: p")
	p.Set("k", "1")
	core := undo.New(undo.Config{Store: p.Store})
	defer core.Close()
	e := agent.New(core, agent.Config{})
	script := []byte("rules: [{when: {event: hello}, call: {tool: missing}}, {reply: done}]")
	m, _, err := manifest.Parse([]byte("name: p\nmodel: scripted:./model.yaml\ncontext: {tool_history: true}"), "p.agent")
	p.Must(err)
	_, _, err = e.Deploy(ctx, &manifest.Deployment{Manifest: *m, Script: tree.Hash(script)}, [][]byte{script})
	p.Must(err)

	var before *record.Process
	p.Read(func(tx *journal.Tx) { before = tx.P })
	p.Must(core.Reconcile(ctx, by, before, nil))
	eventID, err := e.Post(ctx, "p", agent.Message{Text: "hello"})
	p.Must(err)
	step := wire.StepInput{Name: "p", Run: 2, Since: before.Head}
	p.Must(e.Advance(ctx, by, step))
	p.Read(func(tx *journal.Tx) { page.Step(tx.Snapshot, "p", by.Owner, step) })
	run, err := core.Outcome(ctx, "p", eventID)
	p.Must(err)
	id, _, err := core.Ask(ctx, core, "p", wire.Request{Operation: wire.Undo, Count: new(2)})
	p.Must(err)
	var undone journal.Result
	p.Read(func(tx *journal.Tx) { tx.Receipt(id, &undone) })
	if run.Response != "done" || undone.Plan.MessagesRemoved != 4 {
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
