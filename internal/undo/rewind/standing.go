package rewind

import (
	"fmt"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

// survey looks for what runs did that still stands, in their own process and in all that
// their messages reached.
type survey struct {
	// planners holds the parts of an operation that is taken as applied, by process.
	planners map[string]*planner
}

func newSurvey(planners []*planner) survey {
	s := survey{planners: map[string]*planner{}}
	for _, p := range planners {
		s.planners[p.tx.P.Name] = p
	}
	return s
}

// Standing names something that a run did and that still stands, or returns "".
func Standing(tx *journal.Snapshot, run record.Run) string {
	return newSurvey(nil).standing(tx, run.Number)
}

func (s survey) standing(origin *journal.Snapshot, number int64) (what string) {
	run, _ := origin.Run(number)
	s.walk(origin, origin.Extent(run), func(tx *journal.Snapshot, entries span.Set) bool {
		if stand := tx.EffectsIn(entries, 1, func(e *record.Effect) bool { return s.stands(tx, e) }); len(stand) > 0 {
			e := stand[0]
			what = fmt.Sprintf("its effect %.8s (%s)", e.ID.String(), e.Tool)
			if tx != origin {
				what = fmt.Sprintf("the effect %.8s (%s) that its message led to in %s", e.ID.String(), e.Tool, tx.P.Name)
			}
			return false
		}
		for _, send := range tx.SendsIn(entries) {
			if s.delivered(tx, send) {
				what = "a message to " + send.To
				return false
			}
		}
		return true
	})
	return what
}

// walk visits some entries, and then the runs that their messages led to, until visit
// returns false. A message leads only to later runs, so it ends.
func (s survey) walk(tx *journal.Snapshot, entries span.Set, visit func(*journal.Snapshot, span.Set) bool) bool {
	if !visit(tx, entries) {
		return false
	}
	for _, send := range tx.SendsIn(entries) {
		receiver, exists := tx.Join(send.To)
		if !exists {
			continue
		}
		for _, run := range receiver.RunsOfCopies(send.EventID) {
			if !s.walk(receiver, receiver.Extent(run), visit) {
				return false
			}
		}
	}
	return true
}

// stands counts out what the operation cancels or is about to compensate. That is looked at
// again once it has been tried.
func (s survey) stands(tx *journal.Snapshot, e *record.Effect) bool {
	p := s.planners[tx.P.Name]
	if p != nil && p.undid()[record.Effects].Has(e.Seq) && (e.Exchange.Outcome == record.Held || p.req.Compensate && e.Reversible()) {
		return false
	}
	return e.Stands()
}

// delivered reports whether a message waits for its receiver, or has a live run there.
func (s survey) delivered(tx *journal.Snapshot, send record.Send) bool {
	receiver, exists := tx.Join(send.To)
	if !exists {
		return false
	}
	if p := s.planners[tx.P.Name]; p != nil && slices.ContainsFunc(p.deliveries, func(d delivery) bool {
		return d.send == send && (d.told.Action == withdraw || d.told.Action == revert)
	}) {
		return false
	}
	dead := receiver.Dead()
	return waits(receiver, send) || slices.ContainsFunc(receiver.RunsOfCopies(send.EventID), func(run record.Run) bool {
		return !dead[record.Effects].Has(run.FirstSeq)
	})
}
