package activities

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// How much of the journal a workflow gets to hold.
const (
	summaryLength = 130
	previewLength = 160
	cellLength    = 60
	shownRuns     = 5
	shownKeys     = 8
	shownEffects  = 5
)

func (a activities) status(tx *journal.Tx, details bool) wire.Status {
	p := tx.P
	s := wire.Status{
		Name: p.Name, WorkflowID: a.WorkflowID(p.Name), State: p.State, Runs: p.Runs, Rewinds: p.Rewinds, Queued: p.Queued,
		Ready: p.Ready(), UUID: p.UUID, Version: p.Version,
	}
	if p.Hold != nil {
		s.Hold = p.Hold.ID
	}
	if p.Open != nil {
		s.OpenRun = p.Open.Number
		if waiting := p.Open.Approval; waiting != nil && waiting.Decision == "" {
			s.Approval = waiting.ID.String()
		}
	}
	if details {
		s.Details = a.Secrets.Redact(describe(tx, s))
	}
	return s
}

// describe writes the process's page in the Temporal web UI.
func describe(tx *journal.Tx, s wire.Status) string {
	head := fmt.Sprintf("**%s** is **%s**. Runs: %d. Rewinds: %d. Queued: %d.", s.Name, s.State, s.Runs, s.Rewinds, s.Queued)
	if s.State != record.Running {
		head += " Reason: " + code(tx.P.Reason, previewLength)
	}
	sections := []string{head}
	if s.Approval != "" {
		e, _ := tx.Find(tx.P.Open.Approval.ID)
		call := journal.Data[record.ToolCall](tx, e)
		sections = append(sections, fmt.Sprintf("**Waiting for approval:** %s %s. Send the signal `approve` or `deny` with `{\"id\":%q}`",
			code(call.Tool, cellLength), code(string(call.Args), 1000), s.Approval))
	}
	runs, target := describeRuns(tx)
	sections = append(sections, describeState(tx), runs, describeEffects(tx))
	if target != "" {
		sections = append(sections, fmt.Sprintf(
			"**To rewind,** send the signal `rewind` with `{\"target_entry_id\":%q,\"mode\":\"both\",\"actor\":\"me\"}`", target))
	}
	return strings.Join(slices.DeleteFunc(sections, func(section string) bool { return section == "" }), "\n\n")
}

func describeState(tx *journal.Tx) string {
	pointers, more := tx.Recent(tx.P.Head+1, shownKeys)
	var pairs []string
	for _, p := range pointers {
		pairs = append(pairs, code(p.Key.Name+" = "+string(tx.Value(p)), cellLength))
	}
	if slices.Sort(pairs); more {
		pairs = append(pairs, "and more")
	}
	if len(pairs) == 0 {
		return ""
	}
	return "**State:** " + strings.Join(pairs, ", ")
}

// describeRuns also returns the target of the newest run that is live.
func describeRuns(tx *journal.Tx) (table, target string) {
	for _, r := range slices.Backward(tx.Runs(tx.P.Runs-shownRuns+1, tx.P.Runs)) {
		if r.FirstSeq < tx.P.Horizon {
			break
		}
		run, name := tx.Describe(r), fmt.Sprintf("run:%d", r.Number)
		if len(run.Undone) > 0 {
			run.Status = "undone"
		} else if target == "" {
			target = name
		}
		table += fmt.Sprintf("\n| `%s` | %s | %s | %s |", name, run.Status, code(run.Input, cellLength), code(run.Response+run.Error, cellLength))
	}
	if table == "" {
		return "", ""
	}
	return "| Target | Status | Event | Reply |\n|---|---|---|---|" + table, target
}

func describeEffects(tx *journal.Tx) string {
	var lines string
	for _, e := range tx.OpenEffects(shownEffects) {
		shown := journal.Show(e, tx.Dead()[record.Effects])
		lines += fmt.Sprintf("\n- `%.8s` %s, run %d: %s", shown.ID, shown.Status, shown.Run, code(shown.Tool+" "+shown.Description, cellLength))
	}
	if lines == "" {
		return ""
	}
	return "**Open effects**" + lines
}

// code quotes text that an outsider may have written, so that the web UI, which reads
// summaries and details as Markdown, shows it as text.
func code(text string, length int) string {
	if text = strings.NewReplacer("`", "'", "|", "¦").Replace(short(text, length)); text == "" {
		return ""
	}
	return "`" + text + "`"
}

// short returns text on one line of about length bytes.
func short(text string, length int) string {
	if len(text) > length {
		text = strings.ToValidUTF8(text[:length], "") + "…"
	}
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }), " ")
}
