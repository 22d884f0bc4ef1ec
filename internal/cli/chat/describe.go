package chat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// quoted is where a prompt or a value is cut when it is only referred to.
	quoted = 60
	// listed is how many things of one kind are named.
	listed = 10
)

func marked(e journal.Effect) bool { return e.Status == record.NeedsCompensation }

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

// describe lists what a plan changes, one change to a row.
func describe(p journal.Plan) string {
	var rows []string
	if p.MessagesRemoved > 0 {
		rows = append(rows, "conversation: "+printable.Count(p.MessagesRemoved, "message")+" out")
	}
	if p.MessagesRestored > 0 {
		rows = append(rows, "conversation: "+printable.Count(p.MessagesRestored, "message")+" back")
	}
	if p.Mode == rewind.Summarize {
		rows = append(rows, "conversation: a note is added, and nothing is undone")
	}
	return cmp.Or(strings.Join(append(rows, changes(p)...), "\n"), "nothing changes")
}

// changes lists what a plan changes besides messages.
func changes(p journal.Plan) []string {
	value := func(v json.RawMessage) string { return cmp.Or(printable.Line(string(v), quoted), "(absent)") }
	rows := some(p.State, p.Totals.State, func(c journal.StateChange) string {
		return fmt.Sprintf("state %s: %s → %s", c.Key, value(c.Before), value(c.After))
	})
	if p.Totals.Variables > 0 {
		rows = append(rows, "state: "+printable.Count(p.Totals.Variables, "plugin variable"))
	}
	rows = append(rows, some(p.Files, p.Totals.Files, func(f journal.FileAction) string {
		return strings.TrimSuffix(fmt.Sprintf("file %s: %s, %s", f.Path, f.Action, f.Reason), ", ")
	})...)
	rows = append(rows, some(p.Effects, p.Totals.Effects, func(e journal.Effect) string {
		status := strings.ReplaceAll(e.Status, "_", " ")
		if marked(e) && e.Compensation == nil {
			status += ", and no tool reverses it"
		}
		return fmt.Sprintf("effect %.8s %s (%s): %s", e.ID, e.Tool, printable.Line(e.Description, quoted), status)
	})...)
	rows = append(rows, some(p.Dependents, p.Totals.Dependents, func(d journal.Dependent) string {
		return fmt.Sprintf("run %d stays, though it read %s", d.Run, printable.Line(strings.Join(d.Reads, ", "), quoted))
	})...)
	for _, text := range p.Warnings {
		rows = append(rows, printable.Line(text, 0))
	}
	return rows
}

// report says what an operation did.
func report(done applied) []line {
	var rows []string
	quote := func(m journal.Message) string { return "“" + printable.Line(m.Content, quoted) + "”" }
	for _, turns := range []struct {
		verb    string
		prompts []journal.Message
	}{{"Took back", done.gone}, {"Brought back", done.back}} {
		if n := len(turns.prompts); n > 0 {
			rows = append(rows, fmt.Sprintf("%s %s: %s", turns.verb, printable.Count(n, "turn"), strings.Join(some(turns.prompts, n, quote), ", ")))
		}
	}
	if len(rows) == 0 {
		rows = append(rows, fmt.Sprintf("Applied %s (%s): %s.", done.Plan.Operation, done.Mode, counts(done.Plan)))
	}
	return []line{say(note, "%s", strings.Join(append(rows, changes(done.Plan)...), "\n"))}
}
