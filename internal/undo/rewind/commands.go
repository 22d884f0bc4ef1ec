package rewind

import (
	"fmt"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

// warnOfCommands says what no scan saw of native commands: their writes within ignored
// directories, and their reads.
func (p *planner) warnOfCommands(part *Part) {
	undid := p.undid()[record.Files]
	var ignored []string
	for _, e := range p.tx.Within(undid, record.TypeScan) {
		ignored = append(ignored, journal.Data[record.Scan](p.tx, e).Ignored...)
	}
	plan := &part.plan
	if len(ignored) > 0 {
		slices.Sort(ignored)
		plan.Warnings = append(plan.Warnings, fmt.Sprintf(
			"Whatever commands changed within ignored directories was not seen, and stays: %s.", listPaths(slices.Compact(ignored), maxWarned)))
	}
	if p.from != 0 || len(part.Histories) == 0 || len(undid) == 0 {
		return
	}
	for _, e := range slices.Backward(p.tx.Newest(span.Range{undid[0][0], p.tx.P.Head}, record.TypeScan, maxNoticed)) {
		if !p.next[record.Files].Has(e.Seq) && journal.Data[record.Scan](p.tx, e).Command {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf(
				"Commands ran after these changes, last in %s. What a command reads is not seen, so the dependents leave them out.", runName(e.Run)))
			return
		}
	}
}
