package service

import (
	"cmp"
	"context"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// ThreadQuery picks a page of an agent's threads.
type ThreadQuery struct {
	// AwaitingApproval keeps only those in which a call waits for a person, and Stuck those
	// in which a step keeps failing.
	AwaitingApproval, Stuck bool
	// Before is the Cursor of the last thread of the previous page, or zero.
	Before int64
	// Limit is 50 if zero, and at most 500.
	Limit int
}

// Threads returns the statuses of an agent's threads, the most recently active first. Each
// has its own conversation, state and queue. Every method takes one by the name "NAME/KEY".
func (s *Service) Threads(ctx context.Context, name string, q ThreadQuery) ([]Status, error) {
	which := journal.AllThreads
	switch {
	case q.AwaitingApproval && q.Stuck:
		return nil, fault.New(fault.InvalidField, "no thread is both stuck and awaiting approval").WithHint("Ask for one of the two.")
	case q.AwaitingApproval:
		which = journal.ThreadsAwaitingApproval
	case q.Stuck:
		which = journal.StuckThreads
	}
	return readAgent(ctx, s, name, func(tx *journal.Snapshot) []Status {
		threads := []Status{}
		for _, name := range tx.Threads(which, cmp.Or(q.Before, journal.End), page(q.Limit)) {
			if thread, ok := tx.Join(name); ok {
				status := s.status(thread)
				status.Cursor = thread.P.Clock
				threads = append(threads, status)
			}
		}
		return threads
	})
}

// ThreadsChanged counts the threads that an operation has changed so far, with the agent itself
// among them. ID is the operation's, or the RequestID of a revert, and the former is returned.
func (s *Service) ThreadsChanged(ctx context.Context, name, id string) (operation string, changed int64, err error) {
	changed, err = readAgent(ctx, s, name, func(tx *journal.Snapshot) int64 {
		parsed, ok := journal.ParseID(id)
		if !ok || journal.RewindID(parsed) != id {
			parsed, _ = journal.ParseID(wire.OperationID(tx.P.UUID, wire.Revert, id))
		}
		operation = journal.RewindID(parsed)
		return tx.CountChangedBy(parsed)
	})
	return operation, changed, err
}

// IsOwnPosition reports whether a list's bound is a run's number or a seq, which belong to one
// process. A cursor across threads is far greater.
func IsOwnPosition(before int64) bool { return before > 0 && before < 1<<32 }

// ListsThreads reports whether a name's lists cover threads when nobody says: it is an agent that has
// some, and the page is not bounded by one of its own runs or entries.
func (s *Service) ListsThreads(ctx context.Context, name string, before int64) (bool, error) {
	if name == Project || IsOwnPosition(before) {
		return false, nil
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) (bool, error) { return tx.HasThreads(), nil })
}

func (s *Service) effectsOfAllThreads(ctx context.Context, name string, q EffectQuery) ([]Effect, error) {
	return readAgent(ctx, s, name, func(tx *journal.Snapshot) []Effect {
		return tx.EffectsAcross(q.Status, cmp.Or(q.Before, journal.End), page(cmp.Or(q.Limit, 500)), func(e Effect) bool {
			return q.picks(e.Status, e.Tool, e.Timestamp)
		})
	})
}

func (s *Service) searchAllThreads(ctx context.Context, name string, q SearchQuery) ([]Match, error) {
	return readAgent(ctx, s, name, func(tx *journal.Snapshot) []Match {
		matches := []Match{}
		for _, found := range tx.SearchAcross(q.Text, q.IncludeUndone, cmp.Or(q.Before, journal.End), page(q.Limit)) {
			matches = append(matches, Match(found))
		}
		return matches
	})
}

func readAgent[T any](ctx context.Context, s *Service, name string, fn func(*journal.Snapshot) T) (T, error) {
	return read(ctx, s, name, func(tx *journal.Snapshot) (out T, err error) {
		if err := undo.MustBeAgent(name, "list across threads"); err != nil {
			return out, err
		}
		return fn(tx), nil
	})
}
