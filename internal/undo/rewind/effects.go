package rewind

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/journal"
)

// happened reports whether an effect may have happened. A server's word that it failed is no proof.
func happened(e *record.Effect) bool {
	return e.Exchange.Outcome != record.Refused || e.Exchange.Reported
}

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
		} else if e.Settlement == record.CompensationFailed && e.Rows == nil && !e.MayBeReversed() {
			part.unmarked = append(part.unmarked, e)
		}
		if !undid.Has(e.Seq) && e.Settlement == record.Compensated && e.Rows == nil && warned < maxWarned {
			warned++
			plan.Warnings = append(plan.Warnings, fmt.Sprintf(
				"Run %d comes back, but its effect (%s) was already compensated, and is not made again.", e.Run, e.Tool))
		}
	}
	shown := p.show(effects)
	plan.Totals.Effects = len(shown)
	for _, e := range shown {
		if e.CanReverse() {
			plan.Totals.Reversible++
		} else if e.IsMarked() {
			plan.Totals.Lasting++
		}
	}
	plan.Effects = Foremost(shown, journal.Effect.NeedsPerson)
	slices.Reverse(plan.Effects)
	if !p.req.OfAllThreads {
		// A plan across threads looks once for them all.
		plan.Warnings = append(plan.Warnings, reverse.Overlaps(p.tx, reverse.Of(part.Name, part.Marked), reverse.IsUndone)...)
	}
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

// show lists effects, which come newest first, in the order in which they happened.
// Responses are left to the ledger, since they can be large.
func (p *planner) show(effects []*record.Effect) []journal.Effect {
	shown := []journal.Effect{}
	for _, e := range effects {
		effect := journal.Show(e, p.next[record.Effects])
		effect.Response, effect.Before = nil, nil
		effect.Status = cmp.Or(heldAfter(e, !p.next[record.Effects].Has(e.Seq)), effect.Status)
		shown = append(shown, effect)
	}
	return shown
}
