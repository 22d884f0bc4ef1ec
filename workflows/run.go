package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/wire"
)

// runHeartbeatTimeout is long, since a heartbeat is a write to Temporal's database and
// thousands of runs may be waiting for their models. A host does not wait for it: it fails
// the activities of a worker that it knows to have died.
const runHeartbeatTimeout = 2 * time.Minute

// canRun reports whether there is a run to finish or to start. None starts while an
// operation waits, or while the workflow is about to continue as new.
func (p *process) canRun(ctx workflow.Context) bool {
	unopposed := len(p.jobs) == 0 && len(p.holders) == 0
	if p.status.OpenRun != 0 {
		return !p.carriesRuns() || !unopposed || !p.full(ctx) || !p.advanced
	}
	return p.more && unopposed && !p.full(ctx)
}

// carriesRuns reports whether the next workflow run would go on with an open run.
func (p *process) carriesRuns() bool { return p.status.Format >= 2 }

// driveRun has the engine take the open run further, or else start the next.
func (p *process) driveRun(ctx workflow.Context) error {
	in := wire.StepInput{Name: p.Name, Run: p.status.OpenRun, Since: p.page.Head}
	if in.Run == 0 {
		in.Run, p.more = p.status.Runs+1, false
	}
	if p.status.Format < 2 {
		return p.driveRunByStep(ctx, in)
	}
	if p.shown.run == in.Run {
		in.Shown = p.shown.calls
	}
	opts := options(fmt.Sprintf("run %d", in.Run), 0)
	// The engine bounds each step, and a plugin's own limit can be as long as its user likes.
	opts.HeartbeatTimeout, opts.StartToCloseTimeout = runHeartbeatTimeout, 365*24*time.Hour
	p.page.starting = p.status.OpenRun == 0 && p.status.Ready
	p.showPage(ctx)
	step, err := p.step(ctx, wire.RunActivity, opts, in)
	if err != nil {
		return err
	}
	for _, text := range step.Lines {
		line(ctx, text)
	}
	p.shown.run, p.shown.calls = in.Run, step.Shown
	if step.Wait == 0 {
		p.advanced = true
		return nil
	}
	return p.wait(ctx, in.Run, step)
}

// wait pauses a run that waits for a person or for its provider.
func (p *process) wait(ctx workflow.Context, run int64, step wire.Step) error {
	summary := fmt.Sprintf("run %d waits for its model's provider", run)
	if step.Status.Approval != "" {
		summary = fmt.Sprintf("run %d waits for approval", run)
	}
	since := p.updates
	p.waiting = true
	_, err := await(ctx, step.Wait, summary, func() bool {
		// The history can fill with signals meanwhile. The next workflow run waits on.
		return p.status.OpenRun != run || p.status.Approval != step.Status.Approval || p.updates != since && p.full(ctx)
	})
	p.waiting, p.advanced = false, true
	return err
}

// step runs one activity of a run. If the run is interrupted it does not wait for the
// activity, which may be between retries: the journal refuses its writes.
func (p *process) step(ctx workflow.Context, name string, opts workflow.ActivityOptions, in wire.StepInput) (step wire.Step, err error) {
	since := p.updates
	cancellable, cancel := workflow.WithCancel(ctx)
	defer cancel()
	future := workflow.ExecuteActivity(workflow.WithActivityOptions(cancellable, opts), name, in)
	// A run that ended by itself is heard of from its activity, which is about to
	// return. Waiting for that could only be long if it was interrupted.
	over := func() bool { return p.updates != since && p.status.Runs >= in.Run && p.status.OpenRun != in.Run }
	if err := workflow.Await(ctx, func() bool { return future.IsReady() || over() }); err != nil {
		return step, err
	}
	if !future.IsReady() {
		returned, err := await(ctx, time.Second, "until the step returns", future.IsReady)
		if err != nil || !returned {
			return wire.Step{Ended: true}, err
		}
	}
	if err := future.Get(ctx, &step); err != nil {
		return step, err
	}
	if step.Status != nil {
		p.learn(ctx, since, *step.Status)
	}
	if step.Stale {
		_, err = p.reconcile(ctx, wire.ReconcileInput{})
	}
	return step, err
}
