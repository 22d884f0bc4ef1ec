package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// The escape sequences of a diff's colours.
const (
	bold   = "\x1b[1m"
	red    = "\x1b[31m"
	green  = "\x1b[32m"
	yellow = "\x1b[33m"
	cyan   = "\x1b[36m"
	reset  = "\x1b[m"
)

// marks holds the colour of a hunk's line, by its first character.
var marks = map[byte]string{'+': green, '-': red, '@': cyan}

// Coloured returns the page with its diffs and verdicts in colour.
func (p Page) Coloured() Page {
	p.colour = true
	return p
}

// Diff prints a unified diff. What a terminal would not show is marked rather than dropped,
// since it may be the very change.
func (p Page) Diff(diff string) {
	var out strings.Builder
	inHunks := false
	for line := range strings.Lines(printable.Visible(diff)) {
		line = strings.TrimSuffix(line, "\n")
		inHunks = inHunks && !strings.HasPrefix(line, "diff ") || strings.HasPrefix(line, "@@")
		if p.colour && line != "" {
			style := bold
			if inHunks {
				style = marks[line[0]]
			}
			line = strings.TrimSuffix(line, "\r")
			if style != "" {
				line = style + line + reset
			}
		}
		out.WriteString(p.indent + line + "\n")
	}
	if *p.err == nil {
		_, *p.err = io.WriteString(p.w, out.String())
	}
}

// Gaps returns a line for each thing that a run's diffs leave unsaid.
func Gaps(run service.RunDetail) []string {
	var lines, undone []string
	for _, change := range run.Changes {
		if change.Omitted != "" {
			lines = append(lines, fmt.Sprintf("Not shown: %s, because %s.", printable.Path(change.Path), Whole(change.Omitted)))
		}
		if change.Undone {
			undone = append(undone, printable.Path(change.Path))
		}
	}
	if more := run.TotalChanges - len(run.Changes); more > 0 {
		lines = append(lines, fmt.Sprintf("Not shown: %s.", printable.Count(more, "more file")))
	}
	for _, unsaved := range run.Unsaved {
		lines = append(lines, fmt.Sprintf("Changed but not saved: %s (%s).", printable.Path(unsaved.Path), Whole(unsaved.Why)))
	}
	if len(undone) > 0 {
		lines = append(lines, "Taken back since: "+Brief(strings.Join(undone, ", ")))
	}
	return lines
}

// changedFiles names as many of a run's files as fit in a table's cell, and counts the rest.
func changedFiles(r journal.Run) string {
	var cell string
	shown := 0
	for _, name := range r.Files {
		name = printable.Line(printable.Path(name), narrow)
		if shown > 0 && len(cell)+len(name) > narrow {
			break
		}
		cell, shown = cell+", "+name, shown+1
	}
	switch rest := len(r.Files) - shown; {
	case r.MoreFiles:
		cell += ", and more"
	case rest > 0:
		cell += fmt.Sprintf(", and %d more", rest)
	}
	return strings.TrimPrefix(cell, ", ")
}
