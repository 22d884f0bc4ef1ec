package rewind

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Since returns the histories that take the workspace back to just before seq.
func Since(tx *journal.Snapshot, seq int64) []tree.History {
	p := newPlanner(tx, wire.Request{}, FilesOnly)
	p.from = seq
	histories, _ := p.histories()
	histories = Merge([]*Part{{Histories: histories}})
	return slices.DeleteFunc(histories, func(h tree.History) bool { return filepath.IsAbs(h.Path) })
}

// step is a file_change entry, and what an operation asks of it.
type step struct {
	journal.Entry
	change record.FileChange
	// listed says that it is a step of the history, and keep that it must survive.
	listed, keep bool
}

// histories returns, for each path that the operation touches, the changes to undo and the later
// ones to keep. It also returns the entries of the former, by path.
func (p *planner) histories() (histories []tree.History, entries map[string]span.Set) {
	if !slices.Contains(p.planes(), record.Files) {
		return nil, nil
	}
	entries = map[string]span.Set{}
	for _, e := range p.undoneChanges() {
		path := journal.Data[record.FileChange](p.tx, e).Path
		entries[path] = entries[path].Union(span.Of(e.Seq, e.Seq))
	}
	for _, path := range slices.Sorted(maps.Keys(entries)) {
		steps := p.stepsOf(path, entries[path])
		if replayed, differs := p.replay(path, entries[path][0][0], steps); differs {
			steps = replayed
		}
		if h := p.history(path, steps); len(h.Steps) > 0 {
			histories = append(histories, h)
		}
	}
	return histories, entries
}

func (p *planner) stepsOf(path string, undone span.Set) (steps []step) {
	for _, e := range p.tx.FileHistory(path, undone[0][0]) {
		change := journal.Data[record.FileChange](p.tx, e)
		// A change that is already undone cancels out with the operation that
		// undid it, so neither is a step.
		later := change.Operation == 0 && !p.next[record.Files].Has(e.Seq) && !p.tx.Dead()[record.Files].Has(e.Seq)
		steps = append(steps, step{Entry: e, change: change, listed: undone.Has(e.Seq) || later, keep: !undone.Has(e.Seq)})
	}
	return steps
}

func (p *planner) history(path string, steps []step) tree.History {
	h := tree.History{Path: path}
	steps = corrected(steps)
	if p.tx.P.Attached != nil {
		steps = netOfKeptRuns(steps)
	}
	for _, s := range steps {
		h.Private = h.Private || s.change.Private
		if !s.listed || s.keep && len(h.Steps) == 0 {
			continue
		}
		next := tree.Step{Before: s.change.Before, After: s.change.After, BeforeTime: s.change.BeforeTime, At: s.Timestamp, Keep: s.keep}
		if !s.keep {
			next.Origin = p.originOf(s)
		}
		if s.change.Operation != 0 {
			op, _ := p.tx.OperationBefore(s.change.Operation + 1)
			next.Operation = op.ID.String()
			if reversed, ok := p.tx.OperationBefore(op.Reverses + 1); ok && op.Reverses != 0 {
				next.Reverses = reversed.ID.String()
			}
		}
		h.Steps = append(h.Steps, next)
	}
	return h
}

// netOfKeptRuns makes one step of what a run that is kept did to a path. One that stashes a change and
// pops it, or leaves a branch and comes back, has neither taken that change out nor made it its own.
func netOfKeptRuns(all []step) (steps []step) {
	for _, s := range all {
		last := len(steps) - 1
		if last < 0 || !s.listed || !s.keep || !steps[last].listed || !steps[last].keep ||
			steps[last].Run != s.Run || steps[last].change.After != s.change.Before {
			steps = append(steps, s)
			continue
		}
		steps[last].change.After = s.change.After
		steps[last].change.Private = steps[last].change.Private || s.change.Private
	}
	return steps
}

// corrected applies the entries that say what placing found to the changes that they are about.
func corrected(all []step) (steps []step) {
	for _, s := range all {
		last := len(steps) - 1
		switch {
		case !s.change.Displaced || last < 0 && !s.change.Kept:
			steps = append(steps, s)
		case last < 0:
		case s.change.Kept:
			steps = steps[:last]
		default:
			steps[last].change.Before = s.change.Before
		}
	}
	return steps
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
