package agent_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
)

func TestModelFailures(t *testing.T) {
	t.Parallel()
	for _, provider := range modeltest.Providers {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t, rig.Options{Model: modeltest.Start(t, provider, rig.Script)})
			a := r.Deploy("p", "budget: {max_llm_turns_per_run: 3}\nmax_consecutive_failures: 3")
			r.Model.Queue(modeltest.Response{Status: 429, Body: "{}"}, modeltest.Response{Status: 500, Body: "{}"})
			check.Equal(t, a.Say("hello").Response, "ok")
			check.Equal(t, a.Say("go on forever").ErrorType, "budget_exceeded")
			check.Equal(t, len(a.Entries("tool_call")), 3)
			r.Model.Queue(modeltest.Response{Status: 400, Body: `{"error":{"message":"too long"}}`})
			check.Contains(t, a.Say("set k to 2").Error, "too long")

			a.Say("break")
			waiting := a.Send("hello")
			r.Settle()
			check.Equal(t, a.Status().State, "suspended")
			check.Equal(t, a.Status().Reason, "3 runs in a row failed")
			again := check.Must(r.Retry(r.Ctx, "p", "run:3", ""))(t)
			check.Equal(t, check.Must(r.Retry(r.Ctx, "p", "run:3", ""))(t), again)
			check.Fails(t, fault.InvalidState)(r.Retry(r.Ctx, "p", "run:1", ""))
			check.OK(t, r.Drop(r.Ctx, "p", waiting, "ops"))
			check.Equal(t, len(check.Must(r.Queue(r.Ctx, "p", 0))(t)), 1)
			a.Resume()
			check.Equal(t, a.Wait(again).Number, 5)
			check.Equal(t, a.State(), `{"k":2}`)
			if a.Status().InputTokens == 0 {
				t.Error("no tokens were counted")
			}

			// The server fails the test if any of these leaves a request that is not valid.
			for _, mode := range []string{rewind.Summarize, rewind.ConversationOnly, rewind.CodeOnly} {
				a.Apply(rig.Rewind(a.Entries("tool_call")[0].ID), rig.Mode(mode))
				check.Equal(t, a.Say("hello").Response, "ok")
			}
		})
	}
}

func TestAnOutageIsWaitedOut(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "")
	r.Model.StartOutage(modeltest.Overloaded)
	events := []string{a.Begin("hello")}
	for range 5 {
		events = append(events, a.Send("hello"))
	}
	check.Eventually(t, "more than five attempts", func() bool { return len(r.Prompts()) > 5 })
	check.Contains(t, a.Status().Waiting.Cause, "Overloaded")
	r.Model.EndOutage()
	for _, eventID := range events {
		check.Equal(t, a.Wait(eventID).Status, "completed")
	}
}

func TestAWaitForTheProviderEnds(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "")
	r.Model.StartOutage(modeltest.Response{Status: 429, Body: "{}", Header: http.Header{"Retry-After": {"600"}}})
	eventID := a.Begin("hello")
	check.Eventually(t, "the wait", func() bool { return a.Status().Waiting != nil })
	a.Interrupt()
	check.Equal(t, a.Wait(eventID).ErrorType, "interrupted")
	a.Resume()
	r.Model.EndOutage()
	check.Equal(t, a.Say("hello").Status, "completed")

	impatient := strings.Replace(r.Manifest("p", ""), "model_options: {", "model_options: {retry_for: 300ms, ", 1)
	check.Must(r.DeployText("p", impatient))(t)
	r.Model.StartOutage(modeltest.Overloaded)
	check.Contains(t, a.Say("hello").Error, "Overloaded")
}

func TestSuspensionIsASetOfHolders(t *testing.T) {
	t.Parallel()
	a := rig.Served(t).Deploy("p", "budget: {max_runs_per_day: 3}")
	a.Say("set k to 1")
	hung := a.Begin("hang")
	a.Interrupt()
	check.Equal(t, a.Wait(hung).ErrorType, "interrupted")
	queued := a.Send("hello")
	check.Equal(t, a.Apply(rig.Rewind("run:1")).State, "suspended")
	check.Equal(t, a.Status().Queued, 1)
	a.Resume()
	check.Equal(t, a.Wait(queued).Response, "ok")
	check.Contains(t, a.Say("one too many").Error, "max_runs_per_day")
}

func TestAStopDoesNotWaitForAnApproval(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("shop", rig.Shop{Charge: "approval: true"}.Manifest())
	states := make(chan string, 1)
	r.Outside().On("/mail", func(http.ResponseWriter, *http.Request) {
		a.Signal("stop", `{}`)
		states <- a.Status().State
	})
	run := a.Say(`calls [{"tool":"mail","args":{"text":"hi"}},{"tool":"charge","args":{}}]`)
	check.Equal(t, <-states, "stopping")
	check.Equal(t, run.ErrorType, "interrupted")
	check.Equal(t, a.Status().State, "stopped")
}

func TestACallIsARunWithNoModel(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "")
	check.Equal(t, a.Direct("update_state", []byte(`{"key":"k","value":1}`)).Status, "completed")
	check.Equal(t, a.Direct("nothing", nil).ErrorType, "tool_error")
	check.Equal(t, a.State(), `{"k":1}`)
	check.Empty(t, r.Prompts())
	a.Apply(rig.Undo(2))
	check.Equal(t, a.State(), "{}")
}
