package host_test

import (
	"errors"
	"fmt"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/host"
)

// askEach is a user's workflow, which asks a process one thing after another.
func askEach(ctx workflow.Context, taskQueue, name string, texts []string) ([]host.Reply, error) {
	var replies []host.Reply
	for _, text := range texts {
		reply, err := host.AskFromWorkflow(ctx, taskQueue, name, text)
		if err != nil {
			return nil, err
		}
		replies = append(replies, reply)
	}
	return replies, nil
}

// startAsker starts a user's worker, and returns a function that starts askEach on it.
func (w *world) startAsker() func(name string, texts ...string) client.WorkflowRun {
	queue := w.options.TaskQueue + "-user"
	user := worker.New(w.temporal, queue, worker.Options{})
	user.RegisterWorkflow(askEach)
	w.ok(user.Start())
	w.t.Cleanup(user.Stop)
	return func(name string, texts ...string) client.WorkflowRun {
		options := client.StartWorkflowOptions{TaskQueue: queue}
		return must(w.temporal.ExecuteWorkflow(w.ctx, options, askEach, w.options.TaskQueue, name, texts))(w)
	}
}

func TestAskFromWorkflow(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "")
	ask := w.startAsker()

	var replies []host.Reply
	w.ok(ask("p", "set k to 1", "hello", "hello", "break").Get(w.ctx, &replies))
	w.equal(len(replies), 4)
	for i, reply := range replies {
		run := a.wait(reply.EventID)
		w.equal(fmt.Sprint(reply.Run, run.Number), fmt.Sprint(i+1, i+1))
		w.equal([]string{reply.Response, reply.Error}, []string{run.Response, run.Error})
	}
	w.equal(a.state(), `{"k":1}`)
	w.equal(replies[1].Response, "ok")
	w.contains(replies[3].Error, "the model broke")

	err := ask("nobody", "hello").Get(w.ctx, nil)
	refusal, ok := errors.AsType[*temporal.ApplicationError](err)
	if !ok || refusal.Type() != "PROCESS_NOT_FOUND" {
		t.Errorf("asking a process that does not exist: %v", err)
	}
}

func TestAskFromWorkflowDeliversOnceAcrossARestart(t *testing.T) {
	t.Parallel()
	long(t)
	w := newWorld(t)
	a := w.deploy("p", "")
	must(w.Suspend(w.ctx, "p", host.ControlOptions{}))(w)
	asking := w.startAsker()("p", "set k to 1")
	a.until("the message waits", func(s host.Status) bool { return s.Queued == 1 })

	w.restart()
	must(w.Resume(w.ctx, "p", host.ControlOptions{}))(w)
	var replies []host.Reply
	w.ok(asking.Get(w.ctx, &replies))
	w.equal([]any{replies[0].Run, replies[0].Error, a.state()}, []any{1, "", `{"k":1}`})
	w.equal([]any{a.status().Runs, a.status().Queued}, []any{1, 0})
}
