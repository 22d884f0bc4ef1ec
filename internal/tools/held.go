package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/journal"
)

// Held is one attempt at making a held call. Like a reverse, it runs with its recorded
// arguments and plugin, and writes no state or files.
type Held struct {
	use
	effect uuid.UUID
	today  *manifest.Deployment
	// unusable says why the call cannot be made at all.
	unusable error
	// interrupted says that a request was stopped by a cancellation or a suspension. If that
	// has been lifted since, the tool's failure still says nothing about the call.
	interrupted bool
}

// LoadHeld returns the call of an effect that is due.
func LoadHeld(env *Env, tx *journal.Snapshot, e *record.Effect) *Held {
	h := &Held{effect: e.ID}
	h.use = use{env: env, name: tx.P.Name, id: e.Call, run: e.Run, at: e.Delay.Asked, args: e.Args, facts: reverse.Facts(tx, e.Run), before: e.Before}
	h.deployment, h.unusable = tx.Deployment(e.Deployment)
	if h.unusable == nil {
		h.today, h.unusable = tx.Deployment(reverse.Latest(tx.P))
	}
	if h.unusable == nil {
		h.binding, h.unusable = rebind(h.deployment, h.today, e.Tool)
	}
	if h.unusable == nil && len(e.Delay.Requests) == 0 && reverse.Latest(tx.P) != e.Deployment {
		h.unusable = h.meet(h.today)
	}
	if h.unusable == nil {
		h.unusable = h.makeClaim()
	}
	return h
}

// Run makes the call, and ends it in the ledger. It can be cancelled until its first request
// is recorded, and then nothing leaves.
func (h *Held) Run(ctx context.Context) (err error) {
	defer h.lockRecord(ctx)()
	failed := h.unusable

	if failed == nil {
		_, failed, err = h.readBefore(ctx)
	}
	var result json.RawMessage
	if failed == nil && err == nil {
		s := h.session(h.binding)
		s.ledger, s.readOnly = h, "a held call"
		result, failed, err = s.runReadOnly(ctx, h.today, h.args)
		if err == nil {
			err = h.readAfter(ctx, s)
		}

	}
	if err != nil {
		return err
	}
	return h.End(ctx, result, failed)
}

// End records how the call ended, unless it is no longer to be made.
func (h *Held) End(ctx context.Context, result json.RawMessage, failed error) error {
	return h.env.Store.Write(ctx, h.name, func(tx *journal.Tx) error {
		if h.interrupted || h.fence(tx) != nil {
			return nil
		}
		e, _ := tx.Effect(h.effect)
		process.EndHeld(tx, e, failed)
		h.settleClaim(tx, e.Exchange.Outcome != record.Refused)
		if failed == nil && e.Exchange.Outcome == record.Done && e.Compensation == nil {
			h.declareCompensation(tx, e, result)
		}
		h.keepReads(tx, e)
		return nil
	})
}

func (h *Held) key(index int, _ record.Exchange) string {
	if index == 0 {
		return h.effect.String()
	}
	return uuid.NewSHA1(h.effect, fmt.Append(nil, "request/", index)).String()
}

func (h *Held) fence(tx *journal.Tx) error {
	if e, ok := tx.Effect(h.effect); ok && process.MaySend(tx.P, e) {
		return nil
	}
	h.interrupted = true
	return errEnded
}

func (h *Held) find(tx *journal.Tx, index int) (*record.Effect, *record.Exchange) {
	e, ok := tx.Effect(h.effect)
	if !ok || index >= len(e.Delay.Requests) {
		return e, nil
	}
	return e, &e.Delay.Requests[index]
}

func (h *Held) add(tx *journal.Tx, index int, x record.Exchange) error {
	e, _ := h.find(tx, index)
	if index != len(e.Delay.Requests) || index >= maxEffects {
		return errTooManyEffects
	}
	// While an operation had the call cancelled, others may have used up its limits.
	if err := cmp.Or(repeatsDoubt(tx, x), h.overLimit(tx)); err != nil {
		return err
	}
	h.settleClaim(tx, true)
	e.Before, e.Delay.Requests = h.before, append(e.Delay.Requests, x)
	h.save(tx, e, &x, record.Pending)
	return nil
}

func (h *Held) save(tx *journal.Tx, e *record.Effect, x *record.Exchange, step string) {
	h.noteResponse(e, x)
	update := stepOf(x, step)
	update.Description = x.Request.Method + " " + x.Request.URL
	process.UpdateHeld(tx, e, update)
}

func (*Held) forcesResend(*record.Exchange) bool { return false }

// NeedsClient reports a call that only the agent's own program can make.
func (h *Held) NeedsClient() bool { return h.unusable == nil && h.binding.Function != nil }
