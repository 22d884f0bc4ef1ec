package host

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/engine"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxNote is the length in bytes of the longest note.
const maxNote = 4 << 10

// EffectQuery picks effects. A zero field picks all.
type EffectQuery struct {
	Status, Tool string
	Since, Until time.Time
	// Before is an exclusive bound on seq, for paging.
	Before int64
	// Limit is 500 if zero, which is also the most.
	Limit int
}

// Effects returns the newest effects that match, oldest first.
func (h *Host) Effects(ctx context.Context, name string, q EffectQuery) ([]Effect, error) {
	if q.Status != "" && !slices.Contains(record.Statuses, q.Status) {
		return nil, fault.New(fault.InvalidField, "there is no status %.40q", q.Status).
			WithHint("The statuses are: %s.", strings.Join(record.Statuses, ", "))
	}
	return read(ctx, h, name, func(tx *journal.Snapshot) ([]Effect, error) {
		dead := tx.Dead()[record.Effects]
		within := span.Of(1, min(cmp.Or(q.Before, journal.End)-1, tx.P.Head))
		if q.Status == record.NeedsCompensation {
			within = within.Intersect(dead)
		}
		effects := []Effect{}
		for _, e := range slices.Backward(tx.EffectsIn(within, page(cmp.Or(q.Limit, 500)), func(e *record.Effect) bool {
			sent := e.Exchange.Sent
			return (q.Status == "" || q.Status == e.Status(!dead.Has(e.Seq))) && (q.Tool == "" || q.Tool == e.Tool) &&
				!sent.Before(q.Since) && (q.Until.IsZero() || sent.Before(q.Until))
		})) {
			effects = append(effects, engine.ShowEffect(tx, e))
		}
		return effects, nil
	})
}

// Settlement says who settles an effect or decides on a call, and why.
type Settlement struct {
	Actor string `json:"actor,omitempty"`
	Note  string `json:"note,omitempty"`
}

func (h *Host) operator(s Settlement) (engine.Operator, error) {
	if len(s.Note) > maxNote {
		return engine.Operator{}, fault.New(fault.TooLarge, "the note is over %d KiB", maxNote>>10)
	}
	return engine.Operator{Actor: h.actor(s.Actor), Note: s.Note}, nil
}

// Compensate reverses the effects with some ids, or with none all that are marked,
// newest first. It queues with the process's rewinds. It returns the effects that were
// named or tried; one with the status compensation_failed has stopped the older ones.
func (h *Host) Compensate(ctx context.Context, name string, ids []string, by Settlement) ([]Effect, error) {
	operator, err := h.operator(by)
	if err != nil {
		return nil, err
	}
	req := wire.Request{Operation: wire.Compensate, Effects: ids, Actor: operator.Actor, Note: operator.Note}
	if err := rewind.Check(req); err != nil {
		return nil, err
	}
	_, answer, err := h.operate(ctx, name, req)
	if err != nil {
		return nil, err
	}
	return read(ctx, h, name, func(tx *journal.Snapshot) ([]Effect, error) {
		if len(ids) == 0 {
			return append([]Effect{}, tried(tx, answer)...), nil
		}
		return engine.ShowEffects(tx, ids)
	})
}

// Resolve records that effects were settled by other means, all or none.
func (h *Host) Resolve(ctx context.Context, name string, ids []string, by Settlement) ([]Effect, error) {
	operator, err := h.operator(by)
	if err != nil {
		return nil, err
	}
	return h.engine.Resolve(ctx, name, ids, operator)
}

// Approve lets the call that waits go ahead. Its id is in [Status].
func (h *Host) Approve(ctx context.Context, name, id string, by Settlement) error {
	return h.decide(ctx, name, id, record.Approved, by)
}

// Deny refuses the call that waits. The model gets the note.
func (h *Host) Deny(ctx context.Context, name, id string, by Settlement) error {
	return h.decide(ctx, name, id, record.Denied, by)
}

func (h *Host) decide(ctx context.Context, name, id, decision string, by Settlement) error {
	operator, err := h.operator(by)
	if err != nil {
		return err
	}
	return h.engine.Decide(ctx, name, id, decision, operator)
}
