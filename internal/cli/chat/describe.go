package chat

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// quoted is where a prompt or a value is cut when it is only referred to.
	quoted = 60
	// listed is how many things of one kind are named.
	listed = 10
)

// some gives a row each to the first few of a total.
func some[T any](items []T, total int, row func(T) string) []string {
	var rows []string
	for _, item := range items[:min(len(items), listed)] {
		rows = append(rows, printable.Line(row(item), 0))
	}
	if total > len(rows) {
		rows = append(rows, fmt.Sprintf("and %d more", total-len(rows)))
	}
	return rows
}

// counts sums up a plan in a few words.
func counts(p journal.Plan) string {
	var parts []string
	for _, part := range []struct {
		n     int
		thing string
	}{
		{int(p.MessagesRemoved + p.MessagesRestored), "message"},
		{p.Totals.State + p.Totals.Variables, "key"},
		{p.Totals.Files, "file"},
		{p.Totals.Effects, "effect"},
	} {
		if part.n > 0 {
			parts = append(parts, printable.Count(part.n, part.thing))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "undoes nothing")
}

// describe says what a proposal would do.
func describe(p proposal) string { return format(p.review()) }

// format writes a review with one thing to a row.
func format(r review.Review) string {
	rows := []string{printable.Line(r.Title, 0)}
	for _, section := range r.Sections {
		indent := ""
		if section.Heading != "" {
			rows = append(rows, section.Heading+":")
			indent = "  "
		}
		for _, row := range some(section.Rows, section.Count(), formatRow) {
			rows = append(rows, indent+row)
		}
	}
	for _, text := range slices.Concat(r.Warnings, []string{r.Verdict}) {
		if text != "" {
			rows = append(rows, printable.Line(text, 0))
		}
	}
	return strings.Join(rows, "\n")
}

func formatRow(row review.Row) string {
	text := strings.Join(strings.Fields(row.Verb+" "+row.Process+" "+render.ID(row.Effect)+" "+row.Subject), " ")
	return strings.TrimSuffix(text+": "+row.Detail, ": ")
}

// report says what an operation did, and what to do about all that still stands.
func report(name string, done applied) []line {
	r := review.OfResult(name, done.Result, time.Now())
	if r.Outcome == review.Complete {
		return []line{say(note, "%s", format(r))}
	}
	text := format(r)
	for _, step := range r.Steps {
		if step.Action != review.TakeBack {
			text += fmt.Sprintf("\n%s: %s", step.Text, render.Command(step))
		}
	}
	return []line{say(warning, "%s", text)}
}
