package rewind

import (
	"cmp"
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// Merge returns the histories of some parts that share a workspace, as the workspace takes them: each
// path's steps in the order in which they were made.
func Merge(parts []*Part) []tree.History {
	merged := map[string]tree.History{}
	for _, part := range parts {
		for _, h := range part.Histories {
			other := merged[h.Path]
			merged[h.Path] = tree.History{Path: h.Path, Steps: append(other.Steps, h.Steps...), Private: h.Private || other.Private}
		}
	}
	histories := slices.SortedFunc(maps.Values(merged), func(a, b tree.History) int { return cmp.Compare(a.Path, b.Path) })
	for i := range histories {
		h := &histories[i]
		slices.SortStableFunc(h.Steps, func(a, b tree.Step) int { return a.At.Compare(b.At) })
		// Each part that an operation moved may bring its change.
		h.Steps = slices.CompactFunc(h.Steps, func(a, b tree.Step) bool {
			return a.Operation != "" && a.Operation == b.Operation && a.At.Equal(b.At) && a.After == b.After
		})
		h.Steps = withoutRoundTrips(h.Steps)
		h.Origin = h.Steps[0].Origin
		for _, step := range h.Steps[1:] {
			if !step.Keep {
				h.Origin = h.Origin.Join(step.Origin)
			}
		}
	}
	return histories
}

// withoutRoundTrips drops each operation's change that the next one took back. The first may have
// overwritten a person's edit, which the second has put back. Left in, they would make that edit
// pass for an operation's own doing.
func withoutRoundTrips(all []tree.Step) (steps []tree.Step) {
	for _, s := range all {
		if last := len(steps) - 1; last > 0 && takesBack(s, steps[last]) {
			steps = steps[:last]
		} else {
			steps = append(steps, s)
		}
	}
	return steps
}

func takesBack(later, earlier tree.Step) bool {
	bothOperations := later.Operation != "" && earlier.Operation != ""
	return bothOperations && (later.Reverses == earlier.Operation || later.After == earlier.Before)
}
