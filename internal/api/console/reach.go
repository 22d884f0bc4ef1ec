package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/unstitch-dev/unstitch/journal"
)

// The picture's measures, in its own units.
const (
	pictureWidth = 720
	sourceX      = 70
	baseline     = 78
	maxDrawn     = 14
	maxSpacing   = 200
)

// reach is how far the data of the runs that go has spread to those that stay.
type reach struct {
	// Source names what is taken out.
	Source string
	Runs   []reached
	// Unlisted reports that the plan counts more runs than these.
	Unlisted bool
}

// reached is a later run that read the data with a tool, or had it in its prompt.
type reached struct {
	Run    journal.Run
	Target string
	// Reads is empty for a run that only had it in its prompt.
	Reads   []string
	Effects []journal.Effect
	Ticked  bool
}

// reachOf joins what two plans know: the one without the ticked dependents, and the one with.
func reachOf(c choices, unticked, ticked journal.Plan) reach {
	r := reach{Source: "the target"}
	if len(unticked.Undone) == 1 {
		r.Source = fmt.Sprintf("run %d", unticked.Undone[0].Number)
	} else if len(unticked.Undone) > 1 {
		r.Source = "the targets"
	}
	byNumber := map[int64]*reached{}
	add := func(run journal.Run) {
		target := fmt.Sprintf("run:%d", run.Number)
		byNumber[run.Number] = &reached{Run: run, Target: target, Ticked: slices.Contains(c.Also, target)}
	}
	for _, run := range slices.Concat(unticked.Later, ticked.Later) {
		add(run)
	}
	for _, run := range ticked.Undone {
		if slices.Contains(c.Also, fmt.Sprintf("run:%d", run.Number)) {
			add(run)
		}
	}
	for _, plan := range []journal.Plan{ticked, unticked} {
		for _, dependent := range plan.Dependents {
			if run := byNumber[dependent.Run]; run != nil {
				run.Reads = dependent.Reads
			}
		}
		for _, exposed := range plan.Exposed {
			if run := byNumber[exposed.Run]; run != nil {
				run.Effects = exposed.Effects
			}
		}
	}
	for _, run := range byNumber {
		r.Runs = append(r.Runs, *run)
	}
	slices.SortFunc(r.Runs, func(a, b reached) int { return cmp.Compare(a.Run.Number, b.Run.Number) })
	totals := ticked.Totals
	r.Unlisted = max(totals.Dependents, totals.Exposed) > len(ticked.Later)
	return r
}

// Unshown returns the ticked targets that have no row, which the form must still carry.
func (r reach) Unshown(also []string) []string {
	return slices.DeleteFunc(slices.Clone(also), func(target string) bool {
		return slices.ContainsFunc(r.Runs, func(run reached) bool { return run.Target == target })
	})
}

// node is a run in the picture, and the curve that leads to it.
type node struct {
	reached
	X     int
	Curve string
}

// Nodes lays the first runs out on a line. Reads arch above it, and prompts below.
func (r reach) Nodes() []node {
	drawn := r.Runs[:min(len(r.Runs), maxDrawn)]
	const first, margin = sourceX + 130, 40
	spacing := min(maxSpacing, (pictureWidth-first-margin)/max(len(drawn)-1, 1))
	nodes := make([]node, len(drawn))
	for i, run := range drawn {
		x := first + i*spacing
		// A longer curve bends further, so that none crosses another.
		bend, edge := 16+(x-sourceX)/11, 15
		if len(run.Reads) > 0 {
			bend, edge = -bend, -edge
		}
		y, control := baseline+edge, baseline+edge+bend
		nodes[i] = node{run, x, fmt.Sprintf("M%d %d C%d %d %d %d %d %d", sourceX, y, sourceX+10, control, x-10, control, x, y)}
	}
	return nodes
}
