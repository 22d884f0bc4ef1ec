package undo

import (
	"context"
	"fmt"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// A write to a database has an exact reverse, so an operation can also apply it again. All the writes
// that it turns one way in one database go in one transaction.

// toApplyAgain returns the writes that an operation has brought back, and whose rows are still reversed.
func toApplyAgain(tx *journal.Snapshot, op Operation) []*record.Effect {
	id, _ := journal.ParseID(op.ID)
	applied, _ := tx.Operation(id)
	return tx.EffectsIn(applied.Revived[record.Effects].Minus(tx.Dead()[record.Effects]), 0, (*record.Effect).RowsAreBack)
}

// rowTurn is the writes that go in one transaction, in their order.
type rowTurn struct {
	database *manifest.Database
	effects  []journal.MemberEffect
}

// rowTurnOf returns the transaction that an effect belongs to. Names holds the processes whose
// writes may go with it.
func rowTurnOf(tx *journal.Snapshot, op Operation, names []string, first *record.Effect) (turn rowTurn, err error) {
	d, err := tx.Deployment(reverse.Latest(tx.P))
	if err != nil {
		return turn, err
	}
	turn.database = d.Manifest.Database(first.Rows.Database)
	turn.effects = []journal.MemberEffect{{Name: tx.P.Name, Effect: first}}
	for _, name := range names {
		party, ok := tx.Join(name)
		if !ok || record.AgentOf(name) != record.AgentOf(tx.P.Name) {
			continue
		}
		others := inScope(party, op, (*record.Effect).Reversible)
		if first.RowsAreBack() {
			others = toApplyAgain(party, op)
		}
		turn.effects = append(turn.effects, reverse.Of(name, slices.DeleteFunc(others, func(e *record.Effect) bool {
			return e.ID == first.ID || e.Rows == nil || e.Rows.Database != first.Rows.Database
		}))...)
	}
	reverse.NewestFirst(turn.effects)
	if first.RowsAreBack() {
		slices.Reverse(turn.effects)
	}
	return turn, nil
}

// turnRows has the database take a turn, unless the manifest no longer has it.
func (c *Core) turnRows(ctx context.Context, turn rowTurn, overwrite bool) Reversed {
	if turn.database == nil {
		return Reversed{Failure: &ReverseFailure{Message: "the manifest no longer has the database " + turn.effects[0].Rows.Database}}
	}
	var writes []record.Rows
	for _, e := range turn.effects {
		writes = append(writes, *e.Rows)
	}
	return c.Reverser.TurnRows(ctx, *turn.database, writes, overwrite)
}

// record journals how a turn ended. A failure goes to the effect that was due, and is returned.
func (turn rowTurn) record(tx *journal.Tx, op Operation, due wire.Reversal, reversed Reversed) (why string, err error) {
	for _, member := range turn.effects {
		party, ok := tx.Join(member.Name)
		if !ok || reversed.Failure != nil && member.ID.String() != due.Effect {
			continue
		}
		e, _ := party.Effect(member.ID)
		if e.Rows.Turns != member.Rows.Turns {
			// Another attempt was first.
			continue
		}
		if reversed.Failure == nil {
			e.Rows.Turns++
			e.Check.Overwrote = reversed.Overwrote
			party.PutEffect(e)
		}
		if e.RowsAreBack() {
			why = appliedAgain(party, e, op, reversed)
		} else if why, err = recordCompensation(party, e.ID, op, reversed); err != nil {
			return "", err
		}
	}
	return why, nil
}

func appliedAgain(tx *journal.Tx, e *record.Effect, op Operation, reversed Reversed) (why string) {
	e.SettledBy = op.ID
	e.Actor = op.Request.Actor
	if reversed.Failure != nil {
		e.Note = "its rows were not applied again: " + reversed.Failure.Message
		e.Check.Changed = reversed.Changed
		process.UpdateEffect(tx, e, record.EffectUpdate{Step: "not_applied_again", Actor: e.Actor, Note: e.Note})
		return fmt.Sprintf("%s of run %d: %s", e.Tool, e.Run, e.Note)
	}
	e.Settlement = ""
	e.Note = "its rows were applied again"
	e.Check = record.Check{Overwrote: reversed.Overwrote}
	process.UpdateEffect(tx, e, record.EffectUpdate{Step: "applied_again", Actor: e.Actor})
	return ""
}

// isToTurn reports whether an operation has yet to put an effect's rows back, or to apply them again.
func isToTurn(tx *journal.Snapshot, op Operation, e *record.Effect) bool {
	if e.Rows == nil || tx.P.Hold == nil || tx.P.Hold.ID != op.ID {
		return false
	}
	return e.Reversible() && slices.ContainsFunc(inScope(tx, op, (*record.Effect).Reversible), isEffect(e)) ||
		slices.ContainsFunc(toApplyAgain(tx, op), isEffect(e))
}

func isEffect(e *record.Effect) func(*record.Effect) bool {
	return func(other *record.Effect) bool { return other.ID == e.ID }
}

func namesOf(parties []wire.Party) (names []string) {
	for _, party := range parties {
		names = append(names, party.Name)
	}
	return names
}
