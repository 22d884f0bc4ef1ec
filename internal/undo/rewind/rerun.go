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
func (p *planner) planRerun(d *Draft, planners []*planner) error {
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
	part.plan.Warnings = append(part.plan.Warnings, p.warnOfOnce(runs)...)
	if p.req.RepeatEffects {
		return nil
	}
	after := newSurvey(planners)
	for _, run := range runs {
		if what := after.standing(p.tx, run); what != "" {
			d.Refuse(fault.New(fault.EffectStands, "running run %d again could repeat %s, which still stands", run, what).
				WithHint("Take that back first, with --compensate or --cascade, or resolve it. Or leave the run out with --except %s, or allow it with --repeat-effects.", runName(run)))
			break
		}
	}
	return nil
}

// warnOfOnce names the first of some runs whose call would be refused the second time.
func (p *planner) warnOfOnce(runs []int64) []string {
	for _, number := range runs {
		run, _ := p.tx.Run(number)
		for _, e := range p.tx.EffectsIn(p.tx.Extent(run), 0, (*record.Effect).Stands) {
			if tool, _ := DeploymentOf(p.tx).Find(e.Tool); tool.Rules.OncePer != "" && e.Exchange.Outcome != record.Held {
				return []string{fmt.Sprintf("Run %d is run again, but once_per refuses a second %s, also after its reverse. "+
					"To have it made again, revert without a rerun, allow the effect, and retry the run.", number, e.Tool)}
			}
		}
	}
	return nil
}

// Rerun returns the events that an applied operation queues again. It returns none, and
// says why, if a compensation that the operation counted on has failed.
func Rerun(tx *journal.Snapshot, op record.Operation) (events []record.Trigger, warning string) {
	now := newSurvey(nil)
	for _, number := range op.Rerun {
		if op.RepeatEffects {
			break
		}
		if what := now.standing(tx, number); what != "" {
			return nil, fmt.Sprintf("No event was queued again, because run %d could repeat %s, which still stands.", number, what)
		}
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

// Retried returns the event that a retry of a failed run queues.
func Retried(event record.Trigger, run int64) record.Trigger {
	return Again(event, run, fmt.Sprintf("retry-%d", run))
}
