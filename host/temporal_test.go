package host_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/workflows"
)

var saveHistories = flag.String("save-histories", "", "save workflow histories for the replay test, with this prefix to their names")

func (w *world) history(workflowID, runID string) *history.History {
	all := &history.History{}
	for events := w.temporal.GetWorkflowHistory(w.ctx, workflowID, runID, false, 0); events.HasNext(); {
		all.Events = append(all.Events, must(events.Next())(w))
	}
	return all
}

func (a agent) query() (status wire.Status) {
	a.ok(must(a.temporal.QueryWorkflow(a.ctx, a.workflowID(), "", "status"))(a.world).Get(&status))
	return status
}

func (a agent) activities() (names []string) {
	for _, e := range a.history(a.workflowID(), "").Events {
		if name := e.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName(); name != "" && name != "Reconcile" {
			names = append(names, name)
		}
	}
	return names
}

func TestARunIsOneActivityWithALineForEachCall(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "")
	a.say("set k to 1")
	a.say(`calls [{"tool":"update_state","args":{"key":"a","value":1}},{"tool":"nope","args":{}}]`)
	w.eventually("the status", func() bool { return a.query().Runs == 2 && a.query().OpenRun == 0 })
	w.equal(slices.Compact(a.activities()), "[Run]")
	w.equal(a.lines(a.workflowID()), []string{
		"run 1: `update_state {\"key\":\"k\",\"value\":1}`", "run 2: `update_state {\"key\":\"a\",\"value\":1}`", "run 2: `nope {}` failed",
	})
}

func TestSignalsActInOrderAndNeverFailTheProcess(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := pricing(w, "p")
	w.ok(w.Close())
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
	w.equal(a.state(), `{"discount_pct":10,"note":1}`)
	w.equal([]int{len(a.entries("rewind_rejected")), len(a.entries("signal_rejected"))}, "[5 2]")
	w.contains(string(a.entries("rewind_rejected")[0].Data), `"code":"ENTRY_NOT_FOUND"`)
	w.contains(string(a.entries("rewind")[0].Data), `"actor":"signal"`)

	a.signal("undo", `{}`)
	a.signal("stop", `{}`)
	a.until("stopped", func(s host.Status) bool { return s.State == "stopped" })
	w.equal(a.state(), `{"discount_pct":10}`)
}

func TestEventsRunOnceAndInOrderAcrossContinueAsNew(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t, func(o *host.Options) { o.MaxWorkflowHistory = 60 })
	a := w.deploy("p", "")
	first := must(w.temporal.DescribeWorkflow(w.ctx, a.workflowID(), ""))(w).WorkflowExecution.RunID
	var want, got []string
	for i := range 20 {
		want = append(want, fmt.Sprint("set k to ", i))
		if a.signal("message", fmt.Sprintf(`{"text":%q}`, want[i])); i == 10 {
			a.signal("rewind", `{"target_entry_id":"2000-01-01T00:00:00Z"}`)
		}
	}
	a.idleAfter(20)
	for _, run := range must(w.Runs(w.ctx, "p", host.RunsQuery{}))(w) {
		got = append(got, run.Input+run.Error)
	}
	w.equal([]any{got, a.status().Rewinds}, []any{want, 1})
	w.equal(must(w.temporal.DescribeWorkflow(w.ctx, a.workflowID(), first))(w).Status, enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW)
}

func TestABurstOfSignalsFitsInTheHistory(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "")
	must(w.Suspend(w.ctx, "p", host.ControlOptions{}))(w)
	w.ok(w.Close())
	for range 300 {
		a.signal("message", `{"text":"hello"}`)
	}
	a.signal("message", fmt.Sprintf(`{"text":"%s"}`, strings.Repeat("<", wire.MaxSignal)))
	w.open()
	w.eventually("the refusal", func() bool { return len(a.entries("signal_rejected")) == 1 })
	w.contains(string(a.entries("signal_rejected")[0].Data), "TOO_LARGE")
	w.equal([]any{a.status().Queued, a.activities()}, "[300 [Signal Signal]]")
}

func (a agent) reset(eventID int64, exclude ...enums.ResetReapplyExcludeType) {
	must(a.temporal.ResetWorkflowExecution(a.ctx, &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: "default", WorkflowExecution: &common.WorkflowExecution{WorkflowId: a.workflowID()},
		Reason: "test", WorkflowTaskFinishEventId: eventID, RequestId: uuid.NewString(), ResetReapplyExcludeTypes: exclude,
	}))(a.world)
}

func TestNothingActsTwiceAfterAReset(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	// Each process is reset to another point of the same story.
	for i, share := range []int{0, 20, 40, 55, 70, 85} {
		a := namedShop(w, s, fmt.Sprint("p", share), "", ", approval: true")
		a.signal("message", `{"text":"set k to 1"}`)
		a.signal("message", `{"text":"set k to 2"}`)
		a.idleAfter(2)
		a.signal("undo", `{}`)
		a.until("the undo", func(s host.Status) bool { return s.Rewinds == 1 && s.State == "running" })
		a.signal("suspend", `{}`)
		a.until("suspended", func(s host.Status) bool { return s.State == "suspended" })
		must(w.Resume(w.ctx, a.name, host.ControlOptions{}))(w)
		held := a.send(`call charge {"order":"A"}`)
		a.until("an approval", func(s host.Status) bool { return s.Approval != nil })

		tasks := slices.DeleteFunc(w.history(a.workflowID(), "").Events, func(e *history.HistoryEvent) bool {
			return e.GetEventType() != enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED
		})
		a.reset(tasks[len(tasks)*share/100].GetEventId())
		a.approve()
		w.equal([]any{a.wait(held).Status, len(s.saw("/charge"))}, []any{"completed", i + 1})
		w.equal(a.say("set j to 3").Number, 4)
		w.equal([]any{a.state(), a.status().Rewinds, a.status().State}, `[{"j":3,"k":1} 1 running]`)
	}
}

func TestANewWorkflowAdoptsARunThatWaits(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", ", approval: true")
	held, queued := a.send(`call charge {"order":"A"}`), a.send("set k to 1")
	a.until("an approval", func(s host.Status) bool { return s.Approval != nil })
	w.ok(w.Close())
	backup := filepath.Join(w.dir, "backup")
	w.ok(os.CopyFS(backup, os.DirFS(w.options.DataDir)))

	w.open()
	w.ok(w.temporal.TerminateWorkflow(w.ctx, a.workflowID(), "", "test"))
	a.approve()
	w.equal([]any{a.wait(held).Status, a.wait(queued).Number}, "[completed 2]")

	// Under another prefix and queue, Temporal knows nothing of the process.
	w.options.TaskQueue += "-new"
	w.options.WorkflowIDPrefix += "new-"
	w.options.DataDir = backup
	w.restart()
	a.approve()
	w.equal([]any{a.wait(held).Status, a.wait(queued).Number, a.state(), a.statuses()}, `[completed 2 {"k":1} [done]]`)
	sent := s.saw("/charge")
	w.equal([]any{len(sent), sent[1].key}, []any{2, sent[0].key})
}

func TestASignalAfterAResetIsANewRequest(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := pricing(w, "p")
	a.signal("undo", `{}`)
	a.until("the undo", func(s host.Status) bool { return s.Rewinds == 1 && s.State == "running" })
	a.signal("message", `{"text":"hello"}`)
	a.idleAfter(3)

	var beforeUndo int64
	for _, e := range w.history(a.workflowID(), "").Events {
		if e.GetWorkflowExecutionSignaledEventAttributes().GetSignalName() == "undo" {
			break
		}
		if e.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			beforeUndo = e.GetEventId()
		}
	}
	a.reset(beforeUndo, enums.RESET_REAPPLY_EXCLUDE_TYPE_SIGNAL)
	a.signal("undo", `{}`)
	a.until("the second undo", func(s host.Status) bool { return s.Rewinds == 2 && s.State == "running" })
	a.signal("message", `{"text":"hello"}`)
	a.idleAfter(4)
}

func TestAWaitOutlastsContinueAsNew(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t, func(o *host.Options) { o.MaxWorkflowHistory = 30 }), newService(t)
	a := shop(w, s, "", ", approval: true")
	held := a.send(`call charge {"order":"A"}`)
	a.until("an approval", func(s host.Status) bool { return s.Approval != nil })
	runID := func() string {
		return must(w.temporal.DescribeWorkflow(w.ctx, a.workflowID(), ""))(w).WorkflowExecution.RunID
	}
	first := runID()
	w.eventually("a new workflow run", func() bool {
		a.signal("refresh", `{}`)
		return runID() != first
	})
	a.approve()
	w.equal([]any{a.wait(held).Status, len(s.saw("/charge"))}, "[completed 1]")
}

func TestACascadeHoldsAProcessWhoseWorkflowIsGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	b := w.deploy("b", "triggers: [{type: message, topic: news}]")
	a := w.deploy("a", "plugins: [{wasm: 'builtin:messages'}]")
	a.say("relay news hello")
	b.idleAfter(1)
	w.ok(w.temporal.TerminateWorkflow(w.ctx, b.workflowID(), "", "test"))
	a.apply(host.Undo(1), func(op *host.Operation) { op.Cascade, op.WaitTimeout = true, new(0.0) })
	w.equal([]any{b.roles(), b.status().State}, "[[] running]")
}

func TestHostsShareAJournalOrAreRefused(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	w.deploy("p", "").say("hello")
	w.fails("INVALID_STATE")(host.Open(w.ctx, w.options))
	separate := w.options
	separate.DataDir = t.TempDir()
	w.fails("INVALID_STATE")(host.Open(w.ctx, separate))

	url := testjournal.Postgres(t)
	first := newWorld(t, func(o *host.Options) { o.Journal = url })
	a := first.deploy("p", "plugins: [{wasm: KIT, state: write}]")
	a.say("set k to 1")
	second := newWorld(t, func(o *host.Options) {
		o.Journal, o.TaskQueue, o.WorkflowIDPrefix = url, first.options.TaskQueue, first.options.WorkflowIDPrefix
	})
	w.ok(first.Close())
	w.ok(os.RemoveAll(first.dir))
	b := agent{second, "p"}
	b.call("add", `{"key":"k"}`)
	w.equal(b.state(), `{"k":2}`)
	b.apply(host.Undo(1))
	w.equal(b.state(), `{"k":1}`)
}

func TestAWorkerSaysThatItLacksTheWorkspace(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", coder)
	a.put("f", "x")
	w.ok(os.Rename(filepath.Join(w.dir, "work"), filepath.Join(w.dir, "elsewhere")))
	_, err := a.try(host.Undo(1))
	w.fails("UNAVAILABLE")(nil, err)
	w.contains(err.Error(), "workspace")
	w.equal(a.roles(), "[user assistant]")
}

// TestHistoriesReplay plays a story that takes every path of the workflows, and
// replays it. With -save-histories it keeps it for the test in package workflows.
func TestHistoriesReplay(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", ", approval: true")
	event := a.send(`call charge {"order":"A"}`)
	a.until("an approval", func(s host.Status) bool { return s.Approval != nil })
	a.signal("approve", fmt.Sprintf(`{"id":%q}`, a.status().Approval.ID))
	a.wait(event)
	a.signal("message", `{"text":"hang"}`)
	a.until("the run", func(s host.Status) bool { return s.OpenRun == 2 })
	w.fails("REWIND_BUSY")(a.try(host.Undo(1), func(op *host.Operation) { op.WaitTimeout = new(0.0) }))
	compensated := a.apply(host.Rewind("run:1"), compensate, func(op *host.Operation) { op.Interrupt = true })
	a.signal("redo", `{"mode":"both"}`)
	a.say("set k to 1")
	a.signal("undo", `{}`)
	a.signal("stop", `{}`)
	w.eventually("the end", func() bool { return a.query().State == "stopped" })

	b := w.deploy("coder", coder)
	b.put("f", "x")
	restored := b.apply(host.Undo(1))

	for name, id := range map[string]string{"process": a.workflowID(), "compensate": compensated.RewindEntryID, "restore": restored.RewindEntryID} {
		if name != "process" {
			w.ok(w.temporal.GetWorkflow(w.ctx, id, "").Get(w.ctx, nil))
		}
		saved := w.history(id, "")
		replayer := must(worker.NewWorkflowReplayerWithOptions(worker.WorkflowReplayerOptions{Interceptors: []interceptor.WorkerInterceptor{workflows.Interceptor()}}))(w)
		workflows.Register(replayer)
		w.ok(replayer.ReplayWorkflowHistory(nil, saved))
		if *saveHistories != "" {
			text := must(temporalproto.CustomJSONMarshalOptions{}.Marshal(saved))(w)
			w.ok(os.WriteFile(filepath.Join("../workflows/testdata", *saveHistories+"-"+name+".json"), text, 0o644))
		}
	}
}
