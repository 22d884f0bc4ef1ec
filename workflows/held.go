package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/wire"
)

// canSend reports whether a held call is to be waited for. None is while an operation
// waits, which may be about to cancel it, or while the workflow is about to continue as new.
func (p *process) canSend(ctx workflow.Context) bool {
	return p.status.Due != 0 && len(p.jobs) == 0 && !p.full(ctx)
}

// sendHeld waits until the earliest held call is due, and has it made.
func (p *process) sendHeld(ctx workflow.Context) error {
	due := p.status.Due
	if wait := p.dueAt.Sub(workflow.Now(ctx)); wait > 0 {
		changed, err := await(ctx, wait, "until a held call is due", func() bool { return p.status.Due != due || !p.canSend(ctx) })
		if changed || err != nil {
			return err
		}
	}
	since := p.updates
	status, err := call[wire.Status](ctx, wire.SendActivity, "make a held call", wire.StepInput{Name: p.Name, Since: p.page.Head})
	if err != nil {
		return err
	}
	p.learn(ctx, since, status)
	if p.status.Due == due {
		// The journal may know another workflow run as the owner.
		return p.refresh(ctx)
	}
	return nil
}
