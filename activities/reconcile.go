package activities

import (
	"context"

	"go.temporal.io/sdk/activity"

	"github.com/unstitch-dev/unstitch/internal/core"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

var aborted = wire.Refusal{
	Code: string(fault.RewindAborted), Message: "the operation's workflow was ended before it had finished",
	Hint: "The view is as it was. Ask for it again.",
}

// reconcile brings a process in line with its journal. It makes this workflow run
// the owner, ends a run that an earlier one left open, finishes committed file
// changes, and drops the hold of a rewind that has ended.
func (a activities) reconcile(ctx context.Context, in wire.ReconcileInput) (out wire.Reconciled, err error) {
	var p *record.Process
	look := func(tx *journal.Tx) error {
		p, out.Status = tx.P, a.status(tx, true)
		return nil
	}
	if err := a.Store.Read(ctx, in.Name, look); err != nil {
		return out, err
	}
	if in.Watch != "" {
		_, running, err := a.Running(ctx, in.Watch, "")
		if out.Closed = !running; err != nil {
			return out, err
		}
	}
	if p.Owner == workflowRun(ctx) && p.Hold == nil && p.Placing == nil && in.Lost == nil {
		return out, nil
	}
	if err := a.adopt(ctx, p); err != nil {
		return out, err
	}
	if err := a.dropDeadHold(ctx, p); err != nil {
		return out, err
	}
	if in.Lost != nil {
		if err := a.Store.Write(ctx, in.Name, func(tx *journal.Tx) error {
			a.answer(tx, *in.Lost, wire.Answer{Refused: &aborted})
			return nil
		}); err != nil {
			return out, err
		}
	}
	// Files that cannot be put in place keep runs from starting, and not signals
	// from being handled.
	if p.Placing != nil && p.Open == nil && p.Hold == nil {
		a.warnOfFiles(in.Name, a.FinishFiles(ctx, in.Name))
	}
	err = a.Store.Read(ctx, in.Name, look)
	return out, err
}

func (a activities) warnOfFiles(name string, err error) {
	if err != nil {
		a.Log.Warn("committed file changes are not in place yet", "process", name, "error", a.Explain(err))
	}
}

func (a activities) adopt(ctx context.Context, p *record.Process) error {
	me := workflowRun(ctx)
	if p.Owner == me {
		return nil
	}
	if p.Owner != "" {
		// A late attempt from a run that was reset must not take the process back.
		current, _, err := a.Running(ctx, activity.GetInfo(ctx).WorkflowExecution.ID, "")
		if err != nil || current != me {
			return err
		}
	}
	err := a.Store.Write(ctx, p.Name, func(tx *journal.Tx) error {
		if tx.P.Owner == me {
			return nil
		}
		if tx.P.Owner = me; tx.P.Open != nil {
			tx.FailRun(record.FailureOrphaned, "the run's workflow was reset, terminated or lost")
		}
		return nil
	})
	if err == nil && p.Hold == nil {
		a.warnOfFiles(p.Name, a.Tidy(ctx, p.Name))
	}
	return err
}

func (a activities) dropDeadHold(ctx context.Context, p *record.Process) error {
	if p.Hold == nil {
		return nil
	}
	holder := wire.Holder{Rewind: p.Hold.ID, RunID: p.Hold.RunID, Ticket: p.Hold.Ticket, Origin: p.Hold.Origin}
	if ended, err := a.ended(ctx, holder); err != nil || !ended {
		return err
	}
	a.warnOfFiles(p.Name, a.Tidy(ctx, p.Name))
	return a.lift(ctx, p.Name, holder, func(tx *journal.Tx) {
		if holder.Origin == p.Name {
			a.answer(tx, wire.RewindInput{ID: holder.Rewind, Ticket: holder.Ticket}, wire.Answer{Refused: &aborted})
		}
	})
}

// ended reports whether a rewind has answered, or its workflow has closed.
func (a activities) ended(ctx context.Context, holder wire.Holder) (ended bool, err error) {
	err = a.Store.Read(ctx, holder.Origin, func(tx *journal.Tx) error {
		ended = tx.Receipt(holder.Ticket, nil)
		return nil
	})
	if core.Transient(err) {
		return false, err
	}
	if ended || err != nil || holder.RunID == "" {
		return true, nil
	}
	_, running, err := a.Running(ctx, holder.Rewind, holder.RunID)
	return !running, err
}

// hold keeps runs from starting for a rewind, unless another has the process.
func (a activities) hold(ctx context.Context, in wire.HoldInput) (out wire.Held, err error) {
	h := in.Holder
	if out.Late, err = a.ended(ctx, h); err != nil {
		return out, err
	}
	err = a.Store.Write(ctx, in.Name, func(tx *journal.Tx) error {
		if out.Late = out.Late || tx.Receipt(h.Ticket, nil); !out.Late && tx.P.Hold == nil {
			tx.P.Hold = &record.Hold{ID: h.Rewind, RunID: h.RunID, Ticket: h.Ticket, Origin: h.Origin}
			if h.Interrupt {
				tx.Interrupt("a rewind")
			}
			tx.Settle("rewind")
		}
		return nil
	})
	if err != nil {
		return out, err
	}
	err = a.Store.Read(ctx, in.Name, func(tx *journal.Tx) error {
		out.Status = a.status(tx, true)
		return nil
	})
	return out, err
}
