package engine

import (
	"context"

	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

var aborted = wire.Refusal{
	Code: string(fault.RewindAborted), Message: "the operation's workflow was ended before it had finished",
	Hint: "The view is as it was. Ask for it again.",
}

// Reconcile brings a process's workflow in line with its journal. It makes the workflow
// the owner, finishes committed file changes, and drops the hold of a rewind that has
// ended.
func (e *Engine) Reconcile(ctx context.Context, by Attempt, in wire.ReconcileInput) (out wire.Reconciled, err error) {
	if in.Watch != "" {
		_, running, err := e.Workflows.Running(ctx, in.Watch, "")
		if err != nil {
			return out, err
		}
		out.Closed = !running
	}
	readStatus := func(tx *journal.Snapshot) (*record.Process, error) {
		out.Status = e.status(tx, in.Since)
		return tx.P, nil
	}
	p, err := Read(ctx, e, in.Name, readStatus)
	if err != nil || p.Owner == by.Owner && p.Hold == nil && p.Placing == nil && in.Lost == nil {
		return out, err
	}
	if err := e.adopt(ctx, by, p); err != nil {
		return out, err
	}
	if err := e.dropDeadHold(ctx, p); err != nil {
		return out, err
	}
	if in.Lost != nil {
		err := e.write(ctx, in.Name, func(tx *journal.Tx) error {
			answer(tx, *in.Lost, wire.Answer{Refused: &aborted})
			return nil
		})
		if err != nil {
			return out, err
		}
	}
	// Files that cannot be put in place keep runs from starting, and not signals from being
	// handled.
	if p.Placing != nil && p.Open == nil && p.Hold == nil {
		e.warnOfFiles(in.Name, e.Files.Finish(ctx, in.Name))
	}
	_, err = Read(ctx, e, in.Name, readStatus)
	return out, err
}

func (e *Engine) adopt(ctx context.Context, by Attempt, p *record.Process) error {
	if p.Owner == by.Owner {
		return nil
	}
	if p.Owner != "" {
		// A late attempt from a run that was reset must not take the process back.
		current, _, err := e.Workflows.Running(ctx, e.Workflows.ID(p.Name), "")
		if err != nil || current != by.Owner {
			return err
		}
	}
	err := e.Store.Write(ctx, p.Name, func(tx *journal.Tx) error {
		process.Adopt(tx, by.Owner)
		return nil
	})
	// An operation or a call may be staging files, which tidying would remove.
	if err == nil && p.Hold == nil && p.Open == nil {
		e.warnOfFiles(p.Name, e.Files.Tidy(ctx, p.Name))
	}
	return err
}

func (e *Engine) dropDeadHold(ctx context.Context, p *record.Process) error {
	if p.Hold == nil {
		return nil
	}
	holder := wire.Holder{Rewind: p.Hold.ID, RunID: p.Hold.RunID, Ticket: p.Hold.Ticket, Origin: p.Hold.Origin}
	ended, err := e.hasEnded(ctx, holder)
	if err != nil || !ended {
		return err
	}
	if p.Open == nil {
		e.warnOfFiles(p.Name, e.Files.Tidy(ctx, p.Name))
	}
	return e.releaseHold(ctx, p.Name, holder, func(tx *journal.Tx) {
		if holder.Origin == p.Name {
			answer(tx, wire.RewindInput{ID: holder.Rewind, Ticket: holder.Ticket}, wire.Answer{Refused: &aborted})
		}
	})
}

// hasEnded reports whether a rewind has answered, or its workflow has closed.
func (e *Engine) hasEnded(ctx context.Context, holder wire.Holder) (bool, error) {
	answered, err := Read(ctx, e, holder.Origin, func(tx *journal.Snapshot) (bool, error) { return tx.Receipt(holder.Ticket, nil), nil })
	if fault.Transient(err) {
		return false, err
	}
	if answered || err != nil || holder.RunID == "" {
		return true, nil
	}
	_, running, err := e.Workflows.Running(ctx, holder.Rewind, holder.RunID)
	return !running, err
}

// Status returns a process as its workflow sees it, with the parts of its page that changed
// after the entry since.
func (e *Engine) Status(ctx context.Context, name string, since int64) (wire.Status, error) {
	return Read(ctx, e, name, func(tx *journal.Snapshot) (wire.Status, error) { return e.status(tx, since), nil })
}

// GrantHold is Suspend for a rewind of workflow format 1, which asks the process's
// workflow for the hold.
func (e *Engine) GrantHold(ctx context.Context, in wire.HoldInput) (out wire.Held, err error) {
	out.Late, err = e.hasEnded(ctx, in.Holder)
	if err == nil && !out.Late {
		_, out.Late, err = e.takeHold(ctx, in)
	}
	if err == nil {
		out.Status, err = e.Status(ctx, in.Name, 0)
	}
	return out, err
}
