package rewind

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

func happened(e *record.Effect) bool { return e.Exchange.Outcome != record.Refused }

func (p *planner) describeEffects(part *Part) {
	plan, undid := &part.plan, part.op.Undid[record.Effects]
	effects := p.tx.EffectsIn(undid.Union(part.op.Revived[record.Effects]), 0, happened)
	warned := 0
	for _, e := range effects {
		part.note(e.ID.String(), undid.Has(e.Seq))
		if moved := heldAfter(e, !undid.Has(e.Seq)); moved != "" {
			part.note(moved)
			part.held = append(part.held, e)
		} else if undid.Has(e.Seq) && e.Stands() {
			part.Marked = append(part.Marked, e)
		}
		if !undid.Has(e.Seq) && e.Settlement == record.Compensated && warned < maxWarned {
			warned++
			plan.Warnings = append(plan.Warnings, fmt.Sprintf(
				"Run %d comes back, but its effect (%s) was already compensated, and is not made again.", e.Run, e.Tool))
		}
	}
	plan.Totals.Effects, plan.Effects = len(effects), p.show(effects)
	plan.Warnings = append(plan.Warnings, Overlaps(p.tx, part.Marked, p.next[record.Effects])...)
}

// heldAfter returns what becomes of a held call when its run is live or not, or "" if
// nothing does.
func heldAfter(e *record.Effect, live bool) string {
	switch {
	case e.Exchange.Outcome == record.Held && !live:
		return record.Cancelled
	case e.Exchange.Outcome == record.Cancelled && e.Delay.Undone && live:
		return record.Held
	}
	return ""
}

// Overlaps warns of each effect whose reverse would also undo what a later live effect did
// to the same thing.
func Overlaps(tx *journal.Snapshot, effects []*record.Effect, dead span.Set) (warnings []string) {
	reversed, oldest := map[string]*record.Effect{}, tx.P.Head
	var own []span.Range
	for _, e := range effects {
		own = append(own, span.Range{e.Seq, e.Seq})
		for _, thing := range e.Things {
			if other := reversed[thing]; e.Reversible() && (other == nil || e.Seq < other.Seq) {
				reversed[thing], oldest = e, min(oldest, e.Seq)
			}
		}
	}
	if len(reversed) == 0 {
		return nil
	}
	tx.EffectsIn(span.Of(oldest+1, tx.P.Head).Minus(dead).Minus(span.Merge(own)), maxWarned, func(later *record.Effect) bool {
		i := slices.IndexFunc(later.Things, func(thing string) bool { return reversed[thing] != nil && reversed[thing].Seq < later.Seq })
		if i < 0 || !later.Stands() {
			return false
		}
		e := reversed[later.Things[i]]
		warnings = append(warnings, fmt.Sprintf(
			"Run %d later touched the same thing as the effect %.8s (%s), with %.8s (%s). Compensating the earlier one may overwrite that.",
			later.Run, e.ID.String(), e.Tool, later.ID.String(), later.Tool))
		return true
	})
	return warnings
}

// show lists effects, which come newest first, in the order in which they happened.
// Responses are left to the ledger, since they can be large.
func (p *planner) show(effects []*record.Effect) []journal.Effect {
	shown := []journal.Effect{}
	for _, e := range slices.Backward(cut(effects)) {
		effect := journal.Show(e, p.next[record.Effects])
		effect.Response, effect.Before = nil, nil
		effect.Status = cmp.Or(heldAfter(e, !p.next[record.Effects].Has(e.Seq)), effect.Status)
		shown = append(shown, effect)
	}
	return shown
}
