package host_test

import (
	"net/http"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

func TestAHeldCallLeavesByATimerOrWhenReleased(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	soon := w.deploy("soon", rig.Shop{Charge: "hold: 200ms"}.Manifest())
	soon.call("charge", `{"order":"A"}`)
	soon.until("the call", func(s host.Status) bool { return s.Held == 0 })
	check.Equal(t, soon.statuses(), []string{"done"})

	late := w.deploy("late", rig.Shop{Charge: "hold: 1h"}.Manifest())
	late.call("charge", `{"order":"B"}`)
	late.page("**Held calls** (1 of 1)")
	w.restart()
	late.suspend(host.ControlOptions{})
	released := check.Must(w.Release(w.ctx, "late", []string{late.effects()[0].ID}, host.Settlement{}))(t)
	check.Equal(t, released[0].Status, "done")
	check.Equal(t, len(w.outside.Saw("/charge")), 2)
}

func TestAnApprovalTimesOut(t *testing.T) {
	t.Parallel()
	a := newWorld(t).deploy("shop", rig.Shop{Charge: "approval: {timeout: 200ms}"}.Manifest())
	check.Contains(t, a.call("charge", `{"amount":1}`), "denied by timeout")
}

func TestTheWorkflowWaitsForAProvider(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "")
	w.model.StartOutage(modeltest.Response{Status: 429, Body: "{}", Header: http.Header{"Retry-After": {"600"}}})
	eventID := a.send("hello")
	a.page("Waiting for the model's provider")
	a.suspend(host.ControlOptions{Interrupt: true})
	check.Equal(t, a.wait(eventID).ErrorType, "interrupted")

	a.resume()
	w.model.EndOutage()
	w.model.Queue(modeltest.Overloaded, modeltest.Overloaded)
	check.Equal(t, a.say("hello").Status, "completed")
}

func TestTheWorkflowSendsAReverseAgainAndStopsAtAFailure(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("shop", rig.Shop{}.Manifest())
	a.call("charge", `{"order":"A"}`)
	a.call("charge", `{"order":"B"}`)
	w.outside.On("/refund", func(rw http.ResponseWriter, _ *http.Request) {
		w.outside.Answer("/refund", http.StatusBadRequest, "")
		rw.WriteHeader(http.StatusTooManyRequests)
	})
	check.Equal(t, a.apply(host.Rewind("run:1"), rig.Compensate).State, "running")
	check.Equal(t, a.statuses(), []string{"needs_compensation", "compensation_failed"})
	check.Equal(t, w.outside.Bodies("/refund"), []string{`{"id":"ch_2"}`, `{"id":"ch_2"}`})

	w.outside.On("/refund", nil)
	check.Must(w.Compensate(w.ctx, "shop", host.Selection{}, host.Settlement{}))(t)
	check.Equal(t, a.statuses(), []string{"compensated", "compensated"})
}
