package render

import (
	"time"

	"github.com/dustin/go-humanize"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Turns prints a table of an attached project's turns, with times in the local zone.
func (p Page) Turns(turns []journal.Run) {
	var rows [][]string
	for _, t := range turns {
		rows = append(rows, []string{
			Run(t.Number), LocalTime(t.Timestamp), printable.Line(t.Input, narrow), changedFiles(t), Standing(t), printable.Line(t.Session, sessionWidth),
		})
	}
	p.Table([]string{"TARGET", "TIME", "PROMPT", "FILES", "STATUS", "SESSION"}, rows)
}

// sessionWidth leaves a program's name and the start of its session's id.
const sessionWidth = 18

// LocalTime returns a time as people type it, which is also a target.
func LocalTime(t time.Time) string { return t.Local().Format(time.DateTime) }

// FileHistory prints a table of a file's versions.
func (p Page) FileHistory(versions []service.FileVersion) {
	var rows [][]string
	for _, v := range versions {
		target, by, size := v.Target, printable.Line(v.Prompt, narrow), ""
		switch {
		case v.Operation != "":
			target = ID(v.Target)
			by = "(unstitch " + v.Operation + ")"
		case v.Turn == 0:
			by = "(outside any turn, before this time)"
		case v.Undone:
			by = "[undone] " + by
		}
		if v.Bytes != nil {
			size = Size(*v.Bytes)
		}
		rows = append(rows, []string{target, LocalTime(v.Timestamp), v.Action, size, by})
	}
	p.Table([]string{"TARGET", "TIME", "CHANGE", "SIZE", "BY"}, rows)
}

// Size returns a count of bytes in a handy unit.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// Coverage says what is saved of a project, and what is not.
func (p Page) Coverage(c workspace.Coverage) {
	p.Linef("Saved %s (%s).", printable.Count(c.Files, "file"), Size(c.Bytes))
	if c.Private > 0 {
		p.Linef("Ignored and secret files are among them (%d). They are never shown, and only you can read the copies.", c.Private)
	}
	if c.Linked > 0 {
		p.Linef("There was no room to copy %s. A hard link guards against deletion, but not against a write in place.", printable.Count(c.Linked, "file"))
	}
	section(p, "Not saved, so undo cannot bring these back", c.Skipped, c.SkippedTotal, func(u tree.Unsaved) []string {
		return []string{printable.Path(u.Path), u.Why}
	})
}
