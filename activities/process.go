package activities

import (
	"context"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/page"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// status returns a process as its workflow sees it, with the parts of its page that changed
// after the entry since.
func (a activities) status(ctx context.Context, name string, since int64) (wire.Status, error) {
	return readNews(ctx, a, name, since, func(tx *journal.Snapshot) wire.Status {
		return page.Status(tx, a.core.Workflows.ID(name), since)
	})
}

// readNews reads a process for its workflow. An agent's page lists the threads that wait for
// approval, so its workflow is told if one has begun or ceased to after the entry since.
func readNews[T any](ctx context.Context, a activities, name string, since int64, read func(*journal.Snapshot) T) (T, error) {
	approvals := false
	news, err := undo.Read(ctx, a.core, name, func(tx *journal.Snapshot) (T, error) {
		approvals = tx.P.Thread != "" && since > 0 && slices.Contains(tx.TypesAfter(since), record.TypeApproval)
		return read(tx), nil
	})
	if approvals {
		a.core.Nudge(ctx, record.AgentOf(name), wire.Refresh)
	}
	return news, err
}

func (a activities) reconcile(ctx context.Context, in wire.ReconcileInput) (out wire.Reconciled, err error) {
	if in.Watch != "" {
		_, running, err := a.core.Workflows.Running(ctx, in.Watch, "")
		if err != nil {
			return out, err
		}
		out.Closed = !running
	}
	p, err := readNews(ctx, a, in.Name, in.Since, func(tx *journal.Snapshot) *record.Process {
		out.Status = page.Status(tx, a.core.Workflows.ID(in.Name), in.Since)
		return tx.P
	})
	if err != nil || undo.InLine(p, attempt(ctx)) && in.Lost == nil {
		return out, err
	}
	var lost *undo.Operation
	if in.Lost != nil {
		lost = new(undo.FromSignal(*in.Lost))
	}
	if err := a.core.Reconcile(ctx, attempt(ctx), p, lost); err != nil {
		return out, err
	}
	if err := a.core.SettleRequests(ctx, attempt(ctx), p, in.Reset); err != nil {
		return out, err
	}
	out.Status, err = a.status(ctx, in.Name, in.Since)
	return out, err
}

func (a activities) advance(ctx context.Context, in wire.StepInput) (wire.Step, error) {
	by := attempt(ctx)
	if err := a.runner.Advance(ctx, by, in); err != nil {
		return wire.Step{}, err
	}
	return readNews(ctx, a, in.Name, in.Since, func(tx *journal.Snapshot) wire.Step {
		return page.Step(tx, a.core.Workflows.ID(in.Name), by.Owner, in)
	})
}

func (a activities) sendHeld(ctx context.Context, in wire.StepInput) (wire.Status, error) {
	if err := a.runner.SendHeld(ctx, attempt(ctx), in); err != nil {
		return wire.Status{}, err
	}
	return a.status(ctx, in.Name, in.Since)
}

func (a activities) grantHold(ctx context.Context, in wire.HoldInput) (out wire.Held, err error) {
	out.Late, err = a.core.GrantHold(ctx, in)
	if err == nil {
		out.Status, err = a.status(ctx, in.Name, 0)
	}
	return out, err
}
