// Package workflows owns what happens next: the Process and Rewind workflows, and
// some small ones beside them. They are deterministic and do no I/O. They hold ids,
// counters and short previews, and the journal holds the rest.
//
// A change to the commands that a workflow issues needs a new wire.Format, since
// histories that are already running must replay. The tests replay saved ones.
//
// Programs use it through package host.
package workflows

import (
	"time"

	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// Register adds the workflows to a worker or a replayer, which must have been made
// with [Interceptor].
func Register(r interface {
	RegisterWorkflowWithOptions(w any, options workflow.RegisterOptions)
}) {
	r.RegisterWorkflowWithOptions(runProcess, workflow.RegisterOptions{Name: wire.ProcessWorkflow})
	r.RegisterWorkflowWithOptions(runRewind, workflow.RegisterOptions{Name: wire.RewindWorkflow})
	r.RegisterWorkflowWithOptions(runPreview, workflow.RegisterOptions{Name: wire.PreviewWorkflow})
	r.RegisterWorkflowWithOptions(runStillStands, workflow.RegisterOptions{Name: wire.StandsWorkflow})
	r.RegisterWorkflowWithOptions(runNotify, workflow.RegisterOptions{Name: wire.NotifyWorkflow})
	r.RegisterWorkflowWithOptions(runTick, workflow.RegisterOptions{Name: wire.TickWorkflow})
	r.RegisterWorkflowWithOptions(runAsk, workflow.RegisterOptions{Name: wire.AskWorkflow})
}

// Interceptor lets a process see its signals in the order in which they were sent.
func Interceptor() interceptor.WorkerInterceptor { return &signalOrder{} }

const (
	// heartbeatTimeout is how long a dead worker's activity goes unnoticed.
	heartbeatTimeout = 5 * time.Second
	// stepTimeout is beyond every limit that an activity enforces itself.
	stepTimeout = 2 * time.Hour
)

// options has an activity tried until it succeeds. The activities themselves bound what
// can fail for good.
func options(summary string, extra time.Duration) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		Summary:             summary,
		StartToCloseTimeout: stepTimeout + extra,
		HeartbeatTimeout:    heartbeatTimeout,
		RetryPolicy:         &temporal.RetryPolicy{InitialInterval: 250 * time.Millisecond, MaximumInterval: 5 * time.Second},
	}
}

func start(ctx workflow.Context, name, summary string, extra time.Duration, in any) workflow.Future {
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options(summary, extra)), name, in)
}

// line draws a line of its own in the web UI's timeline, for the price of one event.
func line(ctx workflow.Context, summary string) {
	workflow.SideEffectWithOptions(ctx, workflow.SideEffectOptions{Summary: summary}, func(workflow.Context) any { return nil })
}

func call[Out any](ctx workflow.Context, name, summary string, in any) (out Out, err error) {
	err = start(ctx, name, summary, 0, in).Get(ctx, &out)
	return out, err
}

// quick is call for a step that is nearly always short. It first tries it in this
// worker, which saves a round through Temporal. That holds up the whole workflow, so a
// step that is slow or fails there is scheduled in the usual way.
func quick[Out any](ctx workflow.Context, name, summary string, in any) (out Out, err error) {
	local := workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary: summary, StartToCloseTimeout: time.Second, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 1},
	})
	if workflow.ExecuteLocalActivity(local, name, in).Get(ctx, &out) == nil {
		return out, nil
	}
	return call[Out](ctx, name, summary, in)
}

// await waits until done, and reports false if the time runs out first. It cancels its
// timer, which would otherwise wake the workflow for nothing.
func await(ctx workflow.Context, timeout time.Duration, summary string, done func() bool) (bool, error) {
	ctx, cancel := workflow.WithCancel(ctx)
	defer cancel()
	return workflow.AwaitWithOptions(ctx, workflow.AwaitOptions{Timeout: timeout, TimerOptions: workflow.TimerOptions{Summary: summary}}, done)
}

// runPreview is runRewind under the name by which lists show a dry run.
func runPreview(ctx workflow.Context, in wire.RewindInput) (wire.Outcome, error) {
	return runRewind(ctx, in)
}

// runNotify delivers one notification, and keeps trying for three days.
func runNotify(ctx workflow.Context, n wire.Notification) error {
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout:    30 * time.Second,
		ScheduleToCloseTimeout: 72 * time.Hour,
		HeartbeatTimeout:       heartbeatTimeout,
		RetryPolicy:            &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 10 * time.Minute},
	}), wire.DeliverActivity, n).Get(ctx, nil)
}

// runTick is what a schedule starts.
func runTick(ctx workflow.Context, tick wire.Tick) (accepted bool, err error) {
	return call[bool](ctx, wire.EnqueueActivity, "tick for "+tick.Name, tick)
}

// runAsk sends a process a message, and returns its reply.
func runAsk(ctx workflow.Context, q wire.Question) (reply wire.Reply, err error) {
	if q.EventID == "" {
		q.EventID = "ask-" + workflow.GetInfo(ctx).FirstRunID
	}
	// Nothing runs while the activity waits, so it has no heartbeat. It is begun again each
	// minute instead, in case its host has died.
	opts := options("ask "+printable.Code(q.Name, wordLength), 0)
	opts.HeartbeatTimeout, opts.StartToCloseTimeout = 0, time.Minute
	err = workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, opts), wire.ConverseActivity, q).Get(ctx, &reply)
	return reply, err
}
