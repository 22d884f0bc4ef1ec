package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/engine"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

// Step is an entry, with what it takes to read it. Each of the other fields is set only
// for one type of entry.
type Step struct {
	Entry
	// Opened is the run that a trigger_event opens.
	Opened *Run `json:"opened,omitempty"`
	// Target is the entry that a rewind aimed at, unless it was pruned.
	Target *Entry `json:"target,omitempty"`
	// Effect is an effect as it stands now.
	Effect *Effect `json:"effect,omitempty"`
	// Diff is a file_change as a patch in git's format, or a line that says why there is none.
	Diff string `json:"diff,omitempty"`
}

// Timeline returns the runs, and what operators did between them, newest first. Before is
// an exclusive bound on seq, or zero. A limit of zero means 50.
func (h *Host) Timeline(ctx context.Context, name string, before int64, limit int) ([]Step, error) {
	return read(ctx, h, name, func(tx *journal.Snapshot) ([]Step, error) {
		return h.asSteps(tx, tx.Milestones(cmp.Or(before, journal.End), page(limit))), nil
	})
}

// Steps returns a run and its entries, oldest first. After is an exclusive bound on seq, or
// zero. A limit of zero means 50.
func (h *Host) Steps(ctx context.Context, name string, number, after int64, limit int) (run Run, steps []Step, err error) {
	steps, err = read(ctx, h, name, func(tx *journal.Snapshot) ([]Step, error) {
		if _, err := rewind.Target(tx, fmt.Sprintf("run:%d", number)); err != nil {
			return nil, err
		}
		stored, _ := tx.Run(number)
		run = tx.Describe(stored)
		return h.asSteps(tx, tx.Steps(stored, after, page(limit))), nil
	})
	return run, steps, err
}

func (h *Host) asSteps(tx *journal.Snapshot, entries []Entry) []Step {
	steps := make([]Step, len(entries))
	differ := h.engine.Differ(tx)
	for i, e := range tx.Mark(entries) {
		step := &steps[i]
		step.Entry = e
		switch kind, _ := record.ParseType(e.Type); kind {
		case record.TypeTrigger:
			run, _ := tx.Run(e.Run)
			step.Opened = new(tx.Describe(run))
		case record.TypeRewind:
			step.Undone = takenBack(tx, e)
			id, _ := journal.ParseID(journal.Data[record.Rewind](tx, e).TargetEntryID)
			if target, ok := tx.Find(id); ok {
				step.Target = &target
			}
		case record.TypeEffect:
			effect, ok := tx.Effect(journal.Data[record.EffectSent](tx, e).ID)
			if ok {
				step.Effect = new(engine.ShowEffect(tx, effect))
			}
		case record.TypeFileChange:
			patch, omitted := differ.Patch(journal.Data[record.FileChange](tx, e).Change)
			step.Diff = patch
			if omitted != "" {
				step.Diff = "Not shown, because " + omitted + "\n"
			}
		default:
		}
	}
	return steps
}

// takenBack reports whether an operation is no longer live on any plane that it changed.
func takenBack(tx *journal.Snapshot, e Entry) bool {
	op, _ := tx.OperationBefore(e.Seq + 1)
	changed := op.Undid.Union(op.Revived)
	if changed.Any().Len() == 0 {
		return tx.Dead()[record.Conversation].Has(e.Seq)
	}
	for plane, dead := range tx.Dead() {
		if changed[plane].Len() > 0 && !dead.Has(e.Seq) {
			return false
		}
	}
	return true
}

// maxReviewed is how many runs each list of a [Review] holds.
const maxReviewed = 50

// Review is a plan with the runs that it speaks of. Each list holds up to 50, oldest first.
type Review struct {
	Plan Plan `json:"plan"`
	// Undone and Restored hold the newest runs that go and come back, on any plane.
	Undone   []Run `json:"undone"`
	Restored []Run `json:"restored"`
	// Later holds the first of the plan's dependents, and then of its exposed runs.
	Later []Run `json:"later"`
	// Refusal is why the operation cannot be applied as it was asked for, or nil.
	Refusal error `json:"-"`
}

// Review is [Host.Plan] for a person to read. Across threads it has only the plan.
func (h *Host) Review(ctx context.Context, name string, op Operation) (Review, error) {
	req, err := h.request(op)
	if err != nil {
		return Review{}, err
	}
	if req.Threads != "" {
		plan, err := h.Plan(ctx, name, op)
		return Review{Plan: plan}, err
	}
	prepared, err := h.engine.Prepare(ctx, name, req, 0)
	if err != nil {
		return Review{}, err
	}
	var later []int64
	for _, dependent := range prepared.Plan.Dependents {
		later = append(later, dependent.Run)
	}
	for _, exposed := range prepared.Plan.Exposed {
		if !slices.Contains(later, exposed.Run) {
			later = append(later, exposed.Run)
		}
	}
	later = slices.Sorted(slices.Values(later[:min(len(later), maxReviewed)]))
	change := prepared.Parts[0].Change().Operation
	return read(ctx, h, name, func(tx *journal.Snapshot) (Review, error) {
		return Review{
			Plan: prepared.Plan, Refusal: prepared.Refusal, Later: describeRuns(tx, later),
			Undone: runsWithin(tx, change.Undid.Any()), Restored: runsWithin(tx, change.Revived.Any()),
		}, nil
	})
}

// runsWithin returns the newest runs that have an entry in a set.
func runsWithin(tx *journal.Snapshot, set span.Set) []Run {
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
	return describeRuns(tx, numbers)
}

func describeRuns(tx *journal.Snapshot, numbers []int64) []Run {
	runs := []Run{}
	for _, number := range numbers {
		run, ok := tx.Run(number)
		if ok {
			runs = append(runs, tx.Describe(run))
		}
	}
	return runs
}
