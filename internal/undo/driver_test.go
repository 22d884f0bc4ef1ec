package undo_test

import (
	"context"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

func TestARewindWaitsForTheRunOrChangesNothing(t *testing.T) {
	t.Parallel()
	a := rig.Served(t).Deploy("p", "plugins: [{wasm: $KIT, state: write, limits: {timeout: 10m}}]")
	a.Say("set k to 1")
	stuck := a.Begin(`call set {"key":"k","value":2,"then":"loop"}`)
	queued := a.Send("set j to 3")
	check.Eventually(t, "the call", func() bool { return len(a.Entries("tool_call")) == 2 })

	before := a.Status().LastSeq
	check.Fails(t, fault.RewindBusy)(a.Try(rig.Rewind("run:1"), rig.NoWait))
	check.Empty(t, a.TypesAfter(before))

	a.Apply(rig.Rewind("run:1"), rig.Interrupt)
	check.Equal(t, a.Wait(stuck).ErrorType, "interrupted")
	check.Equal(t, a.Wait(queued).Status, "completed")
	check.Equal(t, a.State(), `{"j":3}`)

	slow := a.Begin(`call set {"key":"k","value":4,"sleep_ms":500}`)
	a.Apply(rig.Rewind("run:3"))
	check.Equal(t, a.Wait(slow).Status, "completed")
	check.Equal(t, a.State(), `{}`)
}

func TestStalePlansAndRepeatedRequests(t *testing.T) {
	t.Parallel()
	a := rig.Served(t).Pricing("p")
	plan := a.Plan(rig.Undo(1))
	a.Say("set note to 1")
	check.Fails(t, fault.PlanStale)(a.Try(rig.Undo(1), rig.PlanID(plan.PlanID)))

	first := a.Apply(rig.Undo(1), rig.RequestID("r1"))
	check.Equal(t, first.Prefill, "set note to 1")
	check.Equal(t, a.Apply(rig.Undo(1), rig.RequestID("r1")).RewindEntryID, first.RewindEntryID)
	a.Signal("undo", `{"request_id":"r1"}`)
	check.Equal(t, a.Status().Rewinds, 1)
	check.Equal(t, a.State(), `{"discount_pct":90}`)
}

func TestARequestIDBelongsToOneRequest(t *testing.T) {
	t.Parallel()
	a := rig.Served(t).Pricing("p")
	id := rig.RequestID("r1")
	first := a.Apply(rig.Undo(1), id)
	check.Fails(t, fault.InvalidState)(a.Try(rig.Redo(), id))
	check.Fails(t, fault.InvalidState)(a.Try(rig.Undo(2), id))
	check.Fails(t, fault.InvalidState)(a.Try(rig.Undo(1), id, rig.Compensate))
	check.Fails(t, fault.InvalidState)(a.Try(rig.Undo(1), id, rig.Conflicts("overwrite")))
	check.Equal(t, a.Apply(rig.Undo(1), id, rig.Mode(rewind.Both)).RewindEntryID, first.RewindEntryID)
}

func TestTheHookRunsBeforeTheProcessResumes(t *testing.T) {
	t.Parallel()
	type told struct {
		Undone   []int64
		Restored []int64
		State    string
	}
	var r *rig.Rig
	var seen []told
	r = rig.Served(t, rig.Options{OnRewind: func(ctx context.Context, change journal.Rewound) error {
		status, err := r.Status(ctx, change.Process)
		seen = append(seen, told{Undone: change.Undone, Restored: change.Restored, State: status.State})
		return err
	}})
	a := r.Pricing("p")
	a.Apply(rig.Rewind("run:1"))
	a.Apply(rig.Redo())
	check.Equal(t, seen, []told{
		{Undone: []int64{1, 2}, State: "suspended"},
		{Restored: []int64{1, 2}, State: "suspended"},
	})
}
