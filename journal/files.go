package journal

import "github.com/unstitch-dev/unstitch/internal/record"

// FileHistory returns a path's file_change entries from seq on, oldest first.
func (tx *Snapshot) FileHistory(path string, from int64) []Entry {
	return tx.entries(`seq IN (SELECT seq FROM file_changes WHERE pid = ? AND path = ? AND seq >= ?) ORDER BY seq`, tx.id, path, from)
}

// FileChangeBefore returns a path's last file_change entry before seq.
func (tx *Snapshot) FileChangeBefore(path string, seq int64) (Entry, bool) {
	return tx.Entry(tx.number(`SELECT seq FROM file_changes WHERE pid = ? AND path = ? AND seq < ? ORDER BY seq DESC LIMIT 1`, tx.id, path, seq))
}

// FileAuthor returns the last live change that a run made to a path.
func (tx *Snapshot) FileAuthor(path string) (Entry, bool) {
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
