package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// Step is an entry, with what it takes to read it. Each of the other fields is set only
// for one type of entry.
type Step struct {
	Entry
	// Opened is the run that a trigger_event opens.
	Opened *Run `json:"opened,omitempty"`
	// Cursor stands for Seq in a project's timeline.
	Cursor int64 `json:"cursor,omitempty,string"`
	// Review is an operation's result, as it stands now.
	Review *review.Review `json:"review,omitempty"`
	// Target is the entry that a rewind aimed at, unless it was pruned.
	Target *Entry `json:"target,omitempty"`
	// Effect is an effect as it stands now.
	Effect *Effect `json:"effect,omitempty"`
	// Diff is a file_change as a patch in git's format, or a line that says why there is none.
	Diff string `json:"diff,omitempty"`
}

// Timeline returns the runs, and what operators did between them, newest first. Before is
// an exclusive bound on seq, or zero. A limit of zero means 50.
func (s *Service) Timeline(ctx context.Context, name string, before int64, limit int) ([]Step, error) {
	if name == Project {
		return s.projectTimeline(ctx, before, page(limit))
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) ([]Step, error) {
		return s.asSteps(tx, tx.Milestones(cmp.Or(before, journal.End), page(limit))), nil
	})
}

// Steps returns a run and its entries, oldest first. After is an exclusive bound on seq, or
// zero. A limit of zero means 50.
func (s *Service) Steps(ctx context.Context, name string, number, after int64, limit int) (run Run, steps []Step, err error) {
	if name == Project {
		return s.projectSteps(ctx, number, after, page(limit))
	}
	steps, err = read(ctx, s, name, func(tx *journal.Snapshot) ([]Step, error) {
		if _, err := rewind.Target(tx, fmt.Sprintf("run:%d", number)); err != nil {
			return nil, err
		}
		stored, _ := tx.Run(number)
		run = tx.Describe(stored)
		return s.asSteps(tx, tx.Steps(stored, after, page(limit))), nil
	})
	return run, steps, err
}

func (s *Service) asSteps(tx *journal.Snapshot, entries []Entry) []Step {
	steps := make([]Step, len(entries))
	differ := s.core.Differ(tx)
	for i, e := range tx.Mark(entries) {
		step := &steps[i]
		step.Entry = e
		switch kind, _ := record.ParseType(e.Type); kind {
		case record.TypeTrigger:
			run, _ := tx.Run(e.Run)
			step.Opened = new(tx.Describe(run))
		case record.TypeRewind:
			op, _ := tx.OperationBefore(e.Seq + 1)
			step.Undone = undo.TakenBack(tx, op)
			if result, err := undo.StoredResult(tx, e.ID); err == nil {
				step.Review = new(review.OfResult(tx.P.Title(), result, time.Now()))
			}
			id, _ := journal.ParseID(journal.Data[record.Rewind](tx, e).TargetEntryID)
			if target, ok := tx.Find(id); ok {
				step.Target = &target
			}
		case record.TypeEffect:
			effect, ok := tx.Effect(journal.Data[record.EffectSent](tx, e).ID)
			if ok {
				step.Effect = new(undo.ShowEffect(tx, effect))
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
