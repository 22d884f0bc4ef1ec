package host_test

import (
	"errors"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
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
	check.OK(w.t, user.Start())
	w.t.Cleanup(user.Stop)
	return func(name string, texts ...string) client.WorkflowRun {
		options := client.StartWorkflowOptions{TaskQueue: queue}
		return check.Must(w.temporal.ExecuteWorkflow(w.ctx, options, askEach, w.options.TaskQueue, name, texts))(w.t)
	}
}

func TestAskFromWorkflow(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "")
	ask := w.startAsker()

	var replies []host.Reply
	check.OK(t, ask("p", "set k to 1", "hello", "hello", "break").Get(w.ctx, &replies))
	check.Equal(t, len(replies), 4)
	for i, reply := range replies {
		run := a.wait(reply.EventID)
		check.Equal(t, run.Number, int64(i+1))
		check.Equal(t, reply, host.Reply{Run: run.Number, EventID: run.EventID, Response: run.Response, Error: run.Error})
	}
	check.Equal(t, a.state(), `{"k":1}`)
	check.Equal(t, replies[1].Response, "ok")
	check.Contains(t, replies[3].Error, "the model broke")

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
	check.Must(w.Suspend(w.ctx, "p", host.ControlOptions{}))(t)
	asking := w.startAsker()("p", "set k to 1")
	a.until("the message waits", func(s host.Status) bool { return s.Queued == 1 })

	w.restart()
	check.Must(w.Resume(w.ctx, "p", host.ControlOptions{}))(t)
	var replies []host.Reply
	check.OK(t, asking.Get(w.ctx, &replies))
	check.Equal(t, replies[0].Run, 1)
	check.Equal(t, replies[0].Error, "")
	check.Equal(t, a.state(), `{"k":1}`)
	check.Equal(t, a.status().Runs, 1)
	check.Equal(t, a.status().Queued, 0)
}
