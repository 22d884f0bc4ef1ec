package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/review"
)

// tints holds the colour of each outcome's verdict.
var tints = map[review.Outcome]string{review.Complete: green, review.Partial: yellow, review.Refused: red}

// Review prints a plan or a result: its title, what changes, and then what cannot be taken back.
// It leaves the verdict and the next steps to [Page.Verdict] and the caller.
func (p Page) Review(r review.Review) {
	p.tinted(bold, Whole(r.Title))
	for _, section := range r.Sections {
		p.Linef("")
		p.Indented().reviewed(section)
	}
	if len(r.Warnings) > 0 {
		p.Linef("")
		p.Indented().Warnings(r.Warnings)
	}
	p.Linef("")
}

// Verdict prints how an operation ended, in its outcome's colour.
func (p Page) Verdict(r review.Review) { p.tinted(tints[r.Outcome], Whole(r.Verdict)) }

func (p Page) reviewed(section review.Section) {
	if section.Heading != "" {
		tint := ""
		if section.Stands || section.Kind == review.Conflicts || section.Kind == review.Passed {
			tint = yellow
		}
		p.tinted(tint, section.Heading+":")
		p = p.Indented()
	}
	var rows [][]string
	for _, row := range section.Rows {
		if section.Kind == review.Threads || section.Kind == review.Unchanged {
			row.Process = ""
		}
		rows = append(rows, []string{row.Verb, row.Process, ID(row.Effect), Brief(row.Subject), printable.Line(row.Detail, 3*wide)})
	}
	p.Table(nil, rows)
	if len(rows) == 0 {
		p.Linef("%d, not listed", section.More)
	} else {
		p.more(section.More)
	}
	for _, row := range section.Rows {
		if row.Diff == "" {
			continue
		}
		p.Linef("")
		if row.Sides != nil {
			p.Linef("- is %s; + is %s", row.Sides.Removed, row.Sides.Added)
		}
		p.Diff(row.Diff)
	}
}

// tinted prints one line, in a colour if the page has colours.
func (p Page) tinted(colour, line string) {
	if !p.colour || colour == "" {
		p.Linef("%s", line)
	} else if *p.err == nil {
		_, *p.err = io.WriteString(p.w, p.indent+colour+printable.Text(line)+reset+"\n")
	}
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

// CommandFormat returns the command that takes a step, with a verb for its process, and one for its
// id if it has one.
func CommandFormat(step review.Step) string {
	format := map[review.Action]string{
		review.Reverse:  "compensate %s %s",
		review.Force:    "compensate %s %s --conflicts overwrite",
		review.Resolve:  "resolve %s %s",
		review.TakeBack: "revert %s %s",
	}[step.Action]
	if step.ID == "" {
		format = strings.Replace(format, "%s %s", "%s", 1)
	}
	if step.AllThreads {
		format += " --all-threads"
	}
	return format
}

// Command returns the whole command that takes a step.
func Command(step review.Step) string {
	args := []any{ShellWord(step.Process)}
	if step.ID != "" {
		args = append(args, ID(step.ID))
	}
	return "unstitch " + fmt.Sprintf(CommandFormat(step), args...)
}
