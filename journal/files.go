package journal

import (
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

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

// NetChange is what some changes in a row did to a file. Seq is that of the last.
type NetChange struct {
	tree.Change
	Seq int64
}

// NetChanges sums up file_change entries by file, and leaves out those that cancel out. An
// edit that the entries do not account for ends a sum, so it never passes for theirs.
func (tx *Snapshot) NetChanges(entries []Entry) []NetChange {
	var sums []NetChange
	latest := map[string]int{}
	for _, e := range entries {
		change := Data[record.FileChange](tx, e)
		i, seen := latest[change.Path]
		switch {
		case change.Kept:
		case seen && change.Displaced:
			sums[i].Before = change.Before
			sums[i].Private = sums[i].Private || change.Private
		case seen && sums[i].After == change.Before:
			sums[i].After = change.After
			sums[i].Seq = e.Seq
			sums[i].Private = sums[i].Private || change.Private
		default:
			latest[change.Path] = len(sums)
			sums = append(sums, NetChange{change.Change, e.Seq})
		}
	}
	return slices.DeleteFunc(sums, func(c NetChange) bool { return c.Before == c.After || !c.Before.IsFile() && !c.After.IsFile() })
}

// changedFiles names the first files that a run changed, and reports whether there may be more.
func (tx *Snapshot) changedFiles(run int64, within span.Range) (names []string, more bool) {
	const mostRead, mostNamed = 500, 100
	entries := tx.entries(`type = ? AND seq BETWEEN ? AND ? AND run = ? ORDER BY seq LIMIT ?`, int(record.TypeFileChange), within[0], within[1], run, mostRead)
	for _, change := range tx.NetChanges(entries) {
		if name := tree.Shown(change.Path); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names[:min(len(names), mostNamed)], len(names) > mostNamed || len(entries) == mostRead
}

// Evict frees the content that only the file change at seq has kept. The entry stays, and an
// operation that needs the content says that it is no longer saved.
func (tx *Tx) Evict(seq int64) {
	for _, hash := range column[string](tx.session, `DELETE FROM blob_refs WHERE pid = ? AND seq = ? RETURNING hash`, tx.id, seq) {
		tx.exec(`INSERT INTO omitted VALUES (?, ?) ON CONFLICT DO NOTHING`, tx.id, hash)
		tx.freeBlob(hash)
	}
}
