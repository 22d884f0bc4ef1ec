package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// OfResult reviews an operation that has been applied to a process.
func OfResult(name string, result journal.Result, now time.Time) Review {
	b := newBuilder(name, now)
	b.applied = true
	b.addPlan(result.Plan)
	for _, e := range result.Stands {
		b.addEffect(e.Process, e.Effect, false)
	}
	b.countUnlisted(result)
	for _, thread := range result.Failed {
		process := record.Within(record.AgentOf(name), thread.Thread)
		b.add(Unchanged, Row{Subject: process, Detail: thread.Message, Process: process})
	}
	b.more[Unchanged] += result.FailedTotal - len(result.Failed)
	for _, why := range result.Unrestored {
		b.add(Left, Row{Subject: "some files", Detail: why})
		b.Warnings = slices.DeleteFunc(b.Warnings, func(warning string) bool { return strings.Contains(warning, why) })
	}
	if result.Pruned > 0 {
		b.add(Left, Row{Subject: printable.Count(result.Pruned, "effect") + " of pruned runs", Detail: "each can still be compensated by its id"})
	}
	if result.Newer > 0 {
		b.add(Left, Row{Subject: printable.Count(result.Newer, "newer run"), Detail: "began after this was asked for, and would be picked too"})
	}

	across := result.Plan.Totals.Threads > 0 || result.FailedTotal > 0
	b.addSteps(result.RewindEntryID)
	if result.FailedTotal+result.Newer > 0 {
		b.Steps = append(b.Steps, Step{Action: Repeat, Text: "Ask again for what is left", Process: name, AllThreads: true})
	}
	if result.TakenBack {
		b.Warnings = append(b.Warnings, "This operation has been taken back since.")
	} else if !across || result.Plan.Totals.Threads > 0 {
		b.Steps = append(b.Steps, Step{Action: TakeBack, Text: "To take this back", Process: name, ID: result.RewindEntryID, AllThreads: across})
	}
	whole := "All of it is taken back."
	if len(result.Plan.Undone) == 0 && result.Plan.Totals.Threads == 0 || result.Plan.TargetEntryType == record.TypeRewind.String() {
		whole = "Done."
	} else if len(b.rows[Unseen]) > 0 {
		whole = "All that was recorded is taken back."
	}
	r := b.judge(whole)
	if result.FailedTotal > 0 && result.Plan.Totals.Threads == 0 {
		r.Outcome = Refused
		r.Verdict = "Refused: no thread could be changed."
	}
	return r
}

// countUnlisted adds the effects that a result's lists had no room for.
func (b *builder) countUnlisted(result journal.Result) {
	// Those that need a person are the last to be cut.
	kind := Lasting
	if slices.ContainsFunc(result.Stands, func(e journal.StandingEffect) bool { return !e.NeedsPerson() }) {
		kind = Marked
	}
	b.more[kind] += result.StandsTotal - len(result.Stands)
	if plan := result.Plan; plan.Totals.Effects > len(plan.Effects) {
		settled := slices.DeleteFunc(slices.Clone(plan.Effects), journal.Effect.IsMarked)
		b.more[Changes] += max(plan.Totals.Effects-result.StandsTotal-len(settled), 0)
	}
}

// judge ends the review of a result. Whole is its verdict if nothing stands.
func (b *builder) judge(whole string) Review {
	r := b.finish()
	r.Outcome = Complete
	r.Verdict = whole
	if n := r.Standing(); n == 1 {
		r.Outcome = Partial
		r.Verdict = "Applied, but 1 thing still stands."
	} else if n > 1 {
		r.Outcome = Partial
		r.Verdict = fmt.Sprintf("Applied, but %d things still stand.", n)
	}
	return r
}

// addSteps says what to do about the effects that stand: about the first of each kind, and about
// all that an operation has marked.
func (b *builder) addSteps(operationID string) {
	step := func(action Action, text string, row Row) {
		b.Steps = append(b.Steps, Step{Action: action, Text: text, Process: cmp.Or(row.Process, b.name), ID: row.Effect})
	}
	reversible := b.rows[Marked]
	for _, row := range b.rows[Failed][:min(1, len(b.rows[Failed]))] {
		switch {
		case slices.Contains(b.changedSince, row.Effect):
			if slices.Contains(b.together, row.Effect) {
				row.Effect = cmp.Or(operationID, row.Effect)
			}
			step(Force, "To reverse it over the later change", row)
		case len(b.rows[Failed]) == 1 && slices.Contains(b.lost, row.Effect):
		case len(b.rows[Failed]) == 1:
			step(Reverse, "To try it again", row)
		default:
			reversible = slices.Concat(b.rows[Failed], reversible)
		}
	}
	var processes []string
	for _, row := range reversible {
		// An agent includes its threads, so only a cascade's other agents need a step of their own.
		process := cmp.Or(row.Process, b.name)
		if record.AgentOf(process) == record.AgentOf(b.name) {
			process = b.name
		}
		if !slices.Contains(processes, process) {
			processes = append(processes, process)
			step(Reverse, "To reverse what can be", Row{Process: process, Effect: operationID})
		}
	}
	if failed := b.rows[Failed]; len(failed) > 0 {
		text := "Or settle it yourself, and then"
		if len(b.Steps) == 0 {
			text = "Settle it yourself, and then"
		}
		step(Resolve, text, failed[0])
	}
	if i := slices.IndexFunc(b.rows[Lasting], func(row Row) bool { return row.Effect != "" }); i >= 0 {
		step(Resolve, "Once you have settled what cannot be taken back", b.rows[Lasting][i])
	}
}

// OfCompensationPlan reviews the effects that would be reversed, in that order. Total counts them
// all, and left those that cannot be.
func OfCompensationPlan(name string, effects []journal.Effect, total, left int, warnings []string) Review {
	b := newBuilder(name, time.Time{})
	b.Outcome = Planned
	b.Title = "Reverse " + printable.Count(total, "effect") + ", in this order"
	if total == 0 {
		b.Title = "No effect would be reversed."
	}
	for _, e := range effects {
		// One whose run is live is about to be reversed all the same.
		e.Status = record.NeedsCompensation
		b.addEffect("", e, true)
	}
	b.more[Changes] = total - len(effects)
	b.more[Lasting] = left
	b.Warnings = warnings
	return b.finish()
}

// OfCompensation reviews the effects that a request has tried to reverse. Left counts all the chosen
// ones that still stand, tried or not.
func OfCompensation(name string, effects []journal.Effect, left int) Review {
	b := newBuilder(name, time.Time{})
	b.applied = true
	b.Title = "Reverse " + printable.Count(len(effects), "effect")
	for _, e := range effects {
		b.addEffect("", e, false)
		if e.Status != record.Compensated {
			left--
		}
	}
	if left > 0 {
		b.add(Left, Row{Subject: printable.Count(left, "other effect"), Detail: "older than one that failed, or with no reverse"})
	}
	b.addSteps("")
	if len(effects) == 0 && left == 0 {
		return b.judge("No marked effect can be compensated.")
	}
	return b.judge("All of it is reversed.")
}
