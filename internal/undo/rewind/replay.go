package rewind

import (
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

// replay returns a path's steps if other operations, from seq first on, have taken out or
// brought back what this one does. Otherwise it reports false.
//
// Other operations' changes usually pass for a person's edits, and are kept. But a redo
// would then keep the very edit that is being undone again. So those operations are undone
// too, and each change that they moved is kept or undone according to whether it is live
// afterwards.
func (p *planner) replay(path string, first int64) (steps []step, replayed bool) {
	if p.from != 0 {
		return nil, false
	}
	moved := p.undid()[record.Files].Union(p.revived()[record.Files])
	operations := map[int64]bool{}
	for _, op := range p.reversed {
		operations[op.Seq], moved = true, moved.Union(movedBy(op))
	}
	var entries []journal.Entry
	for more := true; more; {
		more = false
		entries = p.tx.FileHistory(path, first)
		for _, e := range entries {
			seq := journal.Data[record.FileChange](p.tx, e).Operation
			if seq == 0 || operations[seq] {
				continue
			}
			op, _ := p.tx.OperationBefore(seq + 1)
			if len(movedBy(op).Intersect(moved)) > 0 {
				operations[seq], moved, more = true, moved.Union(movedBy(op)), true
				first = min(first, moved[0][0])
			}
		}
	}
	// What has been pruned cannot be replayed.
	if len(operations) == len(p.reversed) || first < p.tx.P.Horizon {
		return nil, false
	}

	for _, e := range entries {
		change := journal.Data[record.FileChange](p.tx, e)
		live := change.Operation == 0 && !p.next[record.Files].Has(e.Seq)
		undone := operations[change.Operation] || change.Operation == 0 && !live && moved.Has(e.Seq)
		steps = append(steps, step{Entry: e, change: change, listed: undone || live, keep: live})
	}
	return steps, true
}

// movedBy returns the entries whose file changes an operation took out or brought back.
func movedBy(op record.Operation) span.Set {
	return op.Undid[record.Files].Union(op.Revived[record.Files])
}
