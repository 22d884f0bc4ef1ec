package undo

import (
	"context"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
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

// OwnerOf returns the name of the process that had an effect: this one, or one of its threads.
func OwnerOf(tx *journal.Snapshot, id string) (string, error) {
	_, err := FindEffect(tx, id)
	digits := rewind.Digits(id)
	if !fault.Is(err, fault.EffectNotFound) || len(digits) < rewind.MinPrefix {
		return tx.P.Name, err
	}
	switch owners := tx.MembersWithEffectLike(digits); len(owners) {
	case 0:
		return "", err
	case 1:
		owner, _ := tx.Join(owners[0].Name)
		_, err = FindEffect(owner, id)
		return owners[0].Name, err
	}
	return "", fault.New(fault.InvalidField, "%q starts the ids of effects in several threads", id).WithHint("Give more of the id.")
}

// Verb is something that an operator does to an effect.
type Verb func(tx *journal.Tx, e *record.Effect, actor, note string) error

// The verbs beside compensating, which is an operation.
var (
	Resolve Verb = func(tx *journal.Tx, e *record.Effect, actor, note string) error {
		return process.SettleEffect(tx, e, record.Resolved, actor, note)
	}
	Release Verb = process.ReleaseCall
	Cancel  Verb = process.CancelCall
	Allow   Verb = process.Allow
)

// ActOn applies a verb to some effects of a process or its threads, all or none, and returns them
// as they are then.
func (c *Core) ActOn(ctx context.Context, name string, ids []string, verb Verb, by Operator) (effects []journal.Effect, err error) {
	var threads []string
	err = c.Change(ctx, name, func(tx *journal.Tx) error {
		for _, id := range ids {
			owner, err := OwnerOf(tx.Snapshot, id)
			if err != nil {
				return err
			}
			member, _ := tx.Join(owner)
			if err := ActOnOne(member, id, verb, by); err != nil {
				return err
			}
			if owner != tx.P.Name && member.P.SendsAt() != 0 {
				threads = append(threads, owner)
			}
		}
		effects, err = ShowEffects(tx.Snapshot, ids)
		return err
	})
	for _, thread := range threads {
		c.Nudge(ctx, thread, wire.Refresh)
	}
	return effects, err
}

// ActOnOne is [Core.ActOn] for one effect, within a transaction.
func ActOnOne(tx *journal.Tx, id string, verb Verb, by Operator) error {
	effect, err := FindEffect(tx.Snapshot, id)
	if err != nil {
		return err
	}
	return verb(tx, effect, by.Actor, by.Note)
}

// ShowEffect returns an effect as users see it.
func ShowEffect(tx *journal.Snapshot, e *record.Effect) journal.Effect {
	shown := journal.Show(e, tx.Dead()[record.Effects])
	shown.Thread = tx.P.Thread
	return shown
}

// ShowEffects returns the effects with some ids, as users see them.
func ShowEffects(tx *journal.Snapshot, ids []string) ([]journal.Effect, error) {
	effects := []journal.Effect{}
	for _, id := range ids {
		owner, err := OwnerOf(tx, id)
		if err != nil {
			return nil, err
		}
		member, _ := tx.Join(owner)
		e, _ := FindEffect(member, id)
		effects = append(effects, ShowEffect(member, e))
	}
	return effects, nil
}
