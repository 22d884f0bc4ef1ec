package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// shownPerList bounds the plan that an operation's workflow holds, to far below Temporal's limit on a payload.
const shownPerList = 50

// AddCounts adds a plan's figures to what its workflow is told.
func AddCounts(to *wire.Applied, plan journal.Plan) {
	to.Summary = plan.Summary
	to.Keys = plan.Totals.State
	to.Removed = plan.MessagesRemoved
	to.Files = plan.Totals.Files
	to.Marked = plan.Totals.Effects
	to.PlanID = plan.PlanID
}

// verdicts holds the word that starts an operation's line in the timeline, and what starts its page.
var verdicts = map[review.Outcome]struct{ word, head string }{
	review.Planned:  {"previewed", "Preview, and nothing was changed"},
	review.Complete: {"applied", "Applied"},
	review.Partial:  {"partly applied", "Not all is taken back"},
	review.Refused:  {"would be refused", "Preview of what would be refused"},
}

// Review formats a plan or a result for the workflow of an operation on a process.
func Review(p *record.Process, r review.Review) *wire.Review {
	r = forHistory(p, r)
	verdict := verdicts[r.Outcome]
	parts := []string{fmt.Sprintf("**%s:** %s", verdict.head, quote(r.Title)), quote(strings.TrimSpace(r.Verdict + " " + r.Hint))}
	for _, grave := range []bool{true, false} {
		for _, section := range r.Sections {
			if section.Grave() == grave {
				parts = append(parts, formatSection(section))
			}
		}
	}
	for _, warning := range r.Warnings[:min(len(r.Warnings), shownPerList)] {
		parts = append(parts, "**Warning:** "+quote(warning))
	}
	for _, step := range r.Steps {
		parts = append(parts, fmt.Sprintf("**%s:** %s", step.Text, control(step)))
	}
	for _, choice := range r.Choices {
		parts = append(parts, choices[choice])
	}
	if r.Outcome == review.Partial {
		parts = append(parts, "That is how it ended. The operation's page in the console shows how it stands now.")
	}
	return &wire.Review{
		Outcome: string(r.Outcome),
		Line:    verdict.word + " " + printable.Code(r.Title, summaryLength),
		Page:    strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n"),
	}
}

func quote(text string) string { return printable.Code(text, messageLength) }

func formatSection(section review.Section) string {
	rows := section.Rows[:min(len(section.Rows), shownPerList)]
	heading := cmp.Or(section.Heading, map[review.Kind]string{review.Turns: "Runs", review.Changes: "Changes"}[section.Kind])
	text := fmt.Sprintf("**%s** (%d)\n", heading, section.Count())
	if len(rows) < section.Count() {
		text = fmt.Sprintf("**%s** (%d of %d)\n", heading, len(rows), section.Count())
	}
	for _, row := range rows {
		text += "\n-"
		for _, cell := range []string{row.Verb, quote(row.Process), quote(shortID(row.Effect)), quote(row.Subject), quote(row.Detail)} {
			if cell != "" {
				text += " " + cell
			}
		}
	}
	return text
}

func shortID(id string) string { return fmt.Sprintf("%.8s", strings.TrimPrefix(id, "rewind-")) }

// choices words those of a plan with the fields that make them.
var choices = map[review.Choice]string{
	review.Compensate:     "To reverse those effects too, add `\"compensate\":true`.",
	review.Keep:           "To leave what has changed since as it is, add `\"conflicts\":\"keep\"`.",
	review.Overwrite:      "To overwrite it, add `\"conflicts\":\"overwrite\"`.",
	review.WithDependents: "To take out the runs that read it too, add `\"with_dependents\":true`.",
	review.Cascade:        "To take back those messages too, add `\"cascade\":true`.",
}

// control words a step as a signal, where there is one.
func control(step review.Step) string {
	signal := wire.Compensate
	fields := wire.ForThread(step.Process)
	if step.ID != "" {
		fields += fmt.Sprintf(`"effects":[%q],`, step.ID)
	}
	switch step.Action {
	case review.Repeat:
		return "send the same signal again."
	case review.Resolve:
		return "run " + quote(fmt.Sprintf("unstitch resolve %s %s", step.Process, shortID(step.ID)))
	case review.Force:
		fields += `"conflicts":"overwrite",`
	case review.TakeBack:
		signal = wire.Revert
		fields = wire.ForThread(step.Process) + fmt.Sprintf(`"target_entry_id":%q,`, step.ID)
	case review.Reverse:
	}
	if step.AllThreads {
		fields += `"threads":"all",`
	}
	return fmt.Sprintf("send %s the signal `%s` with %s", record.AgentOf(step.Process), signal, quote("{"+fields+`"actor":"me"}`))
}

// forHistory takes out of a review what the history of a process's workflow must not hold: any
// thread's key, and what other threads said, which would outlive their erasure.
func forHistory(p *record.Process, r review.Review) review.Review {
	ownKey := strings.NewReplacer(p.Title(), p.Name)
	r.Verdict = ownKey.Replace(r.Verdict)
	r.Hint = ownKey.Replace(r.Hint)
	var warnings []string
	for _, warning := range r.Warnings {
		if warning = ownKey.Replace(warning); !strings.Contains(warning, record.AgentOf(p.Name)+"/") {
			warnings = append(warnings, warning)
		}
	}
	r.Steps = slices.Clone(r.Steps)
	for i := range r.Steps {
		r.Steps[i].Process = record.StoredName(r.Steps[i].Process)
	}
	r.Sections = slices.Clone(r.Sections)
	withheld := len(warnings) < len(r.Warnings)
	for i, section := range r.Sections {
		r.Sections[i].Rows = nil
		if section.Kind == review.Rows {
			// A database's values stay out too.
			r.Sections[i].More = section.Count()
			continue
		}
		for _, row := range section.Rows {
			row.Process = record.StoredName(row.Process)
			if row.Process == p.Name {
				row.Process = ""
			}
			if record.IsThread(row.Process) {
				row = outline(row)
				withheld = true
			}
			r.Sections[i].Rows = append(r.Sections[i].Rows, row)
		}
	}
	r.Warnings = warnings
	if withheld {
		r.Warnings = append(r.Warnings, "What threads said stays out of this history. The console and the command line show it, with each cause.")
	}
	return r
}

// outline keeps of a row only what the manifest or the host has written.
func outline(row review.Row) review.Row {
	short := review.Row{Verb: row.Verb, Process: row.Process, Effect: row.Effect}
	if row.Effect != "" {
		short.Subject, _, _ = strings.Cut(row.Subject, " ")
	}
	return short
}

// Reversal returns the label of the activity that reverses an effect.
func Reversal(e *record.Effect) string {
	return fmt.Sprintf("reverse run %d: %s", e.Run, printable.Code(e.Compensation.Tool+" "+string(e.Compensation.Args), summaryLength))
}
