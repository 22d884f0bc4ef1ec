package journal

import (
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// FileHistory returns a path's file_change entries from seq on, oldest first.
func (tx *Tx) FileHistory(path string, from int64) []Entry {
	return tx.entries(`seq IN (SELECT seq FROM file_changes WHERE pid = ? AND path = ? AND seq >= ?) ORDER BY seq`, tx.id, path, from)
}

// FileChangeBefore returns a path's last file_change entry before seq.
func (tx *Tx) FileChangeBefore(path string, seq int64) (Entry, bool) {
	return tx.Entry(tx.number(`SELECT seq FROM file_changes WHERE pid = ? AND path = ? AND seq < ? ORDER BY seq DESC LIMIT 1`, tx.id, path, seq))
}

// FileAuthor returns the last live change that a run made to a path.
func (tx *Tx) FileAuthor(path string) (Entry, bool) {
	for before := int64(End); ; {
		e, ok := tx.FileChangeBefore(path, before)
		if !ok {
			return Entry{}, false
		}
		before = e.Seq
		if r, isDead := tx.Dead()[record.Files].Find(e.Seq); isDead {
			before = r[0]
		} else if change := Data[record.FileChange](tx, e); change.Operation == 0 && !change.Displaced {
			return e, true
		}
	}
}

// AppendFiles journals a batch of changes that are staged, and notes that they
// have yet to be put in place. Like gives the fields that the entries share.
func (tx *Tx) AppendFiles(run int64, like record.FileChange, changes []tree.Change, contents map[string][]byte, staged record.Placement) {
	if len(changes) == 0 {
		return
	}
	staged.First = tx.P.Head + 1
	for _, change := range changes {
		for _, hash := range []string{change.Before.Hash, change.After.Hash} {
			if content, ok := contents[hash]; ok {
				tx.PutBlob(content)
			}
		}
		like.Change = change
		tx.Append(run, like)
		if like.Batch == 0 && like.Operation == 0 {
			like.Batch = staged.First
		}
	}
	staged.Last = tx.P.Head
	tx.P.Placing = &staged
	tx.P.ViewVersion++
}
