package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// Plan prints what an operation would change, or did.
func (p Page) Plan(plan journal.Plan) {
	p.Linef("%s", plan.Summary)
	in := p.Indented()
	if plan.TargetEntryID == "" {
		in.threads(plan)
		return
	}
	in.Linef("target: %s (%s, %s)", ID(plan.TargetEntryID), plan.TargetEntryType, Time(plan.TargetTimestamp))
	section(in, "passed over, since nothing that they changed is saved", plan.Passed, len(plan.Passed), func(r journal.Run) []string {
		return []string{Run(r.Turn), Brief(r.Input)}
	})
	in.state(plan)

	if plan.MessagesRemoved+plan.MessagesRestored > 0 {
		in.Linef("messages: %d removed, %d restored", plan.MessagesRemoved, plan.MessagesRestored)
	}
	in.files(plan)
	section(in, "effects", plan.Effects, plan.Totals.Effects, func(e journal.Effect) []string {
		return []string{ID(e.ID), Run(e.Run), Brief(e.Tool + " " + Value(e.Args)), prospect(e)}
	})
	section(in, "dependents (their tools read what the target wrote)", plan.Dependents, plan.Totals.Dependents, func(d journal.Dependent) []string {
		return []string{Run(d.Run), Brief("read " + strings.Join(d.Reads, ", "))}
	})
	section(in, "not seen (only their changes to files are taken back)", plan.Unseen, plan.Totals.Unseen, func(c journal.UnseenCall) []string {
		return []string{Run(cmp.Or(c.Turn, c.Run)), Brief(c.Tool), Brief(c.Input)}
	})
	in.exposed(plan)
	section(in, "told", plan.Told, plan.Totals.Told, func(t journal.Told) []string {
		return []string{t.Process, Run(t.Run), "event " + t.EventID, t.Action}
	})
	if plan.Totals.Rerun > 0 {
		in.Linef("run again: %s", ranges(plan.Rerun, plan.Totals.Rerun))
	}
	for _, other := range plan.Cascade {
		in.Linef("cascade to %s:", Whole(other.Name))
		in.Indented().Plan(other.Plan)
	}
	in.Warnings(plan.Warnings)
}

// threads prints a plan across threads, with a line for each.
func (p Page) threads(plan journal.Plan) {
	section(p, "threads", plan.Cascade, plan.Totals.Threads, func(c journal.Cascaded) []string {
		totals := c.Plan.Totals
		return []string{
			Whole(c.Name), fmt.Sprintf("messages: %d removed, %d restored", c.Plan.MessagesRemoved, c.Plan.MessagesRestored),
			printable.Count(totals.State, "key"), printable.Count(totals.Files, "file"), printable.Count(totals.Effects, "effect"), printable.Count(totals.Dependents, "dependent"),
		}
	})
	section(p, "effects", plan.Effects, plan.Totals.Effects, func(e journal.Effect) []string {
		return []string{ID(e.ID), Whole(e.Thread), Run(e.Run), Brief(e.Tool + " " + Value(e.Args)), prospect(e)}
	})
	p.Warnings(plan.Warnings)
}

// Compensation prints the effects that would be reversed, and counts those that are left.
func (p Page) Compensation(effects []journal.Effect, total, left int, warnings []string) {
	if total == 0 {
		p.Linef("No effect would be reversed.")
	}
	section(p, "to reverse, in this order", effects, total, func(e journal.Effect) []string {
		return []string{ID(e.ID), Run(e.Run), Brief(e.Tool + " " + Value(e.Args)), "by " + Brief(e.Compensation.Tool+" "+Value(e.Compensation.Args))}
	})
	if left > 0 {
		p.Linef("%s cannot be reversed, and would still stand.", printable.Count(left, "effect"))
	}
	p.Warnings(warnings)
}

// section prints a list that may have been cut, unless it is empty.
func section[T any](p Page, title string, items []T, total int, row func(T) []string) {
	if len(items) == 0 {
		return
	}
	p.Linef("%s:", title)
	rows := make([][]string, len(items))
	for i, item := range items {
		rows[i] = row(item)
	}
	p.Indented().Table(nil, rows)
	p.Indented().more(total - len(items))
}

func (p Page) more(n int) {
	if n > 0 {
		p.Linef("and %d more", n)
	}
}

func (p Page) state(plan journal.Plan) {
	section(p, "state", plan.State, plan.Totals.State, func(c journal.StateChange) []string {
		return []string{Brief(c.Key), Brief(Value(c.Before)) + " -> " + Brief(Value(c.After))}
	})
	section(p, "plugin variables", plan.Variables, plan.Totals.Variables, func(c journal.VariableChange) []string {
		return []string{c.Plugin, Brief(c.Name)}
	})
}

func (p Page) files(plan journal.Plan) {
	section(p, "files", plan.Files, plan.Totals.Files, func(f journal.FileAction) []string {
		return []string{f.Action, printable.Path(f.Path), f.Reason}
	})
	section(p, "git", plan.Git, len(plan.Git), func(g journal.GitAction) []string {
		return []string{g.Action, g.Kind, Brief(g.Name), Brief(g.Text)}
	})
	if plan.Workspace != "" {
		p.Linef("workspace: %s", printable.Path(plan.Workspace))
	}
	for _, f := range plan.Files {
		p.Indented().Diff(f.Diff)
	}
}

func (p Page) exposed(plan journal.Plan) {
	if plan.Totals.Exposed == 0 {
		return
	}
	var runs []int64
	var rows [][]string
	for _, run := range plan.Exposed {
		runs = append(runs, run.Run)
		for _, e := range run.Effects {
			rows = append(rows, []string{ID(e.ID), Run(e.Run), Brief(e.Tool + " " + Value(e.Args)), e.Status})
		}
	}
	p.Linef("exposed (the target was in their prompts): %s", ranges(runs, plan.Totals.Exposed))
	p.Indented().Table(nil, rows)
}

// prospect says what becomes of an effect, and what can still be done about it.
func prospect(e journal.Effect) string {
	switch {
	case e.Status == record.Cancelled && e.Outcome == record.Held:
		return "cancelled; it was held, and never leaves"
	case e.Status == record.Held && e.Outcome == record.Cancelled:
		return "held again, for its full time"
	case e.Status != record.NeedsCompensation:
		return e.Status
	case e.Outcome != record.Done:
		return "marked; it may not have happened, so check and resolve it"
	case e.Compensation == nil:
		return "marked; cannot be compensated"
	}
	return "marked; " + e.Compensation.Tool + " can compensate it"
}

// ranges writes runs as targets, with neighbours joined.
func ranges(runs []int64, total int) string {
	var parts []string
	for i := 0; i < len(runs); i++ {
		first := i
		for i+1 < len(runs) && runs[i+1] == runs[i]+1 {
			i++
		}
		part := Run(runs[first])
		if i > first {
			part += fmt.Sprintf("..%d", runs[i])
		}
		parts = append(parts, part)
	}
	if total > len(runs) {
		parts = append(parts, fmt.Sprintf("and %d more", total-len(runs)))
	}
	return strings.Join(parts, ", ")
}
