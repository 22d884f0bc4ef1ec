package undo_test

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// temporalWith stands in for a Temporal in which some workflows run.
type temporalWith struct {
	undo.NoWorkflows
	// current is the id of the latest run of the process's workflow.
	current string
	running []string
}

func (w temporalWith) Running(_ context.Context, workflowID, _ string) (runID string, running bool, err error) {
	return w.current, slices.Contains(w.running, workflowID), nil
}

// queue is an agent whose workflow's run "first" has queued requests.
type queue struct {
	rig.Agent
	t   *testing.T
	rig *rig.Rig
}

func newQueue(t *testing.T) queue {
	t.Parallel()
	r := rig.New(t)
	return queue{Agent: r.Deploy("p", ""), t: t, rig: r}
}

func (q queue) note(name, body string) wire.Signal {
	signal := wire.Signal{Name: name, Body: body, ID: wire.SignalID(uuid.NewString(), 1, name, body)}
	check.OK(q.t, q.rig.Core.NoteRequest(q.rig.Ctx, undo.Attempt{Owner: "first"}, "p", signal))
	return signal
}

func (q queue) process() *record.Process {
	return check.Must(undo.Read(q.rig.Ctx, q.rig.Core, "p", func(tx *journal.Snapshot) (*record.Process, error) { return tx.P, nil }))(q.t)
}

// reconcile does what a workflow's run does first.
func (q queue) reconcile(owner string, server temporalWith, afterReset bool) {
	core := q.rig.Core
	core.Workflows = server
	by := undo.Attempt{Owner: owner}
	check.OK(q.t, core.Reconcile(q.rig.Ctx, by, q.process(), nil))
	check.OK(q.t, core.SettleRequests(q.rig.Ctx, by, q.process(), afterReset))
}

type refusal struct {
	Code   string
	Actor  string
	Signal string
}

func (q queue) refusals() (all []refusal) {
	for _, e := range slices.Concat(q.Entries("rewind_rejected"), q.Entries("signal_rejected")) {
		var r refusal
		check.OK(q.t, json.Unmarshal(e.Data, &r))
		all = append(all, r)
	}
	return all
}

func TestANewWorkflowRefusesTheRequestsThatHadNotBegun(t *testing.T) {
	q := newQueue(t)
	q.note("revert", `{"actor":"begun"}`)
	q.note("revert", `{"actor":"waiting"}`)
	q.note("stop", `{}`)
	q.reconcile("first", temporalWith{current: "first"}, false)
	check.Empty(t, q.refusals())

	second := temporalWith{current: "second", running: []string{q.process().Requests[0].ID}}
	for range 2 {
		q.reconcile("second", second, false)
		check.Equal(t, q.refusals(), []refusal{{Code: "REWIND_ABORTED", Actor: "waiting"}, {Code: "REWIND_ABORTED", Signal: "stop"}})
	}

	// The operation that had begun ends without an answer too.
	q.reconcile("second", temporalWith{current: "second"}, false)
	check.Equal(t, q.refusals()[1], refusal{Code: "REWIND_ABORTED", Actor: "begun"})
	check.Empty(t, q.process().Requests)
}

func TestOnlyTheOwnerRefusesRequests(t *testing.T) {
	q := newQueue(t)
	q.reconcile("first", temporalWith{current: "first"}, false)
	q.note("undo", `{}`)
	q.reconcile("earlier", temporalWith{current: "first"}, false)
	check.Empty(t, q.refusals())
}

func TestAResetKeepsTheRequestsThatWait(t *testing.T) {
	q := newQueue(t)
	q.note("undo", `{}`)
	q.reconcile("copy", temporalWith{current: "copy"}, true)
	check.Empty(t, q.refusals())
	check.Equal(t, undo.InLine(q.process(), undo.Attempt{Owner: "copy"}), true)

	q.reconcile("third", temporalWith{current: "third"}, false)
	check.Equal(t, q.refusals(), []refusal{{Code: "REWIND_ABORTED", Actor: "signal"}})
}

func TestAnAnswerRemovesTheNote(t *testing.T) {
	q := newQueue(t)
	q.Say("hello")
	r := q.rig
	for _, body := range []string{`{"dry_run":true}`, `{}`, `not json`} {
		signal := q.note("undo", body)
		in := wire.RewindInput{ID: q.process().Requests[0].ID, Name: "p", Operation: "undo", Body: body, Ticket: signal.ID}
		if op := undo.FromSignal(in); op.Request.DryRun {
			check.OK(t, r.Core.Release(r.Ctx, op, nil, wire.Answer{}))
		} else {
			check.OK(t, r.Core.Drive(r.Ctx, op))
		}
		// A late attempt at the note comes after the answer.
		check.OK(t, r.Core.NoteRequest(r.Ctx, undo.Attempt{Owner: "first"}, "p", signal))
		check.Empty(t, q.process().Requests)
	}
	stop := q.note("stop", `{}`)
	check.OK(t, r.Runner.Signal(r.Ctx, wire.SignalInput{Name: "p", Signals: []wire.Signal{stop}}))
	check.Empty(t, q.process().Requests)
	check.Equal(t, q.Status().Rewinds, 1)
}

func TestARequestPastTheLimitIsRefused(t *testing.T) {
	q := newQueue(t)
	for range 100 {
		q.note("undo", `{}`)
	}
	q.note("undo", `{"actor":"late"}`)
	check.Equal(t, q.refusals(), []refusal{{Code: "QUEUE_FULL", Actor: "late"}})
	check.Equal(t, len(q.process().Requests), 100)
}
