package workflows

import (
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/wire"
)

// This file holds the commands of workflow format 1, which histories that are still
// running replay. A process leaves them at its next activity, and a rewind when it ends.

// grace is how long an idle process gets to answer, however short the wait.
const grace = 2 * time.Second

// driveRunByStep has an activity for each turn of the model, and for each call.
func (p *process) driveRunByStep(ctx workflow.Context, in wire.StepInput) error {
	for {
		turn, err := p.step(ctx, wire.ModelActivity, options("model", 0), in)
		if err != nil || turn.Ended {
			return err
		}
		for _, call := range turn.Calls {
			ended, err := p.callTool(ctx, call, in)
			if err != nil || ended {
				return err
			}
		}
	}
}

func (p *process) callTool(ctx workflow.Context, call wire.Call, in wire.StepInput) (ended bool, err error) {
	for {
		step, err := p.step(ctx, wire.ToolActivity, options(call.Summary, 0), in)
		if err != nil || step.Wait == 0 {
			return step.Ended, err
		}
		decided := func() bool { return p.status.Approval == "" }
		if _, err := await(ctx, step.Wait, "approval for "+call.Summary, decided); err != nil {
			return false, err
		}
	}
}

// grantHold suspends the process for the rewind that asked first, and tells it so
// once the run in flight has ended.
func (p *process) grantHold(ctx workflow.Context) error {
	h := p.holders[0]
	gone := func() bool { return !slices.Contains(p.holders, h) }
	defer func() { p.holders = slices.DeleteFunc(p.holders, func(other wire.Holder) bool { return other == h }) }()
	for {
		since := p.updates
		held, err := quick[wire.Held](ctx, wire.HoldActivity, "suspend for "+h.Rewind, wire.HoldInput{Name: p.Name, Holder: h})
		if err != nil {
			return err
		}
		p.learn(ctx, since, held.Status)
		if held.Late {
			return nil
		}
		other := held.Status.Hold
		if other == h.Rewind {
			break
		}
		if err := workflow.Await(ctx, func() bool { return p.status.Hold != other || gone() }); err != nil || gone() {
			return err
		}
	}
	if err := workflow.Await(ctx, func() bool { return p.status.OpenRun == 0 || p.status.Hold != h.Rewind || gone() }); err != nil {
		return err
	}
	if p.status.Hold == h.Rewind && !gone() {
		// This fails if the rewind has ended, and then its hold is dropped anyway.
		_ = workflow.SignalExternalWorkflow(ctx, h.Rewind, h.RunID, wire.Suspended, p.Name).Get(ctx, nil)
	}
	return nil
}

// askForHold asks a process to suspend, and waits until it has. It asks again now and
// then, since a process that is reset or restarted forgets the question.
func (r *rewind) askForHold(ctx workflow.Context, party wire.Party, deadline time.Time) (held bool, err error) {
	answers := workflow.GetSignalChannel(ctx, wire.Suspended)
	answered := func() bool {
		for name := ""; !held && answers.ReceiveAsync(&name); {
			held = name == party.Name
		}
		return held
	}
	for patience := firstPoll; ; patience = min(2*patience, 10*lastPoll) {
		// A signal to a workflow that is not there fails. A host is about to start it.
		_ = workflow.SignalExternalWorkflow(ctx, party.WorkflowID, "", wire.Suspend, r.holder(ctx)).Get(ctx, nil)
		left := deadline.Sub(workflow.Now(ctx))
		held, err = await(ctx, min(patience, max(left, grace)), "until "+party.Name+" is suspended", answered)
		if held || err != nil || left <= patience {
			return held, err
		}
	}
}

func (r *rewind) restoreFiles(ctx workflow.Context) error {
	for _, name := range r.outcome.Restore {
		warning, err := call[string](ctx, wire.RestoreActivity, "put the files of "+name+" in place", name)
		if err != nil {
			return err
		}
		if warning != "" {
			r.outcome.Warnings = append(r.outcome.Warnings, warning)
		}
	}
	r.outcome.Restore = nil
	return nil
}
