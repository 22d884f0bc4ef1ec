package host_test

import (
	"encoding/json"
	"fmt"

	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// process is an agent or a thread in a world.
type process struct {
	*world
	name string
}

func (w *world) process(name string) process { return process{world: w, name: name} }

func (a process) thread(key string) process { return a.process(a.name + "/" + key) }

func (a process) say(text string) host.Run {
	a.t.Helper()
	return check.Must(a.Ask(a.ctx, a.name, text))(a.t)
}

// call has the model call a tool, and returns its reply.
func (a process) call(tool, args string, values ...any) string {
	a.t.Helper()
	return a.say("call " + tool + " " + fmt.Sprintf(args, values...)).Response
}

func (a process) put(path, content string) {
	a.t.Helper()
	check.Contains(a.t, a.call("write_file", `{"path":%q,"content":%q}`, path, content), "done")
}

func (a process) send(text string) (eventID string) {
	a.t.Helper()
	return check.Must(a.Send(a.ctx, a.name, text, ""))(a.t)
}

// hang starts a run that lasts until it is interrupted.
func (a process) hang() (eventID string) {
	a.t.Helper()
	eventID = a.send("hang")
	a.until("the run", func(s host.Status) bool { return s.OpenRun != 0 })
	return eventID
}

func (a process) wait(eventID string) host.Run {
	a.t.Helper()
	return check.Must(a.Wait(a.ctx, a.name, eventID))(a.t)
}

func (a process) status() host.Status {
	a.t.Helper()
	return check.Must(a.Status(a.ctx, a.name))(a.t)
}

func (a process) until(what string, done func(host.Status) bool) {
	a.t.Helper()
	check.Eventually(a.t, what, func() bool { return done(a.status()) })
}

func (a process) idleAfter(runs int64) {
	a.t.Helper()
	a.until("the runs to end", func(s host.Status) bool { return s.Runs == runs && s.OpenRun == 0 && s.State == "running" })
}

func (a process) suspend(opts host.ControlOptions) {
	a.t.Helper()
	check.Must(a.Suspend(a.ctx, a.name, opts))(a.t)
}

func (a process) resume() {
	a.t.Helper()
	check.Must(a.Resume(a.ctx, a.name, host.ControlOptions{}))(a.t)
}

// approval waits until a call needs one, and returns its id.
func (a process) approval() string {
	a.t.Helper()
	a.until("an approval", func(s host.Status) bool { return s.Approval != nil })
	return a.status().Approval.ID
}

func (a process) approve() {
	a.t.Helper()
	check.OK(a.t, a.Approve(a.ctx, a.name, a.approval(), host.Settlement{}))
}

func (a process) plan(op host.Operation) host.Plan {
	a.t.Helper()
	return check.Must(a.Plan(a.ctx, a.name, op))(a.t)
}

func (a process) try(op host.Operation, options ...rig.Option) (host.Result, error) {
	return a.Apply(a.ctx, a.name, rig.With(op, options...))
}

func (a process) apply(op host.Operation, options ...rig.Option) host.Result {
	a.t.Helper()
	return check.Must(a.try(op, options...))(a.t)
}

func (a process) state() string {
	state := check.Must(a.State(a.ctx, a.name, ""))(a.t)
	return string(check.Must(json.Marshal(state.Values))(a.t))
}

func (a process) entries(entryType string) []host.Entry {
	return check.Must(a.Journal(a.ctx, a.name, host.JournalQuery{Type: entryType, Limit: 500}))(a.t)
}

func (a process) effects() []host.Effect {
	return check.Must(a.Effects(a.ctx, a.name, host.EffectQuery{}))(a.t)
}

func (a process) statuses() (statuses []string) {
	for _, e := range a.effects() {
		statuses = append(statuses, e.Status)
	}
	return statuses
}

func (a process) workflowID() string { return a.options.WorkflowIDPrefix + record.StoredName(a.name) }

func (a process) signal(name, body string) {
	a.t.Helper()
	var arg any = []byte(body)
	if json.Valid([]byte(body)) {
		arg = json.RawMessage(body)
	}
	check.OK(a.t, a.temporal.SignalWorkflow(a.ctx, a.workflowID(), "", name, arg))
}

func (a process) query() (status wire.Status) {
	answer := check.Must(a.temporal.QueryWorkflow(a.ctx, a.workflowID(), "", "status"))(a.t)
	check.OK(a.t, answer.Get(&status))
	return status
}

func (w *world) describe(workflowID, runID string) *client.WorkflowExecutionDescription {
	return check.Must(w.temporal.DescribeWorkflow(w.ctx, workflowID, runID))(w.t)
}

func (w *world) history(workflowID string) *history.History {
	all := &history.History{}
	for events := w.temporal.GetWorkflowHistory(w.ctx, workflowID, "", false, 0); events.HasNext(); {
		all.Events = append(all.Events, check.Must(events.Next())(w.t))
	}
	return all
}
