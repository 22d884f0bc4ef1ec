package page_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/page"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// pageOf returns the parts of an agent's page that changed after an entry, or all if that is zero.
func pageOf(t *testing.T, r *rig.Rig, name string, since int64) *wire.Page {
	t.Helper()
	return check.Must(undo.Read(r.Ctx, r.Core, name, func(tx *journal.Snapshot) (*wire.Page, error) {
		return page.Status(tx, name, since).Page, nil
	}))(t)
}

func TestThePageGivesTotalsAndNamesPlanes(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	a := r.Deploy("shop", rig.Shop{}.Manifest())
	for i := range 12 {
		a.Call("charge", `{"order":"o%d"}`, i)
	}
	a.Apply(rig.Rewind("run:1"))
	values := map[string]json.RawMessage{}
	for i := range 24 {
		values[fmt.Sprint("k", i)] = json.RawMessage("1")
	}
	check.Must(r.SetState(r.Ctx, "shop", values, ""))(t)
	a.Say("hello")
	a.Apply(rig.Undo(1), rig.Mode(rewind.ConversationOnly))

	whole := pageOf(t, r, "shop", 0)
	check.Contains(t, *whole.Effects, "**Open effects** (10 of 12)", `charge {"order":"o11"}`, "Its reverse is `refund`")
	check.Contains(t, *whole.State, "the newest 20 of 24 keys")
	check.Equal(t, whole.Runs[len(whole.Runs)-1], wire.RunRow{
		Number: 13, Status: "completed", Undone: []string{"conversation"}, Event: "`hello`", Reply: "`ok`",
	})

	// A run that changes none of this is all that the workflow is told of.
	a.Say("hello")
	check.Equal(t, pageOf(t, r, "shop", whole.Head), &wire.Page{
		Head:    a.Status().LastSeq,
		Partial: true,
		Runs:    []wire.RunRow{{Number: 14, Status: "completed", Event: "`hello`", Reply: "`ok`"}},
	})
}

func TestThePageShowsEveryKeyOfACallThatWaits(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	a := r.Deploy("shop", rig.Shop{Charge: "approval: true"}.Manifest())
	a.Send(fmt.Sprintf(`call charge {"order":%q,"amount":99900}`, strings.Repeat("x", 1050)))
	a.Approval()
	check.Contains(t, pageOf(t, r, "shop", 0).Waiting, strings.Repeat("x", 1050)+`","amount":99900}`, "`approve`")
	long := r.Deploy("long", rig.Shop{Charge: "approval: true"}.Manifest())
	long.Send(fmt.Sprintf(`call charge {"order":%q}`, strings.Repeat("x", 17<<10)))
	long.Approval()
	check.Equal(t, strings.Contains(pageOf(t, r, "long", 0).Waiting, "`approve`"), false)

	a.Signal("approve", `{"id":"00000000"}`)
	check.Contains(t, pageOf(t, r, "shop", 0).Refusal, "**Last refusal,** of the signal `approve`", "NOT_FOUND: no call of")
}

func TestThePageCountsHeldCalls(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Deploy("shop", rig.Shop{Charge: "hold: 1h"}.Manifest()).Call("charge", `{"order":"A"}`)
	check.Contains(t, *pageOf(t, r, "shop", 0).Effects, "**Held calls** (1 of 1)")
}

func TestThePageSaysWhyAnOperationWasRefused(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	a := r.Pricing("p")
	a.Apply(rig.Undo(1), rig.RequestID("r1"))
	a.Signal("redo", `{"request_id":"r1"}`)
	check.Contains(t, pageOf(t, r, "p", 0).Refusal, "of an operation by `signal`", "belongs to another request")
}
