package rewind

import (
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Since returns the histories that take the files back to just before seq.
func Since(tx *journal.Snapshot, seq int64) []tree.History {
	p := newPlanner(tx, wire.Request{}, FilesOnly)
	p.from = seq
	return p.histories()
}

// histories returns, for each path that the operation touches, the changes to undo
// and the later ones to keep.
func (p *planner) histories() []tree.History {
	if !slices.Contains(p.planes(), record.Files) {
		return nil
	}
	undone := map[int64]bool{}
	firsts := map[string]int64{}
	for _, e := range p.undoneChanges() {
		path := journal.Data[record.FileChange](p.tx, e).Path
		if undone[e.Seq] = true; firsts[path] == 0 || e.Seq < firsts[path] {
			firsts[path] = e.Seq
		}
	}
	var histories []tree.History
	for _, path := range slices.Sorted(maps.Keys(firsts)) {
		if h, replayed := p.replay(path, firsts[path]); replayed {
			histories = append(histories, h)
			continue
		}
		h := tree.History{Path: path}
		listed := false
		for _, e := range p.tx.FileHistory(path, firsts[path]) {
			change := journal.Data[record.FileChange](p.tx, e)
			if change.Displaced && len(h.Steps) > 0 {
				if listed {
					h.Steps[len(h.Steps)-1].Before = change.Before
				}
				continue
			}
			// A change that is already undone cancels out with the operation that
			// undid it, so neither is a step.
			later := change.Operation == 0 && !p.next[record.Files].Has(e.Seq) && !p.tx.Dead()[record.Files].Has(e.Seq)
			listed = undone[e.Seq] || later
			if listed {
				h.Steps = append(h.Steps, tree.Step{Before: change.Before, After: change.After, Keep: !undone[e.Seq]})
			}
		}
		histories = append(histories, h)
	}
	return histories
}

func (p *planner) undoneChanges() []journal.Entry {
	return slices.DeleteFunc(p.targetedChanges(), func(e journal.Entry) bool {
		return len(p.paths) > 0 && !p.paths.Has(journal.Data[record.FileChange](p.tx, e).Path)
	})
}

// targetedChanges returns the changes that the targets made, to any path.
func (p *planner) targetedChanges() []journal.Entry {
	if p.from != 0 {
		return p.tx.Within(span.Of(p.from, p.tx.P.Head), record.TypeFileChange)
	}
	changes := p.tx.Within(p.taken.Minus(p.tx.Dead()[record.Files]), record.TypeFileChange)
	for _, op := range p.reversed {
		// An operation's own changes follow its entry, in the same commit.
		for seq := op.Seq + 1; ; seq++ {
			e, ok := p.tx.Entry(seq)
			if !ok || e.Type != record.TypeFileChange.String() || journal.Data[record.FileChange](p.tx, e).Operation != op.Seq {
				break
			}
			changes = append(changes, e)
		}
	}
	return changes
}
