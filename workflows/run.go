package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/wire"
)

// canRun reports whether there is a run to finish or to start. None starts while an
// operation waits, or while the workflow is about to continue as new.
func (p *process) canRun(ctx workflow.Context) bool {
	return p.status.OpenRun != 0 || p.more && len(p.jobs) == 0 && len(p.holders) == 0 && !p.full(ctx)
}

// driveRun takes one event: the model, then each tool that it asked for, then the
// model again.
func (p *process) driveRun(ctx workflow.Context) error {
	in := wire.StepInput{Name: p.Name, Run: p.status.OpenRun}
	if in.Run == 0 {
		in.Run, p.more = p.status.Runs+1, false
	}
	for ; ; in.Turn++ {
		in.Call = 0
		turn, err := p.step(ctx, wire.ModelActivity, fmt.Sprintf("run %d: model, turn %d", in.Run, in.Turn+1), 0, in)
		if err != nil || turn.Ended {
			return err
		}
		for _, call := range turn.Calls {
			in.Call = call.Index
			if ended, err := p.callTool(ctx, call, in); err != nil || ended {
				return err
			}
		}
	}
}

func (p *process) callTool(ctx workflow.Context, call wire.Call, in wire.StepInput) (ended bool, err error) {
	for {
		step, err := p.step(ctx, wire.ToolActivity, call.Summary, call.Timeout, in)
		if err != nil || step.Wait == 0 {
			return step.Ended, err
		}
		decided := func() bool { return p.status.Approval == "" }
		if _, err := await(ctx, step.Wait, "approval for "+call.Summary, decided); err != nil {
			return false, err
		}
	}
}

// step runs one activity of a run. If the run is interrupted it does not wait for
// the activity, which may be between retries: the journal refuses its writes.
func (p *process) step(ctx workflow.Context, name, summary string, extra time.Duration, in wire.StepInput) (step wire.Step, err error) {
	since := p.updates
	cancellable, cancel := workflow.WithCancel(ctx)
	defer cancel()
	future := start(cancellable, name, summary, extra, in)
	// A run that ended by itself is heard of from its activity, which is about to
	// return. Waiting for that could only be long if it was interrupted.
	over := func() bool { return p.updates != since && p.status.Runs >= in.Run && p.status.OpenRun != in.Run }
	if err := workflow.Await(ctx, func() bool { return future.IsReady() || over() }); err != nil {
		return step, err
	}
	if !future.IsReady() {
		if _, err := await(ctx, time.Second, "until the step returns", future.IsReady); err != nil || !future.IsReady() {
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
