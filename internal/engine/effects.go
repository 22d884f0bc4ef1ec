package engine

import (
	"context"

	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// FindEffect returns the effect with an id, or a prefix of one.
func FindEffect(tx *journal.Snapshot, id string) (*record.Effect, error) {
	var found []*record.Effect
	if digits := rewind.Digits(id); len(digits) >= rewind.MinPrefix {
		found = tx.EffectsLike(digits)
	}
	switch len(found) {
	case 0:
		return nil, fault.New(fault.EffectNotFound, "%s has no effect %.60q", tx.P.Name, id).
			WithHint("The shortest prefix is %d characters. List effects with: unstitch effects %s", rewind.MinPrefix, tx.P.Name)
	case 1:
		return found[0], nil
	}
	return nil, fault.New(fault.InvalidField, "%q starts both %s and %s", id, found[0].ID, found[1].ID).WithHint("Give more of the id.")
}

// Resolve records that effects were settled by other means, all or none.
func (e *Engine) Resolve(ctx context.Context, name string, ids []string, by Operator) (effects []journal.Effect, err error) {
	err = e.change(ctx, name, func(tx *journal.Tx) error {
		for _, id := range ids {
			effect, err := FindEffect(tx.Snapshot, id)
			if err == nil {
				err = process.SettleEffect(tx, effect, record.Resolved, by.Actor, by.Note)
			}
			if err != nil {
				return err
			}
		}
		effects, err = ShowEffects(tx.Snapshot, ids)
		return err
	})
	return effects, err
}

// ShowEffect returns an effect as users see it.
func ShowEffect(tx *journal.Snapshot, e *record.Effect) journal.Effect {
	return journal.Show(e, tx.Dead()[record.Effects])
}

// ShowEffects returns the effects with some ids, as users see them.
func ShowEffects(tx *journal.Snapshot, ids []string) ([]journal.Effect, error) {
	effects := []journal.Effect{}
	for _, id := range ids {
		e, err := FindEffect(tx, id)
		if err != nil {
			return nil, err
		}
		effects = append(effects, ShowEffect(tx, e))
	}
	return effects, nil
}
