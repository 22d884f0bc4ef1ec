// Package render owns how the journal's things read in a terminal. All that it prints
// is made printable first, since much of it was written by a model or a stranger.
package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/unstitch-dev/unstitch/internal/printable"
)

// The widths at which a value in a table, and one on a line of its own, are cut.
const (
	narrow = 48
	wide   = 160
)

// Page is text on its way to a person. It keeps the first error of its writer.
type Page struct {
	w      io.Writer
	indent string
	colour bool
	err    *error
}

// New returns a page that writes to w.
func New(w io.Writer) Page { return Page{w: w, err: new(error)} }

// Err returns the first failure to write.
func (p Page) Err() error { return *p.err }

// Indented returns the page with a wider margin.
func (p Page) Indented() Page {
	p.indent += "  "
	return p
}

// Linef prints text, and ends its last line.
func (p Page) Linef(format string, args ...any) {
	var out strings.Builder
	for line := range strings.SplitSeq(printable.Text(fmt.Sprintf(format, args...)), "\n") {
		if line != "" {
			out.WriteString(p.indent + line)
		}
		out.WriteByte('\n')
	}
	if *p.err == nil {
		_, *p.err = io.WriteString(p.w, out.String())
	}
}

// Table prints rows in columns, and leaves out a column with nothing under its
// heading. The heading may be nil.
func (p Page) Table(heading []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i := range row {
			row[i] = Whole(row[i])
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
	}
	for i, title := range heading {
		if widths[i] > 0 {
			widths[i] = max(widths[i], len(title))
		}
	}
	if heading != nil {
		rows = append([][]string{heading}, rows...)
	}
	for _, row := range rows {
		var line strings.Builder
		for i, cell := range row {
			if widths[i] > 0 {
				line.WriteString(cell + strings.Repeat(" ", widths[i]+2-utf8.RuneCountInString(cell)))
			}
		}
		p.Linef("%s", strings.TrimRight(line.String(), " "))
	}
}

// Warnings prints each warning on a line.
func (p Page) Warnings(warnings []string) {
	for _, warning := range warnings {
		p.Linef("warning: %s", Whole(warning))
	}
}

// Whole returns text on one line, uncut.
func Whole(text string) string { return printable.Line(text, 0) }

// Brief returns text on one line, cut if it is long.
func Brief(text string) string { return printable.Line(text, wide) }

// Value returns JSON in its compact form, with its numbers as they were written.
func Value(value json.RawMessage) string {
	var out bytes.Buffer
	if value == nil {
		return "(absent)"
	} else if json.Compact(&out, value) != nil {
		return string(value)
	}
	return out.String()
}

// ID returns as much of an id as is handy to type.
func ID(id string) string {
	const digits = 8
	if rest, ok := strings.CutPrefix(id, "rewind-"); ok {
		return "rewind-" + ID(rest)
	}
	return id[:min(digits, len(id))]
}

// Time returns a time in the form that a target takes.
func Time(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Outage says what a run waits for, and for how long.
func Outage(name, cause string, givesUp time.Time) string {
	return fmt.Sprintf("%s waits for its model's provider, and keeps trying until %s: %s", name, Time(givesUp), Brief(cause))
}

// Saving says how far a long scan has got.
func Saving(files int) string {
	return fmt.Sprintf("Saving the workspace, so that commands can be undone: %d files so far.", files)
}

// Run returns a run as a target, or nothing for none.
func Run(number int64) string {
	if number == 0 {
		return ""
	}
	return fmt.Sprintf("run:%d", number)
}

// ShellWord returns text as one word of a command that the user may copy into a shell.
func ShellWord(text string) string {
	if text != "" && !strings.ContainsAny(text, " \t\n\\{}'\"$&;|<>()*?[]`#!") {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// WorkflowURL returns a workflow's page in Temporal's web UI, if there is a UI.
func WorkflowURL(uiURL, namespace, workflowID string) string {
	if uiURL == "" {
		return ""
	}
	return uiURL + "/namespaces/" + url.PathEscape(namespace) + "/workflows/" + url.PathEscape(workflowID)
}
