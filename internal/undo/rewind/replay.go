package rewind

import (
	"cmp"
	"slices"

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
func (p *planner) replay(path string, first int64, plain []step) (steps []step, replayed bool) {
	if p.from != 0 || len(p.reversed) == 0 && !p.spansOperation(plain) {
		return nil, false
	}
	moved := p.undid()[record.Files].Union(p.revived()[record.Files])
	operations := map[int64]bool{}
	for _, op := range p.reversed {
		operations[op.Seq], moved = true, moved.Union(movedBy(op))
	}
	var all []step
	for more := true; more; {
		more = false
		all = p.changesSince(path, first)
		for _, s := range all {
			seq := s.change.Operation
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

	for _, s := range all {
		s.keep = s.change.Operation == 0 && !p.next[record.Files].Has(s.Seq)
		undone := operations[s.change.Operation] || s.change.Operation == 0 && !s.keep && moved.Has(s.Seq)
		s.listed = undone || s.keep
		steps = append(steps, s)
	}
	return steps, true
}

// spansOperation reports whether an operation lies between the steps of a history. If none does, all that
// has happened since comes to one edit, from what they left to what is there.
func (p *planner) spansOperation(steps []step) bool {
	for _, s := range slices.Backward(steps) {
		if s.listed {
			op, found := p.tx.OperationBefore(s.Seq)
			return found && op.Seq > steps[0].Seq
		}
	}
	return false
}

// changesSince returns the changes that the process and its operations have made to a path, from seq
// first on. An operation that moved several processes may have journaled its changes in another.
func (p *planner) changesSince(path string, first int64) (steps []step) {
	for _, e := range p.tx.FileHistory(path, first) {
		steps = append(steps, step{Entry: e, change: journal.Data[record.FileChange](p.tx, e)})
	}
	for _, shared := range p.sharedOperations(first) {
		for _, e := range shared.holder.FileHistory(path, shared.theirs) {
			if change := journal.Data[record.FileChange](shared.holder, e); change.Operation == shared.theirs {
				change.Operation = shared.ours
				steps = append(steps, step{Entry: journal.Entry{Seq: shared.ours, Timestamp: e.Timestamp}, change: change})
			}
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.Seq, b.Seq) })
	return steps
}

// sharedOperation is one of the process's operations whose changes to files another process holds.
type sharedOperation struct {
	holder *journal.Snapshot
	// ours and theirs are the seqs of its entries in the two.
	ours, theirs int64
}

func (p *planner) sharedOperations(first int64) (shared []sharedOperation) {
	own := DeploymentOf(p.tx).Manifest.Workspace
	if own == nil || own.Within != "" {
		return nil
	}
	for op, ok := p.tx.OperationBefore(journal.End); ok && op.Seq >= first; op, ok = p.tx.OperationBefore(op.Seq) {
		holder, known := p.holders[op.Seq]
		if !known {
			holder = p.holderOf(op, own.Path)
			p.holders[op.Seq] = holder
		}
		if holder != nil {
			theirs, _ := holder.Operation(op.ID)
			shared = append(shared, sharedOperation{holder: holder, ours: op.Seq, theirs: theirs.Seq})
		}
	}
	return shared
}

// holderOf returns the other process that holds an operation's changes to a workspace, or nil.
func (p *planner) holderOf(op record.Operation, workspace string) *journal.Snapshot {
	if len(movedBy(op)) == 0 {
		return nil
	}
	for _, name := range p.tx.FileChangers(op.ID) {
		other, ok := p.tx.Join(name)
		if !ok || name == p.tx.P.Name {
			continue
		}
		if theirs := DeploymentOf(other).Manifest.Workspace; theirs != nil && theirs.Path == workspace {
			return other
		}
	}
	return nil
}

// movedBy returns the entries whose file changes an operation took out or brought back.
func movedBy(op record.Operation) span.Set {
	return op.Undid[record.Files].Union(op.Revived[record.Files])
}
