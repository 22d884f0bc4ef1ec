package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/fault"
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

// checkNamed refuses to compensate an effect that cannot be. One that already has
// been is not an error, so that asking twice is safe.
func checkNamed(tx *journal.Snapshot, req wire.Request) error {
	for _, id := range req.Effects {
		e, err := FindEffect(tx, id)
		if err != nil {
			return err
		}
		if e.Reversible() || e.Settlement == record.Compensated {
			continue
		}
		why := "has no compensation"
		if !e.Stands() || e.Exchange.Outcome != record.Done {
			why = "is " + e.Status(true)
		}
		refused := fault.New(fault.InvalidState, "the effect %.8s (%s) %s, so it cannot be compensated", e.ID.String(), e.Tool, why)
		if e.Stands() {
			return refused.WithHint("Settle it by other means, then record that with: unstitch resolve %s %.8s", tx.P.Name, e.ID.String())
		}
		return refused
	}
	return nil
}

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

func candidates(tx *journal.Snapshot, in wire.RewindInput, req wire.Request) (found []*record.Effect) {
	marked := tx.Dead()[record.Effects]
	if in.Operation != wire.Compensate {
		if !req.Compensate {
			return nil
		}
		id, _ := journal.ParseID(in.ID)
		op, _ := tx.Operation(id)
		marked = op.Undid[record.Effects]
	}
	if len(req.Effects) == 0 {
		return tx.EffectsIn(marked, 1, (*record.Effect).Reversible)
	}
	for _, id := range req.Effects {
		if e, err := FindEffect(tx, id); err == nil {
			found = append(found, e)
		}
	}
	return slices.SortedFunc(slices.Values(found), func(a, b *record.Effect) int { return int(a.Seq - b.Seq) })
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
	req, err := parse(in.RewindInput)
	if err != nil {
		return out, err
	}
	id, err := uuid.Parse(in.Reversal.Effect)
	if err != nil {
		return out, err
	}
	err = e.Store.Read(ctx, in.Reversal.Name, func(tx *journal.Tx) error {
		e.learn(tx.Snapshot, tx.P.Deployment)
		if effect, ok := tx.Effect(id); ok {
			e.learn(tx.Snapshot, effect.Deployment)
		}
		return nil
	})
	if err != nil {
		return out, err
	}
	reversal := toolcall.Reversal{Env: e.tools, Name: in.Reversal.Name, Effect: id, Holder: in.ID, ResendInDoubt: len(req.Effects) > 0 && !by.retried()}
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
