package tools_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
)

func TestAHeldCallIsCancelledOrSent(t *testing.T) {
	t.Parallel()
	r := rig.Served(t, rig.Options{Journal: "sqlite"})
	s := r.Outside()
	a := r.Deploy("shop", rig.Shop{Charge: `hold: 1h, once_per: "{{args.order}}"`}.Manifest())
	check.Contains(t, a.Call("charge", `{"order":"A"}`), "scheduled")
	check.Contains(t, a.Call("charge", `{"order":"A"}`), "once_per")
	held := a.Effects()[0]
	check.Equal(t, a.Plan(rig.Revert("run:1")).Effects[0].Status, "cancelled")
	check.Fails(t, fault.EffectStands)(a.Try(rig.Revert("run:1"), rig.Mode(rewind.ConversationOnly), rig.Rerun))

	a.Apply(rig.Revert("run:1"))
	check.Equal(t, a.Statuses(), []string{"cancelled"})
	check.Equal(t, a.Status().Held, 0)
	check.Equal(t, a.Status().OpenEffects, 0)
	check.Fails(t, fault.InvalidState)(a.Act(r.Release, 0))
	a.Apply(rig.Redo())
	r.SendDue()
	check.Equal(t, a.Statuses(), []string{"held"})
	check.Empty(t, s.Saw("/charge"))
	if due := a.Effects()[0].Due; !due.After(held.Due) {
		t.Errorf("the call was due at %s, and is held again until %s", held.Due, due)
	}

	r.Restart()
	a.Suspend()
	check.Equal(t, check.Must(a.Act(r.Release, 0))(t).Status, "done")
	check.Equal(t, s.Saw("/charge")[0].Key, held.ID)
	check.Equal(t, a.Effects()[0].Seq, held.Seq)
	check.Fails(t, fault.InvalidState)(a.Act(r.Cancel, 0))
	a.Resume()
	a.Apply(rig.Revert("run:1"), rig.Compensate)
	check.Equal(t, a.Statuses(), []string{"compensated"})
	check.Equal(t, len(s.Saw("/charge")), 1)
}

func TestWhatAnOperatorCancelledStaysSoAndTheModelHearsOfIt(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("shop", rig.Shop{Charge: "hold: 1h"}.Manifest())
	a.Call("charge", `{"order":"B"}`)
	a.Signal("cancel", fmt.Sprintf(`{"id":%q}`, a.Effects()[0].ID))
	check.Equal(t, a.Statuses(), []string{"cancelled"})
	a.Apply(rig.Undo(1))
	a.Apply(rig.Redo())
	a.Say("hello")
	check.Equal(t, a.Statuses(), []string{"cancelled"})
	check.Contains(t, r.Prompt().System(), "were cancelled or failed: charge (1)")
}

func TestARedoBringsBackFilesWithAHeldCall(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", `workspace: ./work
plugins:
  - {wasm: builtin:http, http: [$OUTSIDE/], tools: {http_request: {hold: 1h}}}
  - {wasm: builtin:files, files: write}`)
	const calls = `calls [{"tool":"write_file","args":{"path":"a","content":"x"}},{"tool":"http_request","args":{"method":"POST","url":"%s/do"}}]`
	a.Say(fmt.Sprintf(calls, r.Outside().URL))
	a.Apply(rig.Undo(1))
	check.Equal(t, a.Statuses(), []string{"cancelled"})
	check.Equal(t, r.Tree("work"), nil)

	redone := a.Apply(rig.Redo())
	check.Equal(t, a.Statuses(), []string{"held"})
	check.Equal(t, r.File("work/a"), "x")

	a.Apply(rig.Revert(redone.RewindEntryID))
	check.Equal(t, a.Statuses(), []string{"cancelled"})
	check.Equal(t, r.Tree("work"), nil)
}

func TestAHeldCallLeavesWhenItIsDue(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	s := r.Outside()
	a := r.Deploy("p", "plugins: [{wasm: builtin:http, http: [$OUTSIDE/], tools: {http_request: {hold: 200ms}}}]")
	s.Answer("/no", http.StatusBadRequest, "")
	ungranted := rig.NewOutside(t)
	for _, address := range []string{s.URL + "/yes", s.URL + "/no", ungranted.URL} {
		a.Call("http_request", `{"method":"POST","url":%q}`, address)
	}
	check.Eventually(t, "all three", func() bool {
		r.SendDue()
		return a.Status().Held == 0
	})
	check.Equal(t, a.Statuses(), []string{"done", "failed", "failed"})
	check.Equal(t, len(s.Saw("/yes")), 1)
	check.Empty(t, ungranted.Requests())
	check.Contains(t, r.Heard("effect.failed").Message, "no grant")
}
