package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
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
	// Reverse tries an effect's compensation once, and does not settle the effect. An error is a
	// failure of ours.
	Reverse(ctx context.Context, r Reversal) (Reversed, error)
	// TurnRows puts the rows of some writes back, or applies them again, in one transaction.
	TurnRows(ctx context.Context, db manifest.Database, writes []record.Rows, overwrite bool) Reversed
}

// Reversed is what came of one attempt to compensate an effect.
type Reversed struct {
	// Failure is nil if it succeeded.
	Failure *ReverseFailure
	// Back, Changed and NotBack are what reads showed, as in [record.Check].
	Back             bool
	Changed, NotBack []record.Field
	// Overwrote holds the rows that had changed since, and were put back all the same.
	Overwrote []record.Field
	// Deferred says that nothing was tried, since the program that has the reverse is not connected.
	Deferred bool
	// Note is for a success that needs explaining.
	Note string
}

// Reversal is one attempt to compensate an effect.
type Reversal struct {
	// Name is the process that had the effect.
	Name   string
	Effect uuid.UUID
	// Holder is the operation that must hold the process.
	Holder string
	// Named says that an operator has asked for this very effect. A request is then sent again that
	// the service answered unclearly, or that it accepted and that brought nothing back.
	Named bool
	// Overwrite sends it also if someone has changed the record since.
	Overwrite bool
}

// ReverseFailure is why a compensation did not succeed.
type ReverseFailure struct {
	Message string
	// Retry reports that trying again is safe and may help, After that long.
	Retry bool
	After time.Duration
}

// nextReversal returns the effect that left last, of those that the operation has yet to compensate.
// After those come the writes whose rows it applies again, in the order in which they were made.
func nextReversal(tx *journal.Snapshot, op Operation, parties []wire.Party) *wire.Reversal {
	var effects, again []journal.MemberEffect
	for _, p := range parties {
		if party, ok := tx.Join(p.Name); ok {
			effects = append(effects, reverse.Of(p.Name, inScope(party, op, (*record.Effect).Reversible))...)
			again = append(again, reverse.Of(p.Name, toApplyAgain(party, op))...)
		}
	}
	reverse.NewestFirst(effects)
	reverse.NewestFirst(again)
	slices.Reverse(again)
	if effects = append(effects, again...); len(effects) == 0 {
		return nil
	}
	e := effects[0]
	party, _ := tx.Join(e.Name)
	return &wire.Reversal{Name: e.Name, Effect: e.ID.String(), Timeout: toolTimeout(party, e.Deployment, e.Compensation.Tool)}
}

// inScope returns the effects of one process that an operation is to reverse, and that keep accepts.
func inScope(tx *journal.Snapshot, op Operation, keep func(*record.Effect) bool) []*record.Effect {
	req := op.Request
	if req.Operation == wire.Compensate {
		return choose(tx, req).effects(tx, keep)
	}
	if !req.Compensate {
		return nil
	}
	id, _ := journal.ParseID(op.ID)
	applied, _ := tx.Operation(id)
	return tx.EffectsIn(applied.Undid[record.Effects], 0, keep)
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
	overwrite := req.Conflicts == "overwrite"
	var rows rowTurn
	err = c.Store.Read(ctx, due.Name, func(tx *journal.Tx) (err error) {
		c.LearnStored(tx.Snapshot, reverse.Latest(tx.P))
		effect, ok := tx.Effect(id)
		if !ok {
			return nil
		}
		c.LearnStored(tx.Snapshot, effect.Deployment)
		named = choose(tx.Snapshot, req).names(effect)
		overwrite = overwrite || effect.Deferred != nil && effect.Deferred.Overwrite
		if isToTurn(tx.Snapshot, op, effect) {
			rows, err = rowTurnOf(tx.Snapshot, op, namesOf(parties), effect)
		}
		return err
	})
	if err != nil {
		return out, err
	}
	var reversed Reversed
	if rows.effects != nil {
		reversed = c.turnRows(ctx, rows, overwrite)
	} else {
		reversed, err = c.Reverser.Reverse(ctx, Reversal{Name: due.Name, Effect: id, Holder: op.ID, Named: named && !by.Retried(), Overwrite: overwrite})
	}
	if err != nil {
		return out, err
	}
	failure := reversed.Failure
	if failure != nil && failure.Retry && by.Number < compensationAttempts && failure.After <= maxCompensationWait {
		return out, &RetryError{Message: failure.Message, After: failure.After}
	}
	err = c.Write(ctx, op.Name, func(tx *journal.Tx) (err error) {
		switch party, ok := tx.Join(due.Name); {
		case !ok:
		case reversed.Deferred:
			out.Error = deferReverses(tx, op, append(namesOf(parties), due.Name))
		case rows.effects != nil:
			out.Error, err = rows.record(tx, op, due, reversed)
		default:
			out.Error, err = recordCompensation(party, id, op, reversed)
		}
		if out.Error == "" {
			out.Next = nextReversal(tx.Snapshot, op, parties)
		}
		return err
	})
	return out, err
}

// compensateWithRetries is [Core.Compensate] for a caller that no workflow retries.
func (c *Core) compensateWithRetries(ctx context.Context, by Attempt, op Operation, parties []wire.Party, due wire.Reversal) (wire.Compensated, error) {
	const firstPause = 250 * time.Millisecond
	for ; ; by.Number++ {
		done, err := c.Compensate(ctx, by, op, parties, due)
		retry, again := errors.AsType[*RetryError](err)
		if !again {
			return done, err
		}
		if err := Sleep(ctx, max(retry.After, firstPause<<by.Number)); err != nil {
			return done, err
		}
	}
}

// recordCompensation records how a compensation ended, and returns why if it failed.
func recordCompensation(tx *journal.Tx, id uuid.UUID, op Operation, reversed Reversed) (why string, err error) {
	const maxWhy = 1000
	e, ok := tx.Effect(id)
	if !ok || !e.Stands() || e.Rows != nil && e.Rows.Turns%2 == 0 && e.SettledBy == op.ID {
		// Another attempt was first.
		return "", nil
	}
	e.SettledBy = op.ID
	e.Deferred = nil
	e.Check.Back = reversed.Back
	e.Check.Changed = reversed.Changed
	e.Check.NotBack = reversed.NotBack
	if reversed.Failure == nil {
		return "", process.SettleEffect(tx, e, record.Compensated, op.Request.Actor, cmp.Or(op.Request.Note, reversed.Note))
	}
	endDeferrals(tx, e)
	err = process.SettleEffect(tx, e, record.CompensationFailed, op.Request.Actor, reversed.Failure.Message)
	return printable.Short(fmt.Sprintf("%s of run %d: %s", e.Tool, e.Run, e.Note), maxWhy), err
}
