package activities

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/activity"

	"github.com/unstitch-dev/unstitch/internal/core"
	"github.com/unstitch-dev/unstitch/internal/fault"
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
func checkNamed(tx *journal.Tx, req wire.Request) error {
	for _, id := range req.Effects {
		e, err := core.FindEffect(tx, id)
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
func nextReversal(tx *journal.Tx, in wire.RewindInput, req wire.Request, parties []wire.Party) (next *wire.Reversal) {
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
			d, _ := party.Deployment(e.Deployment)
			binding, _ := d.Find(e.Compensation.Tool)
			newest, next = e.Exchange.Sent, &wire.Reversal{
				Name: p.Name, Effect: e.ID.String(), Timeout: binding.Plugin.Limits.Timeout,
				Summary: fmt.Sprintf("reverse run %d: %s", e.Run, code(e.Compensation.Tool+" "+string(e.Compensation.Args), summaryLength)),
			}
		}
	}
	return next
}

func candidates(tx *journal.Tx, in wire.RewindInput, req wire.Request) (found []*record.Effect) {
	marked := tx.Dead()[record.Effects]
	if in.Operation != wire.Compensate {
		id, _ := journal.ParseID(in.ID)
		op, _ := tx.Operation(id)
		if marked = op.Undid[record.Effects]; !req.Compensate {
			return nil
		}
	}
	if len(req.Effects) == 0 {
		return tx.EffectsIn(marked, 1, (*record.Effect).Reversible)
	}
	for _, id := range req.Effects {
		if e, err := core.FindEffect(tx, id); err == nil {
			found = append(found, e)
		}
	}
	return slices.SortedFunc(slices.Values(found), func(a, b *record.Effect) int { return int(a.Seq - b.Seq) })
}

// compensate reverses one effect, and settles it.
func (a activities) compensate(ctx context.Context, in wire.CompensateInput) (out wire.Compensated, err error) {
	req, err := a.request(in.RewindInput)
	if err != nil {
		return out, err
	}
	id, err := uuid.Parse(in.Reversal.Effect)
	if err != nil {
		return out, err
	}
	reversal := toolcall.Reversal{Core: a.Core, Name: in.Reversal.Name, Effect: id, Holder: in.ID, Insist: len(req.Effects) > 0 && !retried(ctx)}
	setback, err := reversal.Run(ctx)
	if err != nil {
		return out, err
	}
	if setback != nil && setback.Retry && activity.GetInfo(ctx).Attempt < compensationAttempts && setback.After <= maxCompensationWait {
		return out, retryAfter(setback.Message, setback.After)
	}
	err = a.Store.Write(ctx, in.Name, func(tx *journal.Tx) error {
		if party, ok := tx.Join(in.Reversal.Name); ok {
			out.Error = settle(party, id, req, setback)
		}
		if out.Error == "" {
			out.Next = nextReversal(tx, in.RewindInput, req, in.Parties)
		}
		return nil
	})
	return out, err
}

// settle records how a compensation ended, and returns why if it failed.
func settle(tx *journal.Tx, id uuid.UUID, req wire.Request, setback *toolcall.Setback) string {
	e, ok := tx.Effect(id)
	if !ok || !e.Stands() {
		return ""
	}
	e.Settlement, e.Actor, e.Note = record.Compensated, req.Actor, req.Note
	if setback != nil {
		e.Settlement, e.Note = record.CompensationFailed, setback.Message
	}
	tx.UpdateEffect(e, record.EffectUpdate{Step: e.Settlement, Actor: e.Actor, Note: e.Note})
	if setback != nil {
		return short(fmt.Sprintf("%s of run %d: %s", e.Tool, e.Run, setback.Message), 1000)
	}
	return ""
}
