package rewind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// undo takes out the last turns that changed files.
func (j *project) undo() error {
	var turns []journal.Turn
	for turn := range j.tx.Turns(journal.End) {
		if !j.req.Project && turn.Session.P.Name != j.tx.P.Name || isUndone(turn, Mode(j.req)) {
			continue
		}
		switch {
		case Mode(j.req) == ConversationOnly || ChangesStand(turn) || firstDump(turn) != "":
			turns = append(turns, turn)
		case len(j.passed) < maxReviewed && mayHaveDoneHarm(turn):
			j.passed = append(j.passed, turn)
		}
		if len(turns) == countOf(j.req) {
			break
		}
	}
	if len(turns) == 0 {
		return j.errNothingToUndo()
	}
	oldest := turns[len(turns)-1]
	if err := j.take(turns); err != nil {
		return err
	}
	j.planners[0].prefill = oldest.Describe().Input
	return nil
}

func isUndone(turn journal.Turn, mode string) bool {
	plane := record.Files
	if mode == ConversationOnly {
		plane = record.Conversation
	}
	return !slices.ContainsFunc(turn.Runs, func(run record.Run) bool { return !turn.Session.Dead()[plane].Has(run.FirstSeq) })
}

// ChangesStand reports whether a turn has changed files, and any of that is live.
func ChangesStand(turn journal.Turn) bool {
	return turn.Session.CountType(turn.Extent().Minus(turn.Session.Dead()[record.Files]), record.TypeFileChange) > 0
}

// mayHaveDoneHarm reports whether a turn with no saved change did anything but read.
func mayHaveDoneHarm(turn journal.Turn) bool {
	if turn.Session.CountType(turn.Extent(), record.TypeFileChange) > 0 {
		// Its changes have been taken back, path by path.
		return false
	}
	return slices.ContainsFunc(turn.Runs, func(run record.Run) bool {
		facts := factsOf(turn.Session, run)
		return len(facts.lost) > 0 || slices.ContainsFunc(facts.calls, func(c call) bool { return c.opaque && !c.onlyReads && !c.stopped })
	})
}

func (j *project) errNothingToUndo() error {
	if len(j.passed) == 0 {
		return fault.New(fault.NothingToUndo, "no turn has changed files, so there is none to undo")
	}
	return fault.New(fault.NothingToUndo, "%s, and no earlier turn has a change to undo", describePassed(j.passed[0])).
		WithHint("What it did elsewhere cannot be taken back. See its commands with: unstitch logs")
}

func describePassed(turn journal.Turn) string {
	const quoted = 60
	return fmt.Sprintf("turn %d, %q, changed nothing that is saved", turn.Number, printable.Short(turn.Describe().Input, quoted))
}

// notePassed names the turns that an undo passes over. The user may well mean one of those, so
// the undo is applied only as a plan that was shown.
func (j *project) notePassed(d *Draft) {
	part := d.Parts[0]
	for _, turn := range j.passed {
		part.plan.Passed = append(part.plan.Passed, inShort(turn.Describe()))
		part.note(turn.Number)
	}
	if len(j.passed) == 0 || j.req.DryRun || j.req.PlanID != "" {
		return
	}
	var turns []string
	for _, part := range d.Parts {
		for _, run := range part.plan.Undone {
			turns = append(turns, runName(run.Turn))
		}
	}
	d.Refusal = fault.New(fault.InvalidState, "%s, so undo would take out an earlier turn instead", describePassed(j.passed[0])).
		WithHint("Nothing is changed. If you mean that earlier turn: unstitch revert %s", strings.Join(slices.Compact(turns), " "))
}
