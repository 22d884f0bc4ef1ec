package undo

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// The process is suspended while it compensates, so the retries are few and short.
const (
	compensationAttempts = 5
	maxCompensationWait  = 2 * time.Minute
)

// Reverser runs the tools that reverse effects.
type Reverser interface {
	// Reverse calls an effect's compensating tool once, and does not settle the effect. The failure
	// is nil if that succeeded, and an error is a failure of ours.
	Reverse(ctx context.Context, r Reversal) (*ReverseFailure, error)
}

// Reversal is one attempt to compensate an effect.
type Reversal struct {
	// Name is the process that had the effect.
	Name   string
	Effect uuid.UUID
	// Holder is the operation that must hold the process.
	Holder string
	// ResendInDoubt sends a request again that the service answered unclearly, although it
	// may have acted on it.
	ResendInDoubt bool
}

// ReverseFailure is why a compensation did not succeed.
type ReverseFailure struct {
	Message string
	// Retry reports that trying again is safe and may help, After that long.
	Retry bool
	After time.Duration
}

// nextReversal returns the newest effect that the operation has yet to compensate.
func nextReversal(tx *journal.Snapshot, op Operation, parties []wire.Party) (next *wire.Reversal) {
	var newest time.Time
	for _, p := range parties {
		party, ok := tx.Join(p.Name)
		if !ok {
			continue
		}
		for _, e := range candidates(party, op) {
			if !e.Reversible() || e.Exchange.Sent.Before(newest) {
				continue
			}
			newest = e.Exchange.Sent
			next = &wire.Reversal{Name: p.Name, Effect: e.ID.String(), Timeout: toolTimeout(party, e.Deployment, e.Compensation.Tool)}
		}
	}
	return next
}

// candidates returns, newest first, the effects of one process that an operation may reverse.
func candidates(tx *journal.Snapshot, op Operation) []*record.Effect {
	req := op.Request
	if req.Operation == wire.Compensate {
		// The request was checked before the process was suspended.
		chosen, _ := choose(tx, req)
		return chosen.reversible(tx, 1)
	}
	if !req.Compensate {
		return nil
	}
	id, _ := journal.ParseID(op.ID)
	applied, _ := tx.Operation(id)
	return tx.EffectsIn(applied.Undid[record.Effects], 1, (*record.Effect).Reversible)
}

// toolTimeout returns a tool's own limit, or zero if it is not known.
func toolTimeout(tx *journal.Snapshot, deployment, tool string) time.Duration {
	d, err := tx.Deployment(deployment)
	if err != nil {
		return 0
	}
	binding, _ := d.Find(tool)
	return binding.Plugin.Limits.Timeout
}

// RetryError asks for a step to be tried again, After that long unless that is zero.
type RetryError struct {
	Message string
	After   time.Duration
}

func (e *RetryError) Error() string { return e.Message }

// Compensate reverses one effect, records how that went, and names the next.
func (c *Core) Compensate(ctx context.Context, by Attempt, op Operation, parties []wire.Party, due wire.Reversal) (out wire.Compensated, err error) {
	if c.Reverser == nil {
		return out, ErrNoHost()
	}
	req := op.Request
	id, err := uuid.Parse(due.Effect)
	if err != nil {
		return out, err
	}
	named := false
	err = c.Store.Read(ctx, due.Name, func(tx *journal.Tx) error {
		c.LearnStored(tx.Snapshot, tx.P.Deployment)
		if effect, ok := tx.Effect(id); ok {
			c.LearnStored(tx.Snapshot, effect.Deployment)
			chosen, _ := choose(tx.Snapshot, req)
			named = slices.ContainsFunc(chosen.named, func(other *record.Effect) bool { return other.ID == id })
		}
		return nil
	})
	if err != nil {
		return out, err
	}
	reversal := Reversal{Name: due.Name, Effect: id, Holder: op.ID, ResendInDoubt: named && !by.Retried()}
	failure, err := c.Reverser.Reverse(ctx, reversal)
	if err != nil {
		return out, err
	}
	if failure != nil && failure.Retry && by.Number < compensationAttempts && failure.After <= maxCompensationWait {
		return out, &RetryError{Message: failure.Message, After: failure.After}
	}
	err = c.Write(ctx, op.Name, func(tx *journal.Tx) (err error) {
		if party, ok := tx.Join(due.Name); ok {
			out.Error, err = recordCompensation(party, id, req, failure)
		}
		if out.Error == "" {
			out.Next = nextReversal(tx.Snapshot, op, parties)
		}
		return err
	})
	return out, err
}

// recordCompensation records how a compensation ended, and returns why if it failed.
func recordCompensation(tx *journal.Tx, id uuid.UUID, req wire.Request, failure *ReverseFailure) (why string, err error) {
	const maxWhy = 1000
	e, ok := tx.Effect(id)
	if !ok || !e.Stands() {
		return "", nil
	}
	if failure == nil {
		return "", process.SettleEffect(tx, e, record.Compensated, req.Actor, req.Note)
	}
	err = process.SettleEffect(tx, e, record.CompensationFailed, req.Actor, failure.Message)
	return printable.Short(fmt.Sprintf("%s of run %d: %s", e.Tool, e.Run, e.Note), maxWhy), err
}
