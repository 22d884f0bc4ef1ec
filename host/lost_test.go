package host_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/uuid"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// These tests lose a workflow: it is reset, cancelled or terminated.

func (a process) reset(eventID int64, exclude ...enums.ResetReapplyExcludeType) {
	check.Must(a.temporal.ResetWorkflowExecution(a.ctx, &workflowservice.ResetWorkflowExecutionRequest{
		Namespace:                 "default",
		WorkflowExecution:         &common.WorkflowExecution{WorkflowId: a.workflowID()},
		Reason:                    "test",
		WorkflowTaskFinishEventId: eventID,
		RequestId:                 uuid.NewString(),
		ResetReapplyExcludeTypes:  exclude,
	}))(a.t)
}

// tasksBefore returns the points that the workflow can be reset to, up to a signal if it got one.
func (a process) tasksBefore(signal string) (eventIDs []int64) {
	for _, e := range a.history(a.workflowID()).Events {
		if e.GetWorkflowExecutionSignaledEventAttributes().GetSignalName() == signal {
			break
		}
		if e.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			eventIDs = append(eventIDs, e.GetEventId())
		}
	}
	return eventIDs
}

func (a process) terminate() {
	check.OK(a.t, a.temporal.TerminateWorkflow(a.ctx, a.workflowID(), "", "test"))
}

func (a process) cancel() {
	runID := a.describe(a.workflowID(), "").WorkflowExecution.RunID
	check.OK(a.t, a.temporal.CancelWorkflow(a.ctx, a.workflowID(), runID))
	check.Eventually(a.t, "the workflow's end", func() bool {
		return a.describe(a.workflowID(), runID).Status != enums.WORKFLOW_EXECUTION_STATUS_RUNNING
	})
}

func (a process) rewoundTimes(count int64) {
	a.t.Helper()
	a.until("the operations", func(s host.Status) bool { return s.Rewinds == count && s.State == "running" })
}

func TestNothingActsTwiceAfterAReset(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	// Each process is reset to another point of the same story.
	for i, percent := range []int{0, 20, 40, 55, 70, 85} {
		a := w.deploy(fmt.Sprint("p", percent), carefulShop)
		a.signal("message", `{"text":"set k to 1"}`)
		a.signal("message", `{"text":"set k to 2"}`)
		a.idleAfter(2)
		a.signal("undo", `{}`)
		a.rewoundTimes(1)
		a.signal("suspend", `{}`)
		a.until("the suspension", func(s host.Status) bool { return s.State == "suspended" })
		a.resume()
		waiting := a.send(`call charge {"order":"A"}`)
		a.approval()

		tasks := a.tasksBefore("stop")
		a.reset(tasks[len(tasks)*percent/100])
		a.approve()
		check.Equal(t, a.wait(waiting).Status, "completed")
		check.Equal(t, len(w.outside.Saw("/charge")), i+1)
		check.Equal(t, a.say("set j to 3").Number, 4)
		check.Equal(t, a.state(), `{"j":3,"k":1}`)
		check.Equal(t, a.status().Rewinds, 1)
		check.Equal(t, a.status().State, "running")
	}
}

func TestASignalAfterAResetIsANewRequest(t *testing.T) {
	long(t)
	t.Parallel()
	a := newWorld(t).pricing("p")
	a.signal("undo", `{}`)
	a.rewoundTimes(1)
	a.signal("message", `{"text":"hello"}`)
	a.idleAfter(3)

	a.reset(slices.Max(a.tasksBefore("undo")), enums.RESET_REAPPLY_EXCLUDE_TYPE_SIGNAL)
	a.signal("undo", `{}`)
	a.rewoundTimes(2)
	a.signal("message", `{"text":"hello"}`)
	a.idleAfter(4)
}

func TestANewWorkflowAdoptsARunThatWaits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("shop", carefulShop)
	waiting := a.send(`call charge {"order":"A"}`)
	queued := a.send("set k to 1")
	finish := func() {
		t.Helper()
		a.approve()
		check.Equal(t, a.wait(waiting).Status, "completed")
		check.Equal(t, a.wait(queued).Number, 2)
		check.Equal(t, a.state(), `{"k":1}`)
		check.Equal(t, a.statuses(), []string{"done"})
	}
	a.approval()
	check.OK(t, w.Close())
	backup := filepath.Join(w.dir, "backup")
	check.OK(t, os.CopyFS(backup, os.DirFS(w.options.DataDir)))

	w.open()
	a.terminate()
	finish()

	// Under another prefix and queue, Temporal knows nothing of the process.
	w.options.TaskQueue += "-new"
	w.options.WorkflowIDPrefix += "new-"
	w.options.DataDir = backup
	w.restart()
	finish()
	first := w.outside.Saw("/charge")[0]
	check.Equal(t, w.outside.Saw("/charge"), []rig.Request{first, first})
}

// queueTwoReverts has a hanging run keep one signalled revert waiting, and a second wait behind it.
// The signals go to the agent, for a thread if a key is given.
func queueTwoReverts(w *world, key string) process {
	a := w.deploy("p", "")
	target := a
	var field string
	if key != "" {
		target = a.thread(key)
		field = fmt.Sprintf(`"thread":%q,`, key)
	}
	target.say("set a to 1")
	target.say("set b to 2")
	target.hang()
	a.signal("revert", `{`+field+`"target_entry_id":"run:1","actor":"first"}`)
	check.Eventually(w.t, "the first to begin", target.hasChild)
	a.signal("revert", `{`+field+`"target_entry_id":"run:2","actor":"second"}`)
	check.Eventually(w.t, "both to be queued", func() bool { return target.named() == 2 })
	return target
}

func (a process) hasChild() bool {
	return slices.ContainsFunc(a.history(a.workflowID()).Events, func(e *history.HistoryEvent) bool {
		return e.GetEventType() == enums.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED
	})
}

// named counts the requests that the process's workflow has named and queued.
func (a process) named() (count int) {
	for _, e := range a.history(a.workflowID()).Events {
		for _, detail := range e.GetMarkerRecordedEventAttributes().GetDetails()["data"].GetPayloads() {
			if bytes.Contains(detail.GetData(), []byte(wire.IdentifyActivity)) {
				count++
			}
		}
	}
	return count
}

// actors returns who asked for each entry of a type.
func (a process) actors(entryType string) (actors []string) {
	for _, e := range a.entries(entryType) {
		var data struct{ Actor string }
		check.OK(a.t, json.Unmarshal(e.Data, &data))
		actors = append(actors, data.Actor)
	}
	return actors
}

func TestARevertThatWaitsIsAnsweredWhenItsWorkflowIsLost(t *testing.T) {
	t.Parallel()
	type outcome struct {
		Applied []string
		Refused []string
		State   string
	}
	reset := func(a process) { a.reset(slices.Max(a.tasksBefore("revert"))) }
	// The first revert has a workflow of its own by then, which goes on.
	onlyFirst := outcome{Applied: []string{"first"}, Refused: []string{"second"}, State: `{"b":2}`}
	for name, test := range map[string]struct {
		thread string
		lose   func(process)
		want   outcome
	}{
		"terminated":          {lose: process.terminate, want: onlyFirst},
		"cancelled":           {lose: process.cancel, want: onlyFirst},
		"a thread terminated": {thread: "t", lose: process.terminate, want: onlyFirst},
		"a thread cancelled":  {thread: "t", lose: process.cancel, want: onlyFirst},
		"reset":               {lose: reset, want: outcome{Applied: []string{"first", "second"}, State: `{}`}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			a := queueTwoReverts(w, test.thread)
			test.lose(a)
			w.process("p").suspend(host.ControlOptions{Interrupt: true})
			check.Eventually(t, "both answers", func() bool { return len(a.entries("rewind"))+len(a.entries("rewind_rejected")) >= 2 })
			check.Equal(t, outcome{Applied: a.actors("rewind"), Refused: a.actors("rewind_rejected"), State: a.state()}, test.want)
		})
	}
}

func TestACascadeHoldsAProcessWhoseWorkflowIsGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b := w.deploy("b", "triggers: [{type: message, topic: news}]")
	a := w.deploy("a", "plugins: [{wasm: 'builtin:messages'}]")
	a.say("relay news hello")
	b.idleAfter(1)
	b.terminate()
	a.apply(host.Undo(1), rig.Cascade, rig.NoWait)
	check.Equal(t, b.status().Messages, 0)
	check.Equal(t, b.status().State, "running")
}

func TestATerminatedCascadeLeavesNobodySuspended(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("a", "triggers: [{type: message, topic: a}]")
	b := w.deploy("b", "triggers: [{type: message, topic: b}]")
	sender := w.deploy("c", "plugins: [{wasm: 'builtin:messages'}]")
	sender.say(`calls [{"tool":"send_message","args":{"topic":"a","text":"hi"}},{"tool":"send_message","args":{"topic":"b","text":"hi"}}]`)
	a.idleAfter(1)
	b.idleAfter(1)
	b.hang()
	failed := make(chan error)
	go func() {
		_, err := sender.try(host.Revert("run:1"), rig.Cascade)
		failed <- err
	}()
	check.Eventually(t, "the hold", func() bool { return a.query().Hold != "" })
	check.OK(t, w.temporal.TerminateWorkflow(w.ctx, a.query().Hold, "", "test"))
	check.Fails(t, fault.RewindAborted)(nil, <-failed)
	b.suspend(host.ControlOptions{Interrupt: true})
	b.resume()
	for _, each := range []process{a, b, sender} {
		check.Equal(t, each.say("hello").Response, "ok")
		check.Equal(t, each.status().Rewinds, 0)
	}
}
