package undo_test

import (
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

func TestAnIncidentIsOneOperation(t *testing.T) {
	t.Parallel()
	const bad = `{"k":666}`
	rig.EachJournal(t, func(t *testing.T, r *rig.Rig) {
		a := r.Deploy("shop", rig.Shop{}.Manifest())
		ada := a.Thread("ada")
		bo := a.Thread("bo")
		busy := a.Thread("busy")
		states := func() []string { return []string{a.State(), ada.State(), bo.State(), busy.State()} }
		ada.Say("set k to 1")
		r.Deploy("shop", rig.Shop{Grant: "idempotent: 1h"}.Manifest())
		for _, member := range []rig.Agent{a, ada, bo, busy} {
			member.Say("set k to 666")
		}
		ada.Call("charge", `{"order":"A"}`)
		busy.Begin("hang")
		found := check.Must(r.Search(r.Ctx, "shop", service.SearchQuery{Text: "666", AllThreads: true, Limit: 3}))(t)
		rest := check.Must(r.Search(r.Ctx, "shop", service.SearchQuery{Text: "666", AllThreads: true, Before: found[0].Cursor}))(t)
		check.Equal(t, len(found), 3)
		check.Equal(t, found[2].Thread, "busy")
		check.Equal(t, len(rest), 5)

		incident := rig.With(rig.Revert(), rig.Compensate, rig.NoWait)
		incident.Threads = wire.AllThreads
		incident.Deployment = 2
		plan := a.Plan(incident)
		check.Equal(t, plan.Totals.Threads, 4)
		check.Equal(t, plan.Effects[0].Thread, "ada")
		check.Contains(t, a.Plan(incident, func(req *wire.Request) { req.Matching = "charge" }).Summary, " in 1 thread (")
		check.Fails(t, fault.PlanStale)(a.Try(incident, rig.PlanID("other")))

		result := a.Apply(incident, rig.PlanID(plan.PlanID))
		check.Equal(t, result.Plan.Totals.Threads, 3)
		check.Equal(t, result.FailedTotal, 1)
		check.Equal(t, result.Failed[0].Thread, "busy")
		check.Equal(t, result.Failed[0].Code, "REWIND_BUSY")
		check.Equal(t, states(), []string{"{}", `{"k":1}`, "{}", bad})
		check.Equal(t, ada.Statuses(), []string{"compensated"})
		check.Equal(t, review.OfResult(a.Name, a.Apply(incident), time.Now()).Outcome, review.Refused)

		back := rig.Revert(result.RewindEntryID[:15])
		back.Threads = wire.AllThreads
		check.Equal(t, a.Plan(back).Totals.Threads, 3)
		check.Equal(t, a.Apply(back).Plan.Totals.Threads, 3)
		check.Equal(t, states(), []string{bad, bad, bad, bad})

		incident.Deployment = 0
		incident.Matching = "666"
		check.Equal(t, a.Apply(incident, rig.Interrupt).Plan.Totals.Threads, 4)
		check.Equal(t, busy.State(), "{}")
		check.Equal(t, ada.Roles(), twoTurns)
		check.Fails(t, fault.NothingToUndo)(a.Try(incident, rig.Interrupt))
	})
}
