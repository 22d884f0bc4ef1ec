package undo

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// planSum adds the plans of threads up to one.
type planSum struct {
	plan     journal.Plan
	digest   hash.Hash
	warnings int
}

func newPlanSum(req wire.Request) *planSum {
	return &planSum{digest: sha256.New(), plan: journal.Plan{
		Operation: wire.Revert, Mode: rewind.Mode(req), State: []journal.StateChange{}, Files: []journal.FileAction{},
		Effects: []journal.Effect{}, Dependents: []journal.Dependent{}, Exposed: []journal.Exposed{}, Warnings: []string{},
	}}
}

func (s *planSum) add(p *record.Process, part journal.Plan) {
	plan, totals := &s.plan, &s.plan.Totals
	s.digest.Write([]byte(part.PlanID))
	plan.EntriesTotal += part.EntriesTotal
	plan.EntriesAffected += part.EntriesAffected
	plan.ConversationEntriesAffected += part.ConversationEntriesAffected
	plan.CodeEntriesAffected += part.CodeEntriesAffected
	plan.MessagesRemoved += part.MessagesRemoved
	plan.MessagesRestored += part.MessagesRestored
	plan.Mode = part.Mode
	plan.Compensate = part.Compensate
	plan.Conflicts = part.Conflicts
	totals.Threads++
	totals.State += part.Totals.State
	totals.Variables += part.Totals.Variables
	totals.Files += part.Totals.Files
	totals.Conflicts += part.Totals.Conflicts
	totals.Effects += part.Totals.Effects
	totals.Lasting += part.Totals.Lasting
	totals.Reversible += part.Totals.Reversible
	totals.Dependents += part.Totals.Dependents
	totals.Exposed += part.Totals.Exposed
	totals.Told += part.Totals.Told
	totals.Rerun += part.Totals.Rerun
	plan.Cascade = rewind.Foremost(append(plan.Cascade, journal.Cascaded{Name: p.Title(), Plan: part}), needsLook)
	for _, e := range part.Effects {
		e.Thread = p.Thread
		plan.Effects = append(plan.Effects, e)
	}
	plan.Effects = rewind.Foremost(plan.Effects, journal.Effect.NeedsPerson)
	for _, warning := range part.Warnings {
		s.warn(p.Title(), warning)
		if slices.Contains(part.Restated, warning) && s.warnings <= rewind.MaxListed {
			plan.Restated = append(plan.Restated, plan.Warnings[len(plan.Warnings)-1])
		}
	}
}

// needsLook reports a thread's plan in which more than an effect may stay as it is.
func needsLook(thread journal.Cascaded) bool {
	totals := thread.Plan.Totals
	return totals.Conflicts+totals.Stays+totals.Unsaved+totals.Told > 0
}

func (s *planSum) warn(name, warning string) {
	s.warnings++
	if s.warnings <= rewind.MaxListed {
		s.plan.Warnings = append(s.plan.Warnings, fmt.Sprintf("In %q: %s", name, warning))
	}
}

func (s *planSum) finish() journal.Plan {
	plan := s.plan
	if more := s.warnings - rewind.MaxListed; more > 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("There are %d more warnings.", more))
	}
	plan.PlanID = hex.EncodeToString(s.digest.Sum(nil)[:16])
	plan.Summary = fmt.Sprintf("revert (%s): %d entries affected in %s (%d conversation, %d code/state).",
		plan.Mode, plan.EntriesAffected, printable.Count(plan.Totals.Threads, "thread"), plan.ConversationEntriesAffected, plan.CodeEntriesAffected)
	return plan
}
