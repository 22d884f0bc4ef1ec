package rewind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// describeUnsaved names what the undone commands changed that no scan saved.
func (p *planner) describeUnsaved(plan *journal.Plan) {
	more := 0
	for _, e := range p.tx.Within(p.undid()[record.Files], record.TypeScan) {
		scan := journal.Data[record.Scan](p.tx, e)
		if len(scan.Unsaved) > 0 {
			more += scan.More
		}
		for _, unsaved := range scan.Unsaved {
			if unsaved.Dump != "" {
				run, _ := p.tx.Run(e.Run)
				unsaved.Why = fmt.Sprintf("it changed, and a restore would erase others' writes too. To restore it: unstitch database restore run:%d", run.Turn)
			}
			switch {
			case unsaved.Dump != "" && slices.ContainsFunc(plan.Unsaved, func(u tree.Unsaved) bool { return u.Path == unsaved.Path && u.Dump != "" }):
			case slices.Contains(plan.Unsaved, unsaved):
			case len(plan.Unsaved) < maxWarned:
				plan.Unsaved = append(plan.Unsaved, unsaved)
			default:
				more++
			}
		}
	}
	var names []string
	for _, unsaved := range plan.Unsaved {
		names = append(names, fmt.Sprintf("%q (%s)", unsaved.Path, unsaved.Why))
	}
	if more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	if len(names) > 0 {
		restate(plan, "Changed but not saved, so not taken back: %s.", strings.Join(names, ", "))
	}
	plan.Totals.Unsaved = len(plan.Unsaved) + more
}

// firstDump returns the dump from before a turn's first change to a covered database, or "".
func firstDump(turn journal.Turn) string {
	for _, e := range turn.Session.Within(turn.Extent(), record.TypeScan) {
		for _, unsaved := range journal.Data[record.Scan](turn.Session, e).Unsaved {
			if unsaved.Dump != "" {
				return unsaved.Dump
			}
		}
	}
	return ""
}

// DumpBefore returns the dump of a project's database from before a turn, which is given as run:N.
func DumpBefore(tx *journal.Snapshot, target string) (string, error) {
	turns, err := findTurns(tx, target)
	if err != nil {
		return "", err
	}
	for _, turn := range turns {
		if dump := firstDump(turn); dump != "" {
			return dump, nil
		}
	}
	return "", fault.New(fault.EntryNotFound, "%s changed no database that had been dumped", target).
		WithHint("The plan of an undo or a revert names the turn to give.")
}
