package undo

import (
	"context"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

var aborted = wire.Refusal{
	Code: string(fault.RewindAborted), Message: "the operation's workflow was ended before it had finished",
	Hint: "The view is as it was. Ask for it again.",
}

// InLine reports whether a process leaves its workflow nothing to reconcile.
func InLine(p *record.Process, by Attempt) bool {
	return p.Owner == by.Owner && p.Hold == nil && p.Placing == nil && len(leftBehind(p, by)) == 0
}

// Reconcile brings a process's workflow in line with its journal. It makes the workflow the
// owner, finishes committed file changes, and drops the hold of a rewind that has ended. Lost
// is an operation whose workflow closed without an answer, or nil.
func (c *Core) Reconcile(ctx context.Context, by Attempt, p *record.Process, lost *Operation) error {
	if err := c.adopt(ctx, by, p); err != nil {
		return err
	}
	if err := c.dropDeadHold(ctx, p); err != nil {
		return err
	}
	if lost != nil {
		err := c.Write(ctx, p.Name, func(tx *journal.Tx) error {
			answer(tx, *lost, wire.Answer{Refused: &aborted})
			return nil
		})
		if err != nil {
			return err
		}
	}
	// Files that cannot be put in place keep runs from starting, and not signals from being
	// handled.
	if p.Placing != nil && p.Open == nil && p.Hold == nil {
		c.warnOfFiles(p.Name, c.Files.Finish(ctx, p.Name))
	}
	return nil
}

func (c *Core) adopt(ctx context.Context, by Attempt, p *record.Process) error {
	if p.Owner == by.Owner {
		return nil
	}
	if p.Owner != "" {
		// A late attempt from a run that was reset must not take the process back.
		current, _, err := c.Workflows.Running(ctx, c.Workflows.ID(p.Name), "")
		if err != nil || current != by.Owner {
			return err
		}
	}
	err := c.Store.Write(ctx, p.Name, func(tx *journal.Tx) error {
		process.Adopt(tx, by.Owner)
		return nil
	})
	// An operation or a call may be staging files, which tidying would remove.
	if err == nil && p.Hold == nil && p.Open == nil {
		c.warnOfFiles(p.Name, c.Files.Tidy(ctx, p.Name))
	}
	return err
}

func (c *Core) dropDeadHold(ctx context.Context, p *record.Process) error {
	// The hold on an attached process is a local driver's, whose end only a file lock shows.
	if p.Hold == nil || p.Attached != nil {
		return nil
	}
	ended, err := c.hasEnded(ctx, holderOf(p.Hold))
	if err != nil || !ended {
		return err
	}
	return c.Abandon(ctx, p)
}

// hasEnded reports whether a rewind has answered, or its workflow has closed.
func (c *Core) hasEnded(ctx context.Context, holder wire.Holder) (bool, error) {
	answered, err := Read(ctx, c, holder.Origin, func(tx *journal.Snapshot) (bool, error) { return tx.Receipt(holder.Ticket, nil), nil })
	if fault.Transient(err) {
		return false, err
	}
	if answered || err != nil || holder.RunID == "" {
		return true, nil
	}
	_, running, err := c.Workflows.Running(ctx, holder.Rewind, holder.RunID)
	return !running, err
}

// GrantHold is Suspend for a rewind of workflow format 1, which asks the process's workflow
// for the hold. Late reports that the rewind has already ended.
func (c *Core) GrantHold(ctx context.Context, in wire.HoldInput) (late bool, err error) {
	late, err = c.hasEnded(ctx, in.Holder)
	if err == nil && !late {
		_, late, err = c.takeHold(ctx, in)
	}
	return late, err
}
