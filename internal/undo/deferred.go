package undo

import (
	"context"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// A client's reverses run in its own program. If none of that is connected, the operation ends and
// leaves them deferred, and they are asked for again when one connects.

// deferReverses marks the reverses that an operation has yet to make, and says why it stops.
func deferReverses(tx *journal.Tx, op Operation, names []string) (why string) {
	for _, name := range names {
		party, ok := tx.Join(name)
		if !ok {
			continue
		}
		for _, e := range inScope(party.Snapshot, op, (*record.Effect).Reversible) {
			if e.Deferred == nil || e.SettledBy != op.ID {
				e.SettledBy = op.ID
				e.Deferred = &record.Deferral{Overwrite: op.Request.Conflicts == "overwrite" || e.Deferred != nil && e.Deferred.Overwrite}
				process.UpdateEffect(party, e, record.EffectUpdate{Step: "deferred", Actor: op.Request.Actor})
			}
		}
		party.DeferReverses(time.Time{})
	}
	return "the agent's program is not connected, and makes the reverses once it is"
}

// endDeferrals keeps the older reverses of a process from going ahead of one that has failed.
func endDeferrals(tx *journal.Tx, failed *record.Effect) {
	if _, deferred := tx.ReversesDeferred(); !deferred {
		return
	}
	for _, e := range tx.EffectsIn(span.Of(1, failed.Seq-1), 0, func(e *record.Effect) bool { return e.Deferred != nil }) {
		e.Deferred = nil
		tx.PutEffect(e)
	}
}

// ResumeReverses asks an agent's workflow for the reverses that wait for its program.
func (c *Core) ResumeReverses(ctx context.Context, agent string) error {
	const again, batch = 30 * time.Second, 200
	req := wire.Request{}
	err := c.Store.Write(ctx, agent, func(tx *journal.Tx) error {
		if asked, deferred := tx.ReversesDeferred(); !deferred || time.Since(asked) < again {
			return nil
		}
		for _, e := range tx.EffectsAcross("", journal.End, batch, func(e journal.Effect) bool { return e.Deferred }) {
			req.Effects = append(req.Effects, e.ID)
		}
		if len(req.Effects) == 0 {
			tx.EndDeferral()
		} else {
			tx.DeferReverses(time.Now())
		}
		return nil
	})
	if err != nil || len(req.Effects) == 0 {
		return err
	}
	req.Actor = "the host"
	req.Note = "it was asked for while the agent's program was not connected"
	return c.Workflows.Signal(ctx, agent, wire.Compensate, req)
}
