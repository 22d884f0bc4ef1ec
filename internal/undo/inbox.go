package undo

import (
	"context"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// Outcome waits for the run that takes an event to end.
func (c *Core) Outcome(ctx context.Context, name, eventID string) (run journal.Run, err error) {
	err = c.Store.Await(ctx, name, func(tx *journal.Tx) (bool, error) {
		if r, ok := tx.RunOf(eventID); ok {
			if r.LastSeq != 0 {
				run = tx.Describe(r)
			}
			return r.LastSeq != 0, nil
		}
		switch queued, ok := tx.Queued(eventID); {
		case !ok:
			return false, fault.New(fault.EventNotFound, "%s has no event %.60q", name, eventID)
		case queued.Standing != record.Waiting:
			return false, fault.New(fault.EventNotFound, "the event %s was taken out of the queue before it ran", eventID)
		case tx.P.State == record.Stopped || tx.P.Agent != nil && tx.P.Agent.Stop && tx.P.Open == nil:
			return false, fault.New(fault.ProcessStopped, "%s stopped before the event %s ran", name, eventID).
				WithHint("The event still waits, and runs after: unstitch start %s", name)
		}
		return false, nil
	})
	return run, err
}

// Drop takes a waiting event out of the queue of a process, or of one of its threads.
func (c *Core) Drop(ctx context.Context, name, eventID, actor string) error {
	name, err := Read(ctx, c, name, func(tx *journal.Snapshot) (string, error) {
		waits := func(member *journal.Snapshot) bool {
			queued, ok := member.Queued(eventID)
			return ok && queued.Standing == record.Waiting
		}
		if waits(tx) {
			return name, nil
		}
		return memberWith(tx, tx.ThreadsWithEvents(), eventID, waits)
	})
	if err != nil {
		return err
	}
	return c.Change(ctx, name, func(tx *journal.Tx) error { return process.Drop(tx, eventID, actor) })
}

// Retry queues the event of a failed run again, and returns its new id.
func (c *Core) Retry(ctx context.Context, name, target, actor string) (eventID string, err error) {
	err = c.Change(ctx, name, func(tx *journal.Tx) (err error) {
		eventID, err = process.Retry(tx, target, actor)
		return err
	})
	return eventID, err
}
