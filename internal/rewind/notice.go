package rewind

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// A notice looks at the newest maxNoticed things of each kind, in the newest
	// maxRanges undone stretches, and names maxNamed of them.
	maxNoticed = 500
	maxRanges  = 64
	maxNamed   = 10
	maxPath    = 120
)

// Notice tells the model where the world and its conversation disagree, so that it
// neither repeats what it has forgotten nor relies on what was taken back. It holds
// tool names, hosts, paths and counts. Text from an undone run could carry an
// injection past the rewind, so it holds none.
func Notice(tx *journal.Snapshot) string {
	dead := tx.Dead()
	forgotten := dead[record.Conversation]
	reversed := slices.DeleteFunc(tx.Compensated(maxNoticed), func(e *record.Effect) bool { return forgotten.Has(e.Seq) })
	var lines []string
	for _, section := range []struct {
		title string
		items []string
	}{
		{"Requests from turns that you no longer see still stand. Do not repeat them", tally(tx.EffectsIn(forgotten, maxNoticed, (*record.Effect).Stands))},
		{"Requests from turns that you still see were reversed", tally(reversed)},
		{"Changes to these files, from turns that you no longer see, still stand", paths(tx, forgotten.Minus(dead[record.Files]))},
		{"Changes to these files, from turns that you still see, were taken back", paths(tx, dead[record.Files].Minus(forgotten))},
	} {
		if items := section.items; len(items) > 0 {
			if len(items) > maxNamed {
				items = append(items[:maxNamed], "and more")
			}
			lines = append(lines, "- "+section.title+": "+strings.Join(items, ", ")+".")
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "[rewind notice] An operator has taken back part of your history.\n" + strings.Join(lines, "\n")
}

func tally(effects []*record.Effect) []string {
	var names []string
	counts := map[string]int{}
	for _, e := range effects {
		name := e.Tool + " to " + e.Exchange.Host
		if e.Exchange.Unknown() {
			name += ", outcome unknown"
		}
		if counts[name]++; counts[name] == 1 {
			names = append(names, name)
		}
	}
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%d)", name, counts[name])
	}
	return names
}

func paths(tx *journal.Snapshot, set span.Set) []string {
	var found []string
	for _, r := range slices.Backward(set[max(0, len(set)-maxRanges):]) {
		for _, e := range slices.Backward(tx.Newest(r, record.TypeFileChange, maxNoticed)) {
			change := journal.Data[record.FileChange](tx, e)
			quoted := fmt.Sprintf("%.*q", maxPath, change.Path)
			if e.Run != 0 && (change.Before.IsFile() || change.After.IsFile()) && !slices.Contains(found, quoted) {
				found = append(found, quoted)
			}
			if len(found) > maxNamed {
				return found
			}
		}
	}
	return found
}
