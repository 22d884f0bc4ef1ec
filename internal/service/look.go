package service

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// page returns how many things a listing gives.
func page(limit int) int {
	const usual, most = 50, 500
	if limit <= 0 {
		return usual
	}
	return min(limit, most)
}

// State is a process's context state.
type State struct {
	Values          map[string]json.RawMessage `json:"state"`
	WritableKeys    []string                   `json:"writable_keys"`
	AllKeysWritable bool                       `json:"all_keys_writable"`
}

// State returns the state as a rewind to a target would leave it, or as it is now if
// the target is empty.
func (s *Service) State(ctx context.Context, name, at string) (State, error) {
	return read(ctx, s, name, func(tx *journal.Snapshot) (State, error) {
		seq, err := rewind.Before(tx, at)
		if err != nil {
			return State{}, err
		}
		writable := append([]string{}, tx.Deployed().Manifest.Context.WritableKeys...)
		return State{Values: tx.State(seq), WritableKeys: writable, AllKeysWritable: len(writable) == 0}, nil
	})
}

// SetState writes keys as an operator, all or none, and returns them sorted. A nil
// value deletes its key, and the JSON null is a value like any other.
func (s *Service) SetState(ctx context.Context, name string, values map[string]json.RawMessage, actor string) ([]string, error) {
	keys := append([]string{}, slices.Sorted(maps.Keys(values))...)
	return keys, s.core.SetState(ctx, name, values, s.core.Actor(actor))
}

// Conversation returns the newest messages, oldest first, as a rewind to a target
// would leave them. An empty target means now, and a limit of zero means all.
func (s *Service) Conversation(ctx context.Context, name, at string, limit int) ([]journal.Message, error) {
	return read(ctx, s, name, func(tx *journal.Snapshot) ([]journal.Message, error) {
		seq, err := rewind.Before(tx, at)
		if err != nil {
			return nil, err
		}
		return tx.Conversation(seq, max(limit, 0)), nil
	})
}

// JournalQuery picks entries.
type JournalQuery struct {
	// Type is an entry type, or empty for all.
	Type string
	// After and Before are exclusive bounds on seq. Zero means none.
	After, Before int64
	// Limit is 50 if zero, and at most 500.
	Limit int
}

// Journal returns the newest entries that match, oldest first. To follow a journal
// with no gap, bound each page on both sides.
func (s *Service) Journal(ctx context.Context, name string, q JournalQuery) ([]Entry, error) {
	kind, known := record.ParseType(q.Type)
	if !known && q.Type != "" {
		return nil, fault.New(fault.InvalidField, "there is no entry type %.40q", q.Type).
			WithHint("The types are: %s.", strings.Join(record.TypeNames, ", "))
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) ([]Entry, error) {
		bounds := span.Range{min(q.After, tx.P.Head) + 1, cmp.Or(q.Before, journal.End) - 1}
		return tx.Mark(append([]Entry{}, tx.Newest(bounds, kind, page(q.Limit))...)), nil
	})
}

// RunsQuery picks a page of runs.
type RunsQuery struct {
	// AllThreads lists those of an agent and all its threads.
	AllThreads bool
	// Tool keeps only those that called it.
	Tool string
	// Before is an exclusive bound on their numbers, or across threads on Cursor, or zero.
	Before int64
	// Limit is 50 if zero, and at most 500.
	Limit int
}

// Runs returns the newest runs that are still targets, oldest first.
func (s *Service) Runs(ctx context.Context, name string, q RunsQuery) ([]Run, error) {
	if q.Tool != "" {
		return s.runsCalling(ctx, name, q)
	}
	before, limit := cmp.Or(q.Before, journal.End), page(q.Limit)
	if name == Project {
		return s.projectRuns(ctx, before, limit)
	}
	if q.AllThreads {
		return readAgent(ctx, s, name, func(tx *journal.Snapshot) []Run { return tx.RunsAcross(before, limit) })
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) ([]Run, error) {
		last := min(before-1, tx.P.Runs)
		runs := []Run{}
		for _, r := range tx.Runs(last-int64(limit)+1, last) {
			if r.FirstSeq >= tx.P.Horizon {
				runs = append(runs, tx.Describe(r))
			}
		}
		return runs, nil
	})
}

// runsCalling goes back through the runs until it has a page of those that called a tool.
func (s *Service) runsCalling(ctx context.Context, name string, q RunsQuery) ([]Run, error) {
	const batch = 500
	found := []Run{}
	all := RunsQuery{AllThreads: q.AllThreads, Before: q.Before, Limit: batch}
	for len(found) < page(q.Limit) {
		runs, err := s.Runs(ctx, name, all)
		if err != nil || len(runs) == 0 {
			return found, err
		}
		all.Before = cmp.Or(runs[0].Cursor, runs[0].Number)
		found = append(slices.DeleteFunc(runs, func(r Run) bool { return !slices.Contains(r.Tools, q.Tool) }), found...)
	}
	return found[len(found)-page(q.Limit):], nil
}

// SearchQuery finds the messages, tool calls and results that hold every word of Text, in
// any order and case.
type SearchQuery struct {
	Text          string
	IncludeUndone bool
	// AllThreads searches an agent and all its threads.
	AllThreads bool
	// Before is the Seq of the previous page's first match, or with AllThreads its Cursor.
	Before int64
	// Limit is 50 if zero, and at most 500.
	Limit int
}

// Match is an entry that a search found.
type Match struct {
	Entry
	// Text is the entry's searchable text.
	Text string `json:"text"`
	// Thread and Cursor are set in a search across threads.
	Thread string `json:"thread,omitempty"`
	Cursor int64  `json:"cursor,omitempty,string"`
}

// Search returns the newest matches, oldest first.
func (s *Service) Search(ctx context.Context, name string, q SearchQuery) ([]Match, error) {
	if strings.TrimSpace(q.Text) == "" || len(q.Text) > 1<<10 {
		return nil, fault.New(fault.InvalidField, "a search needs 1 to 1,024 bytes of text")
	}
	if name == Project {
		return s.searchProject(ctx, q)
	}
	if q.AllThreads {
		return s.searchAllThreads(ctx, name, q)
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) ([]Match, error) {
		matches := []Match{}
		for _, e := range tx.SearchUpTo(cmp.Or(q.Before, journal.End)-1, q.Text, q.IncludeUndone, page(q.Limit)) {
			matches = append(matches, Match{Entry: e, Text: tx.Searchable(e)})
		}
		return matches, nil
	})
}
