package service

import (
	"context"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// Concern is one thing that needs an operator.
type Concern struct {
	// Status is its process's or thread's, and has the approval, or why that is stuck.
	Status Status `json:"status"`
	// Effect is set for a held call or an effect to settle, and Run for a failure.
	Effect *Effect `json:"effect,omitempty"`
	Run    *Run    `json:"run,omitempty"`
	// Cursor is its place in the list, which shifts as earlier ones are dealt with.
	Cursor int64 `json:"cursor"`
}

// Concerns returns one kind of thing that needs an operator, in all agents and threads:
//
//   - "approvals": calls that wait for a person.
//   - "held": held calls, the soonest first.
//   - "effects": effects that are in doubt, marked, or failed to compensate, newest first.
//   - "stuck": processes that make no progress, where no operator asked for that.
//   - "failed": runs that failed within a week, and were neither interrupted, retried nor
//     undone, newest first.
//
// After is the Cursor of the last of the previous page, or zero. A limit of zero means 50.
// With agents, it gives only theirs.
func (s *Service) Concerns(ctx context.Context, kind string, after int64, limit int, agents ...string) ([]Concern, error) {
	concerns, cursor := []Concern{}, max(after, 0)
	err := s.core.Store.EachConcern(ctx, kind, cursor, func(tx *journal.Snapshot, seq int64) bool {
		cursor++
		if len(agents) > 0 && !slices.Contains(agents, record.AgentOf(tx.P.Name)) {
			return true
		}
		c := Concern{Cursor: cursor}
		switch kind {
		case record.ConcernHeld, record.ConcernEffects:
			c.Effect = awaitingOperator(tx, seq, kind == record.ConcernHeld)
		case record.ConcernFailed:
			c.Run = standingFailure(tx, seq)
		}
		if seq != 0 && c.Effect == nil && c.Run == nil {
			return true
		}
		c.Status = s.status(tx)
		if kind != record.ConcernStuck || c.Status.Stuck {
			concerns = append(concerns, c)
		}
		return len(concerns) < page(limit)
	})
	return concerns, err
}

// awaitingOperator returns the effect at seq, or nil if its request is on its way.
func awaitingOperator(tx *journal.Snapshot, seq int64, held bool) *Effect {
	for _, e := range tx.EffectsIn(span.Of(seq, seq), 1, nil) {
		inFlight := e.Exchange.Outcome == record.Pending && (tx.IsOpen(e.Run) || e.Due() != 0)
		if !inFlight && held == (e.Exchange.Outcome == record.Held) {
			return new(undo.ShowEffect(tx, e))
		}
	}
	return nil
}

// standingFailure returns the run that failed at seq, or nil if nothing is left to do about it.
func standingFailure(tx *journal.Snapshot, seq int64) *Run {
	e, ok := tx.Entry(seq)
	if !ok || seq < tx.P.Horizon || tx.Dead()[record.Conversation].Has(seq) {
		return nil
	}
	run, _ := tx.Run(e.Run)
	event, kept := tx.Event(run)
	if !kept || tx.Knows(rewind.Retried(event, run.Number).EventID) {
		return nil
	}
	described := tx.Describe(run)
	if !record.FailureConcerns(described.ErrorType) {
		return nil
	}
	return &described
}
