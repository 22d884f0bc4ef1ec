package rewind

import (
	"fmt"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bounds on the runs that a plan describes.
const (
	maxReviewed = journal.ReviewedRuns
	maxQuoted   = 1000
)

// describeRuns adds the runs that a plan speaks of.
func (p *planner) describeRuns(plan *journal.Plan) {
	var later []int64
	for _, dependent := range plan.Dependents {
		later = append(later, dependent.Run)
	}
	for _, exposed := range plan.Exposed {
		if !slices.Contains(later, exposed.Run) {
			later = append(later, exposed.Run)
		}
	}
	plan.Undone = runsWithin(p.tx, p.undid().Any())
	plan.Restored = runsWithin(p.tx, p.revived().Any())
	plan.Later = runsInShort(p.tx, slices.Sorted(slices.Values(later[:min(len(later), maxReviewed)])))
}

// runsWithin returns the newest runs that have an entry in a set.
func runsWithin(tx *journal.Snapshot, set span.Set) []journal.Run {
	var numbers []int64
	for _, r := range slices.Backward(set) {
		last := min(tx.RunFrom(r[1]), tx.P.Runs)
		for _, run := range slices.Backward(tx.Runs(last-maxReviewed, last)) {
			overlaps := run.FirstSeq <= r[1] && (run.LastSeq == 0 || run.LastSeq >= r[0])
			if overlaps && run.FirstSeq >= tx.P.Horizon && !slices.Contains(numbers, run.Number) {
				numbers = append(numbers, run.Number)
			}
		}
		if len(numbers) >= maxReviewed {
			numbers = numbers[:maxReviewed]
			break
		}
	}
	slices.Reverse(numbers)
	return runsInShort(tx, numbers)
}

func runsInShort(tx *journal.Snapshot, numbers []int64) (runs []journal.Run) {
	for _, number := range numbers {
		stored, ok := tx.Run(number)
		if !ok {
			continue
		}
		runs = append(runs, inShort(tx.Describe(stored)))
	}
	return runs
}

// inShort cuts a run's texts, since a result keeps its plan.
func inShort(run journal.Run) journal.Run {
	run.Input = printable.Clip(run.Input, maxQuoted)
	run.Response = printable.Clip(run.Response, maxQuoted)
	return run
}

// label returns what people call a run: in an attached project, its turn.
func label(tx *journal.Snapshot, number int64) string {
	if run, _ := tx.Run(number); run.Turn != 0 {
		return fmt.Sprintf("Turn %d", run.Turn)
	}
	return fmt.Sprintf("Run %d", number)
}
