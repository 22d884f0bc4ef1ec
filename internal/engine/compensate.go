package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/toolcall"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// The process is suspended while it compensates, so the retries are few and short.
const (
	compensationAttempts = 5
	maxCompensationWait  = 2 * time.Minute
)

// nextReversal returns the newest effect that the operation has yet to compensate.
func nextReversal(tx *journal.Snapshot, in wire.RewindInput, req wire.Request, parties []wire.Party) (next *wire.Reversal) {
	var newest time.Time
	for _, p := range parties {
		party, ok := tx.Join(p.Name)
		if !ok {
			continue
		}
		for _, e := range candidates(party, in, req) {
			if !e.Reversible() || e.Exchange.Sent.Before(newest) {
				continue
			}
			newest, next = e.Exchange.Sent, &wire.Reversal{
				Name: p.Name, Effect: e.ID.String(), Timeout: toolTimeout(party, e.Deployment, e.Compensation.Tool),
				Summary: fmt.Sprintf("reverse run %d: %s", e.Run, printable.Code(e.Compensation.Tool+" "+string(e.Compensation.Args), summaryLength)),
			}
		}
	}
	return next
}

// candidates returns, newest first, the effects of one process that an operation may reverse.
func candidates(tx *journal.Snapshot, in wire.RewindInput, req wire.Request) []*record.Effect {
	if in.Operation == wire.Compensate {
		// The request was checked before the process was suspended.
		chosen, _ := choose(tx, req)
		return chosen.reversible(tx, 1)
	}
	if !req.Compensate {
		return nil
	}
	id, _ := journal.ParseID(in.ID)
	op, _ := tx.Operation(id)
	return tx.EffectsIn(op.Undid[record.Effects], 1, (*record.Effect).Reversible)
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
func (e *Engine) Compensate(ctx context.Context, by Attempt, in wire.CompensateInput) (out wire.Compensated, err error) {
	ctx, endSpan := e.traceStep(ctx, "compensate_effect", in.RewindInput)
	defer func() {
		var failed *wire.Refusal
		if out.Error != "" {
			failed = &wire.Refusal{Code: record.CompensationFailed, Message: out.Error}
		}
		endSpan(failed, err)
	}()
	req, err := parse(in.RewindInput)
	if err != nil {
		return out, err
	}
	id, err := uuid.Parse(in.Reversal.Effect)
	if err != nil {
		return out, err
	}
	named := false
	err = e.Store.Read(ctx, in.Reversal.Name, func(tx *journal.Tx) error {
		e.learn(tx.Snapshot, tx.P.Deployment)
		if effect, ok := tx.Effect(id); ok {
			e.learn(tx.Snapshot, effect.Deployment)
			chosen, _ := choose(tx.Snapshot, req)
			named = slices.ContainsFunc(chosen.named, func(other *record.Effect) bool { return other.ID == id })
		}
		return nil
	})
	if err != nil {
		return out, err
	}
	reversal := toolcall.Reversal{Env: e.tools, Name: in.Reversal.Name, Effect: id, Holder: in.ID, ResendInDoubt: named && !by.retried()}
	failure, err := reversal.Run(ctx)
	if err != nil {
		return out, err
	}
	if failure != nil && failure.Retry && by.Number < compensationAttempts && failure.After <= maxCompensationWait {
		return out, &RetryError{Message: failure.Message, After: failure.After}
	}
	err = e.write(ctx, in.Name, func(tx *journal.Tx) (err error) {
		if party, ok := tx.Join(in.Reversal.Name); ok {
			out.Error, err = recordCompensation(party, id, req, failure)
		}
		if out.Error == "" {
			out.Next = nextReversal(tx.Snapshot, in.RewindInput, req, in.Parties)
		}
		return err
	})
	return out, err
}

// recordCompensation records how a compensation ended, and returns why if it failed.
func recordCompensation(tx *journal.Tx, id uuid.UUID, req wire.Request, failure *toolcall.Failure) (why string, err error) {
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
