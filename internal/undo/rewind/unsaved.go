package rewind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// warnOfUnsaved names what the undone commands changed that no scan saved.
func (p *planner) warnOfUnsaved(plan *journal.Plan) {
	var names []string
	more := false
	for _, e := range p.tx.Within(p.undid()[record.Files], record.TypeScan) {
		scan := journal.Data[record.Scan](p.tx, e)
		for _, unsaved := range scan.Unsaved {
			name := fmt.Sprintf("%q (%s)", unsaved.Path, unsaved.Why)
			switch {
			case slices.Contains(names, name):
			case len(names) < maxWarned:
				names = append(names, name)
			default:
				more = true
			}
		}
	}
	if more {
		names = append(names, "and more")
	}
	if len(names) > 0 {
		plan.Warnings = append(plan.Warnings, fmt.Sprintf("Changed but not saved, so left as they are: %s.", strings.Join(names, ", ")))
	}
}
