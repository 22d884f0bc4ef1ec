package rewind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/record"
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
			switch {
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
