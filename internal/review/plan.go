package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// OfPlan reviews the plan of an operation on a process.
func OfPlan(name string, plan journal.Plan, now time.Time) Review {
	b := newBuilder(name, now)
	b.addPlan(plan)
	b.Outcome = Planned
	if refusal := plan.Refusal; refusal != nil {
		b.refuse(refusal)
	}
	return b.finish()
}

func (b *builder) refuse(why *fault.Error) {
	b.Outcome = Refused
	b.Verdict = "Refused: " + why.Message + "."
	b.Hint = why.Hint
	b.Warnings = slices.DeleteFunc(b.Warnings, func(warning string) bool { return strings.Contains(warning, why.Message) })
}

func (b *builder) addPlan(plan journal.Plan) {
	b.Title = title(b.name, plan, b.now)
	b.bringsBack = len(plan.Restored) > 0 || slices.ContainsFunc(plan.Cascade, func(c journal.Cascaded) bool { return len(c.Plan.Restored) > 0 })
	b.addTurns(plan)
	for _, run := range plan.Passed {
		b.add(Passed, b.runRow("", run))
	}
	b.addEffects(plan)
	if plan.Totals.Threads > 0 {
		b.addThreads(plan)
	} else {
		b.addPart("", plan)
		for _, other := range plan.Cascade {
			b.addPart(other.Name, other.Plan)
			b.addEffectsOf(other.Name, other.Plan)
			b.addWarnings(other.Name+": ", other.Plan)
		}
	}
	b.addWarnings("", plan)
}

// addWarnings leaves out those that a section says better.
func (b *builder) addWarnings(prefix string, plan journal.Plan) {
	for _, warning := range plan.Warnings {
		if !slices.Contains(plan.Restated, warning) {
			b.Warnings = append(b.Warnings, prefix+warning)
		}
	}
}

// addTurns lists the turns that the title does not name.
func (b *builder) addTurns(plan journal.Plan) {
	if len(plan.Undone)+len(plan.Restored) < 2 {
		return
	}
	for _, run := range plan.Undone {
		b.add(Turns, b.runRow("undo", run))
	}
	for _, run := range plan.Restored {
		b.add(Turns, b.runRow("bring back", run))
	}
}

func (b *builder) runRow(verb string, run journal.Run) Row {
	return Row{Verb: verb, Subject: runName(run), Detail: prompted(run, b.now), Run: number(run)}
}

// addPart adds what changes in one process, but for its effects.
func (b *builder) addPart(process string, plan journal.Plan) {
	b.addFiles(process, plan)
	b.addState(process, plan)
	b.addMessages(process, plan)
	b.addReach(process, plan)
	for _, call := range plan.Unseen {
		row := Row{Subject: call.Input, Detail: call.Leaves, Process: process, Run: cmp.Or(call.Turn, call.Run)}
		if strings.HasPrefix(call.Input, "{") {
			row.Subject = call.Tool + " " + call.Input
		}
		if call.Leaves != "" {
			b.add(Lasting, row)
		} else if !call.Contained {
			b.add(Unseen, row)
		}
	}
	b.more[Unseen] += plan.Totals.Unseen - len(plan.Unseen)
}

func (b *builder) addState(process string, plan journal.Plan) {
	for _, c := range plan.State {
		row := Row{Verb: "state", Subject: c.Key, Detail: value(c.Before) + " -> " + value(c.After), Process: process}
		row.Values = &Values{Now: c.Before, Afterwards: c.After}
		b.add(Changes, row)
	}
	for _, c := range plan.Variables {
		b.add(Changes, Row{Verb: "variable", Subject: c.Name, Detail: "of the plugin " + c.Plugin, Process: process})
	}
	b.more[Changes] += plan.Totals.State - len(plan.State) + plan.Totals.Variables - len(plan.Variables)
}

func (b *builder) addMessages(process string, plan journal.Plan) {
	if plan.Mode == "summarize" && plan.Operation != wire.Redo {
		b.add(Changes, Row{Verb: "add", Subject: "a summary", Detail: "nothing is undone", Process: process})
	}
	// An attached program keeps its own conversation.
	if len(plan.Sessions) > 0 {
		return
	}
	if plan.MessagesRemoved > 0 {
		b.add(Changes, Row{Verb: "forget", Subject: printable.Count(plan.MessagesRemoved, "message"), Process: process})
	}
	if plan.MessagesRestored > 0 {
		b.add(Changes, Row{Verb: "recall", Subject: printable.Count(plan.MessagesRestored, "message"), Process: process})
	}
	if plan.Totals.Rerun > 0 {
		b.add(Changes, Row{Verb: "run again", Subject: ranges(plan.Rerun, plan.Totals.Rerun), Process: process})
	}
}

// addReach adds where the undone runs have spread to: other agents, and later runs.
func (b *builder) addReach(process string, plan journal.Plan) {
	for _, told := range plan.Told {
		row := Row{Verb: told.Action, Subject: "the message to " + told.Process, Process: process}
		if told.Action != "keep" {
			b.add(Changes, row)
			continue
		}
		b.add(Left, Row{Subject: row.Subject, Detail: "a cascade takes it back", Process: process})
		b.offer(Cascade)
	}
	b.more[Left] += plan.Totals.Told - len(plan.Told)
	for _, d := range plan.Dependents {
		b.add(Later, Row{Subject: fmt.Sprint("run ", d.Run), Detail: "read " + strings.Join(d.Reads, ", "), Process: process, Run: d.Run})
		b.offer(WithDependents)
	}
	b.more[Later] += plan.Totals.Dependents - len(plan.Dependents)
	if len(plan.Sessions) > 0 || plan.Totals.Exposed == 0 {
		return
	}
	var exposed []int64
	for _, run := range plan.Exposed {
		exposed = append(exposed, run.Run)
	}
	b.add(Later, Row{Subject: ranges(exposed, plan.Totals.Exposed), Detail: "had it in the prompt", Process: process})
	for _, run := range plan.Exposed {
		for _, e := range run.Effects {
			b.add(Later, Row{Subject: fmt.Sprint("run ", run.Run), Detail: "then called " + call(e), Process: process, Run: run.Run, Effect: e.ID})
		}
	}
}

// addThreads adds a row for each thread of an operation across threads, and what stands in it.
func (b *builder) addThreads(plan journal.Plan) {
	for _, thread := range plan.Cascade {
		own := newBuilder(b.name, b.now)
		own.applied = b.applied
		own.addPart(thread.Name, thread.Plan)
		for _, kind := range []Kind{Conflicts, Left, Lasting} {
			b.rows[kind] = append(b.rows[kind], own.rows[kind]...)
		}
		b.add(Threads, Row{Subject: thread.Name, Detail: inShort(thread.Plan, b.now), Process: thread.Name})
		if len(own.rows[Conflicts]) > 0 {
			b.offer(Keep)
			b.offer(Overwrite)
		}
	}
	b.more[Threads] = plan.Totals.Threads - len(plan.Cascade)
}

// inShort sums up one thread's plan.
func inShort(plan journal.Plan, now time.Time) string {
	var parts []string
	count := func(n int, noun string) {
		if n > 0 {
			parts = append(parts, printable.Count(n, noun))
		}
	}
	runs := slices.Concat(plan.Undone, plan.Restored)
	count(len(runs), "run")
	if plan.Totals.State == 1 && len(plan.State) == 1 {
		c := plan.State[0]
		parts = append(parts, c.Key+" "+value(c.Before)+" -> "+value(c.After))
	} else {
		count(plan.Totals.State, "key")
	}
	count(plan.Totals.Files, "file")
	count(plan.Totals.Effects, "effect")
	count(plan.Totals.Dependents, "dependent")
	if len(runs) == 0 {
		return strings.Join(parts, ", ")
	}
	return strings.Join(parts, ", ") + ": " + prompted(runs[0], now)
}
