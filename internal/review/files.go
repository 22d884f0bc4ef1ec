package review

import (
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/journal"
)

// conflictSides labels the diff of a conflict, which shows what overwriting does.
var conflictSides = Sides{Removed: "on disk now, with the later change", Added: "as it was before, if you overwrite"}

func (b *builder) addFiles(process string, plan journal.Plan) {
	for _, f := range plan.Files {
		row := Row{Verb: f.Action, Subject: printable.Path(f.Path), Detail: fileDetail(f), Process: process, Path: f.Path, Diff: f.Diff}
		kind := Changes
		switch {
		case f.Action == "stay", f.Action == "conflict" && plan.Conflicts == "keep":
			kind = Left
			row = Row{Subject: row.Subject, Detail: f.Reason, Process: process, Path: f.Path}
		case f.Action == "conflict" && plan.Conflicts == "overwrite" && !f.Stuck:
			row.Verb = "overwrite"
			row.Sides = &conflictSides
		case f.Action == "conflict":
			kind = b.conflict()
			row.Verb = ""
			row.Sides = &conflictSides
		}
		b.add(kind, row)
	}
	b.more[Changes] += plan.Totals.Files - len(plan.Files)
	b.addGit(process, plan)
	for _, unsaved := range plan.Unsaved {
		row := Row{Subject: printable.Path(unsaved.Path), Detail: "changed, and not saved: " + unsaved.Why, Process: process, Path: unsaved.Path}
		if unsaved.Dump != "" {
			row = Row{Subject: unsaved.Path, Detail: unsaved.Why, Process: process}
		}
		if unsaved.IsLoss() {
			b.add(Lasting, row)
		} else {
			b.Warnings = append(b.Warnings, fmt.Sprintf("%s was changed too, and is not restored: %s.", row.Subject, unsaved.Why))
		}
	}
	b.more[Lasting] += plan.Totals.Unsaved - len(plan.Unsaved)
}

// conflict returns the kind of a conflict that nothing has settled.
func (b *builder) conflict() Kind {
	b.offer(Keep)
	b.offer(Overwrite)
	return Conflicts
}

func fileDetail(f journal.FileAction) string {
	const longest = 60
	by := printable.Line(f.By, longest)
	var detail string
	switch {
	case f.Reason != "":
		return f.Reason
	case f.Gone && by != "":
		return "deleted by: " + by
	case f.Gone:
		return "it was deleted"
	case f.Added+f.Removed > 0 && f.Action != "delete":
		detail = fmt.Sprintf("+%d -%d", f.Added, f.Removed)
	case by != "" && f.Action == "delete":
		detail = "made by: " + by
	case by != "":
		detail = "changed by: " + by
	}
	if f.Unnamed {
		detail = strings.TrimSpace(detail + " (no call named it, so it may be yours)")
	}
	return detail
}

func (b *builder) addGit(process string, plan journal.Plan) {
	for _, g := range plan.Git {
		row := Row{Verb: g.Kind, Subject: g.Name, Detail: g.Text, Process: process}
		if g.Repository != "." && g.Repository != "" {
			row.Detail += " (in " + printable.Path(g.Repository) + ")"
		}
		switch {
		case g.Action == "conflict" && plan.Conflicts == "":
			b.add(b.conflict(), row)
		case g.Action == "restore":
			b.add(Changes, row)
		default:
			b.add(Left, row)
		}
	}
}
