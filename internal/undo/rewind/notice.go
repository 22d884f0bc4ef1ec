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
func Notice(tx *journal.Snapshot) record.Digest {
	dead := tx.Dead()
	forgotten := dead[record.Conversation]
	isForgotten := func(e *record.Effect) bool { return forgotten.Has(e.Seq) }
	reversed, unsent := slices.DeleteFunc(tx.Compensated(maxNoticed), isForgotten), slices.DeleteFunc(tx.Unsent(maxNoticed), isForgotten)
	standing, elsewhere := Unseen(tx, forgotten)
	if fork := tx.P.Fork; fork != nil {
		standing = append(standing, fork.Unseen...)
	}
	var lines []string
	for _, section := range []struct {
		title string
		items []string
	}{
		{"Requests from turns that you no longer see still stand. Do not repeat those same requests, but use the tools as usual for new work", standing},
		{"Scheduled calls from turns that you still see were cancelled or failed", tally(unsent)},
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
	// What other processes do does not mark this one's digest as stale, so it stays so.
	digest := record.Digest{Stale: elsewhere}
	opening := "An operator has taken back part of your history."
	if tx.P.Rewinds == 0 && len(reversed) == 0 {
		opening = "Your history does not show all that happened."
	}
	if len(lines) > 0 {
		digest.Notice = "[rewind notice] " + opening + "\n" + strings.Join(lines, "\n")
	}
	return digest
}

// Unseen names what some entries did that still stands: their effects, their messages, and
// what the receivers did. It reports whether any of that lies in other processes.
func Unseen(origin *journal.Snapshot, entries span.Set) (names []string, elsewhere bool) {
	effects := origin.EffectsIn(entries, maxNoticed, (*record.Effect).Stands)
	var receivers []string
	now, visits := newSurvey(nil), 0
	now.walk(origin, entries[max(0, len(entries)-maxRanges):], func(tx *journal.Snapshot, set span.Set) bool {
		visits++
		if visits > 1 {
			effects = append(effects, tx.EffectsIn(set, maxNoticed, (*record.Effect).Stands)...)
			return visits < maxRanges
		}
		for _, send := range tx.SendsIn(set) {
			elsewhere = true
			if len(receivers) < maxNoticed && now.delivered(tx, send) {
				receivers = append(receivers, "a message to the agent "+send.To)
			}
		}
		return true
	})
	return append(tally(effects), count(receivers)...), elsewhere
}

func tally(effects []*record.Effect) []string {
	var names []string
	for _, e := range effects {
		name := e.Tool
		if e.Exchange.Host != "" {
			name += " to " + e.Exchange.Host
		}
		if e.Exchange.Unknown() {
			name += ", outcome unknown"
		} else if e.Exchange.Outcome == record.Held {
			name += ", scheduled"
		}
		names = append(names, name)
	}
	return count(names)
}

// count returns each name once, with how often it occurs.
func count(all []string) []string {
	var names []string
	counts := map[string]int{}
	for _, name := range all {
		counts[name]++
		if counts[name] == 1 {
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
