package host_test

import (
	"fmt"
	"strings"
	"testing"

	"go.temporal.io/api/enums/v1"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// activities returns those that the process's workflow has scheduled for its work.
func (a process) activities() (names []string) {
	for _, e := range a.history(a.workflowID()).Events {
		name := e.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName()
		if name != "" && name != "Reconcile" {
			names = append(names, name)
		}
	}
	return names
}

func TestSignalsActInOrderAndNeverFailTheProcess(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.pricing("p")
	check.OK(t, w.Close())
	// With no worker, all of these arrive in one workflow task.
	for _, body := range []string{`{"target_entry_id":"run:9","actor":"ops"}`, `{"target":1}`, `[1]`, `{"mode":5}`, `not json`} {
		a.signal("rewind", body)
	}
	a.signal("message", `"bare"`)
	a.signal("unheard-of", `{}`)
	a.signal("suspend", `{}`)
	a.signal("resume", `null`)
	a.signal("rewind", `{"target_entry_id":"run:1","dry_run":true}`)
	a.signal("rewind", `{"target_entry_id":"run:2"}`)
	a.signal("message", `{"text":"set note to 1"}`)
	w.open()
	a.idleAfter(3)
	check.Equal(t, a.state(), `{"discount_pct":10,"note":1}`)
	check.Equal(t, len(a.entries("rewind_rejected")), 5)
	check.Equal(t, len(a.entries("signal_rejected")), 2)
	check.Contains(t, string(a.entries("rewind_rejected")[0].Data), `"code":"ENTRY_NOT_FOUND"`)
	check.Contains(t, string(a.entries("rewind")[0].Data), `"actor":"signal"`)

	a.signal("undo", `{}`)
	a.signal("stop", `{}`)
	a.until("the stop", func(s host.Status) bool { return s.State == "stopped" })
	check.Equal(t, a.state(), `{"discount_pct":10}`)
}

func TestEventsRunOnceAndInOrderAcrossContinueAsNew(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t, func(o *host.Options) { o.MaxWorkflowHistory = 60 })
	a := w.deploy("p", "")
	first := w.describe(a.workflowID(), "").WorkflowExecution.RunID
	var want, got []string
	for i := range 20 {
		want = append(want, fmt.Sprint("set k to ", i))
		a.signal("message", fmt.Sprintf(`{"text":%q}`, want[i]))
		if i == 10 {
			a.signal("rewind", `{"target_entry_id":"2000-01-01T00:00:00Z"}`)
		}
	}
	a.idleAfter(20)
	for _, run := range check.Must(w.Runs(w.ctx, "p", host.RunsQuery{}))(t) {
		got = append(got, run.Input+run.Error)
	}
	check.Equal(t, got, want)
	check.Equal(t, a.status().Rewinds, 1)
	check.Equal(t, w.describe(a.workflowID(), first).Status, enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW)
}

func TestAWaitOutlastsContinueAsNew(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t, func(o *host.Options) { o.MaxWorkflowHistory = 30 })
	a := w.deploy("shop", carefulShop)
	waiting := a.send(`call charge {"order":"A"}`)
	a.approval()
	runID := func() string { return w.describe(a.workflowID(), "").WorkflowExecution.RunID }
	first := runID()
	check.Eventually(t, "a new workflow run", func() bool {
		a.signal("refresh", `{}`)
		return runID() != first
	})
	a.approve()
	check.Equal(t, a.wait(waiting).Status, "completed")
	check.Equal(t, len(w.outside.Saw("/charge")), 1)
}

func TestABurstOfSignalsFitsInTheHistory(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "")
	a.suspend(host.ControlOptions{})
	check.OK(t, w.Close())
	for range 300 {
		a.signal("message", `{"text":"hello"}`)
	}
	a.signal("message", fmt.Sprintf(`{"text":"%s"}`, strings.Repeat("<", wire.MaxSignal)))
	w.open()
	check.Eventually(t, "the refusal", func() bool { return len(a.entries("signal_rejected")) == 1 })
	check.Contains(t, string(a.entries("signal_rejected")[0].Data), "TOO_LARGE")
	check.Equal(t, a.status().Queued, 300)
	check.Equal(t, a.activities(), []string{"Signal", "Signal"})
}

func TestAThreadsWorkflowEndsWhenIdleAndSignalsReachIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("shop", carefulShop)
	ada := a.thread("ada")
	bo := a.thread("../Bo ✓")
	waiting := ada.send(`call charge {"order":"A"}`)
	bo.say("set k to 1")
	check.Eventually(t, "the end of its workflow", func() bool {
		return w.describe(bo.status().WorkflowID, "").Status == enums.WORKFLOW_EXECUTION_STATUS_COMPLETED
	})
	check.Lacks(t, bo.status().WorkflowID, "Bo")

	a.signal("undo", `{"thread":"../Bo ✓"}`)
	a.signal("approve", fmt.Sprintf(`{"thread":"ada","id":%q}`, ada.approval()))
	a.signal("message", `{"thread":"cy","text":"hello"}`)
	a.signal("undo", `{"thread":"nobody"}`)
	check.Equal(t, ada.wait(waiting).Status, "completed")
	bo.until("the undo", func(s host.Status) bool { return s.Rewinds == 1 })
	a.page("has no thread with that key")
	a.thread("cy").idleAfter(1)
}

func TestTheWorkflowRevertsAcrossThreads(t *testing.T) {
	t.Parallel()
	a := newWorld(t).deploy("p", "")
	idle := a.thread("idle")
	busy := a.thread("busy")
	idle.say("set k to 666")
	busy.say("set k to 666")
	busy.hang()
	incident := host.Revert()
	incident.Threads = host.AllThreads
	incident.Matching = "666"
	result := a.apply(incident, rig.NoWait)
	check.Equal(t, result.Failed[0].Thread, "busy")
	check.Equal(t, idle.state(), "{}")
	a.apply(incident, rig.Interrupt)
	check.Equal(t, busy.state(), "{}")
}
