package rewind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// planRerun picks the undone runs whose events are queued again.
func (p *planner) planRerun(d *Draft) error {
	part := d.Parts[0]
	except := map[int64]bool{}
	for _, target := range p.req.Except {
		runs, err := findRuns(p.tx, target)
		if err != nil {
			return err
		}
		for _, run := range runs {
			except[run.Number] = true
		}
	}
	undid := part.op.Undid[record.Conversation].Union(part.op.Undid[record.State])
	var runs []int64
	for _, number := range p.tx.RunsIn(undid, 0) {
		if run, _ := p.tx.Run(number); !except[number] && undid.Has(run.FirstSeq) {
			runs = append(runs, number)
		}
	}
	part.op.Rerun, part.op.RepeatEffects = runs, p.req.RepeatEffects
	part.plan.Rerun, part.plan.Totals.Rerun = cut(runs), len(runs)
	part.note(runs)
	// What is about to be compensated is looked at again once that has been tried.
	willGo := func(e *record.Effect) bool {
		return p.req.Compensate && e.Reversible() && p.next[record.Effects].Has(e.Seq)
	}
	if e := standing(p.tx, runs, willGo); e != nil && !p.req.RepeatEffects {
		d.Refuse(fault.New(fault.EffectStands, "running run %d again could repeat its effect %.8s (%s), which still stands", e.Run, e.ID.String(), e.Tool).
			WithHint("Compensate or resolve it first, leave the run out with --except %s, or allow it with --repeat-effects.", runName(e.Run)))
	}
	return nil
}

func standing(tx *journal.Snapshot, runs []int64, ignore func(*record.Effect) bool) *record.Effect {
	for _, number := range runs {
		run, _ := tx.Run(number)
		for _, e := range tx.EffectsIn(tx.Extent(run), 1, func(e *record.Effect) bool { return e.Stands() && !ignore(e) }) {
			return e
		}
	}
	return nil
}

// Rerun returns the events that an applied operation queues again. It returns none, and
// says why, if a compensation that the operation counted on has failed.
func Rerun(tx *journal.Snapshot, op record.Operation) (events []record.Trigger, warning string) {
	if e := standing(tx, op.Rerun, func(*record.Effect) bool { return false }); e != nil && !op.RepeatEffects {
		return nil, fmt.Sprintf("No event was queued again, because the effect %.8s (%s) of run %d still stands.", e.ID.String(), e.Tool, e.Run)
	}
	for _, number := range slices.Sorted(slices.Values(op.Rerun)) {
		run, _ := tx.Run(number)
		if event, ok := tx.Event(run); ok {
			events = append(events, Again(event, number, fmt.Sprintf("rerun-%d-%d", op.Seq, number)))
		}
	}
	return events, ""
}

// Again returns a run's event under a new id, since an id runs only once.
func Again(event record.Trigger, run int64, suffix string) record.Trigger {
	if cut := strings.LastIndex(event.EventID, "~"); event.Again != 0 && cut >= 0 {
		event.EventID = event.EventID[:cut]
	}
	event.EventID, event.Again = event.EventID+"~"+suffix, run
	return event
}

// Standing names something that a run did and that still stands, or returns "".
func Standing(tx *journal.Snapshot, run record.Run) string {
	e := standing(tx, []int64{run.Number}, func(*record.Effect) bool { return false })
	if e == nil {
		return ""
	}
	return fmt.Sprintf("its effect %.8s (%s)", e.ID.String(), e.Tool)
}
