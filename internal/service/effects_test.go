package service_test

import (
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

func TestCompensationIsPlannedAndSelected(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("shop", rig.Shop{}.Manifest())
	a.Call("charge", `{"order":"A"}`)
	a.Apply(rig.Undo(1))
	a.Call("charge", `{"order":"B"}`)
	a.Call("mail", `{"text":"hi"}`)
	second := a.Apply(rig.Revert("run:2..3"), func(req *wire.Request) { req.Note = "an injection" })
	check.Contains(t, string(a.Entries("rewind")[1].Data), `"runs":[2,3],"operator_note":"an injection"`)

	plan := func(which service.Selection) service.CompensationPlan {
		return check.Must(r.PlanCompensation(r.Ctx, "shop", which))(t)
	}
	all := plan(service.Selection{})
	ofSecond := service.Selection{IDs: []string{second.RewindEntryID[:14]}}
	check.Equal(t, all.Total, 2)
	check.Equal(t, plan(ofSecond).Total, 1)
	check.Equal(t, plan(ofSecond).Left, 1)
	check.Equal(t, plan(service.Selection{Tool: "mail"}).Total, 0)

	check.Must(r.Compensate(r.Ctx, "shop", ofSecond, service.Settlement{}))(t)
	check.Equal(t, a.Statuses(), []string{"needs_compensation", "compensated", "needs_compensation"})
	check.Fails(t, fault.PlanStale)(r.Compensate(r.Ctx, "shop", service.Selection{PlanID: all.PlanID}, service.Settlement{}))
}
