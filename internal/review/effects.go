package review

import (
	"cmp"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// addEffects adds the effects of the process that was asked, or of all its threads.
func (b *builder) addEffects(plan journal.Plan) { b.addEffectsOf("", plan) }

func (b *builder) addEffectsOf(process string, plan journal.Plan) {
	unlisted := plan.Totals
	for _, e := range plan.Effects {
		// A result has its own list of what stands, which is read later.
		if !b.applied || !e.IsMarked() {
			b.addEffect(process, e, plan.Compensate)
		}
		unlisted.Effects--
		if e.CanReverse() {
			unlisted.Reversible--
		} else if e.IsMarked() {
			unlisted.Lasting--
		}
	}
	if b.applied || unlisted.Effects == 0 {
		return
	}
	b.more[Lasting] += unlisted.Lasting
	b.more[Changes] += unlisted.Effects - unlisted.Lasting
	if !plan.Compensate {
		b.more[Changes] -= unlisted.Reversible
		b.more[Marked] += unlisted.Reversible
	}
}

// addEffect files an effect by what becomes of it. Reversing says that it is about to be compensated.
func (b *builder) addEffect(process string, e journal.Effect, reversing bool) {
	row := Row{Subject: call(e), Process: process, Run: e.Run, Effect: e.ID}
	if e.Thread != "" && process == "" {
		row.Process = record.Within(b.name, e.Thread)
	}
	kind := Changes
	reversible := e.CanReverse()
	switch {
	case e.Rows != nil && e.Status == record.Compensated && !e.Undone && b.bringsBack:
		row.Verb = "apply again"
		if b.applied {
			kind = Left
			row.Verb = ""
			row.Detail = e.Note
		}
	case reversible && reversing && !b.applied:
		row.Verb = "reverse"
		row.Detail = "by " + reverseOf(e)
	case e.Deferred && b.applied:
		kind = Waiting
		row.Detail = "by " + reverseOf(e)
	case e.Status == record.CompensationFailed:
		kind = Failed
		row.Detail = cmp.Or(e.Note, e.Error)
		if len(e.Changed) > 0 {
			b.changedSince = append(b.changedSince, e.ID)
		}
		if e.ReverseLost {
			b.lost = append(b.lost, e.ID)
		}
		if len(e.Changed) > 0 && e.Rows != nil {
			b.together = append(b.together, e.ID)
		}
	case reversible:
		kind = Marked
		row.Detail = "by " + reverseOf(e)
		b.offer(Compensate)
	case e.IsMarked() && e.Outcome != record.Done:
		kind = Lasting
		row.Detail = "it may or may not have happened, so check with the service"
	case e.IsMarked():
		kind = Lasting
		row.Detail = "it has no reverse"
	case e.Reported:
		kind = Unseen
		row.Detail = "failed, by the server's word alone: " + e.Error
	default:
		row.Verb, row.Detail = b.settled(e)
	}
	b.add(kind, row)
	if e.Rows != nil {
		b.addRows(kind, row, e)
	}
}

// settled words an effect that needs nothing more.
func (b *builder) settled(e journal.Effect) (verb, detail string) {
	switch {
	case e.Status == record.Cancelled:
		return "cancel", "it was held, and never leaves"
	case e.Status == record.Held && !e.Due.IsZero():
		return "hold again", "it leaves at " + e.Due.Local().Format("2006-01-02 15:04:05 MST")
	case e.Status == record.Held:
		return "hold again", "for its full time"
	case e.Status == record.Resolved:
		return "resolved", strings.TrimSuffix("by "+e.Actor+": "+e.Note, ": ")
	case e.Status != record.Compensated && e.Rows != nil && e.Rows.Turns > 0 && b.applied:
		return "applied again", ""
	case e.Status != record.Compensated:
		return "stands again", "its run comes back"
	case len(e.Overwrote) > 0:
		return "reversed", checked(e) + ", over a later change: " + overwritten(e.Overwrote)
	}
	return "reversed", checked(e)
}

func checked(e journal.Effect) string {
	if e.Checked != nil && *e.Checked {
		return "checked"
	}
	return "sent, and not checked"
}

func overwritten(fields []journal.Field) string {
	var parts []string
	for _, f := range fields {
		parts = append(parts, strings.TrimPrefix(f.Path, "body.")+" was "+value(f.Found))
	}
	return strings.Join(parts, "; ")
}

func call(e journal.Effect) string {
	if e.Rows != nil {
		return e.Tool + " " + e.Rows.Counts()
	}
	return e.Tool + " " + value(e.Args)
}

func reverseOf(e journal.Effect) string {
	if e.Rows != nil {
		return "putting its rows back"
	}
	if strings.HasSuffix(e.Compensation.Tool, manifest.ReverseEnding) {
		return "its reverse, in the agent's program"
	}
	return e.Compensation.Tool + " " + value(e.Compensation.Args)
}
