package agent_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

func TestThreadsRunApart(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("shop", rig.Shop{Charge: "approval: true"}.Manifest())
	ada := a.Thread("ada")
	bo := a.Thread("../Bo ✓")
	waiting := ada.Send(`call charge {"order":"A"}`)
	approval := ada.Approval()
	check.Equal(t, bo.Say("set k to 1").Status, "completed")
	check.Lacks(t, r.Sent(), `order\":\"A`)
	check.Equal(t, ada.State(), "{}")
	check.Equal(t, bo.State(), `{"k":1}`)
	check.Equal(t, a.State(), "{}")
	check.Equal(t, a.Status().Runs, 0)
	check.Equal(t, a.Threads(service.ThreadQuery{}), []string{"../Bo ✓", "ada"})
	check.Equal(t, a.Threads(service.ThreadQuery{AwaitingApproval: true}), []string{"ada"})
	event := r.Heard("run.completed")
	check.Equal(t, event.Process, "shop")
	check.Equal(t, event.Thread, "../Bo ✓")
	check.Equal(t, event.Response, `done: {"updated":"k"}`)

	a.Signal("approve", fmt.Sprintf(`{"thread":"ada","id":%q}`, approval.ID))
	a.Signal("message", `{"thread":"cy","text":"hello"}`)
	check.Equal(t, ada.Wait(waiting).Status, "completed")
	check.Equal(t, a.Thread("cy").Status().Runs, 1)

	hello := agent.Message{Text: "hello"}
	check.Fails(t, fault.InvalidField)(a.Thread(strings.Repeat("k", 201)).Post(hello))
	check.Fails(t, fault.ProcessNotFound)(r.Agent("absent/k").Post(hello))
}

func TestAnAgentsSuspensionAndDeployCoverItsThreads(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "instructions: first")
	ada := a.Thread("ada")
	hung := ada.Begin("hang")
	a.Interrupt()
	check.Equal(t, ada.Wait(hung).ErrorType, "interrupted")
	queued := ada.Send("hello")
	r.Deploy("p", "instructions: second")
	r.Settle()
	check.Equal(t, ada.Status().State, "suspended")
	check.Equal(t, ada.Status().Queued, 1)
	a.Resume()
	check.Equal(t, ada.Wait(queued).Deployment, 2)
	check.Equal(t, r.Prompt().Instructions, "second")

	check.Equal(t, check.Must(r.Rollback(r.Ctx, "p", 1, ""))(t).ManifestChanged, true)
	check.Equal(t, ada.Say("hello").Deployment, 3)
	check.Equal(t, r.Prompt().Instructions, "first")
	check.Fails(t, fault.NotFound)(r.Rollback(r.Ctx, "p", 9, ""))

	check.Must(r.Stop(r.Ctx, "p", service.ControlOptions{}))(t)
	check.Fails(t, fault.ProcessStopped)(a.Thread("new").Post(agent.Message{Text: "hello"}))
	check.Equal(t, a.Threads(service.ThreadQuery{}), []string{"ada"})
}
