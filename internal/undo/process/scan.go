package process

import (
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxScanNamed is how many paths a scan's entry names.
const maxScanNamed = 100

// FilesFound journals, as one batch of a run, changes that are already on disk. The journal
// must have their contents.
func FilesFound(tx *journal.Tx, run int64, site tree.Site, changes []tree.Change, unsaved []tree.Unsaved) {
	first := tx.P.Head + 1
	entry := record.FileChange{Site: site}
	for _, entry.Change = range changes {
		tx.Append(run, entry)
		entry.Batch = first
	}
	if len(changes) > 0 {
		tx.P.ViewVersion++
	}
	if len(unsaved) > 0 {
		named := min(len(unsaved), maxScanNamed)
		tx.Append(run, record.Scan{Unsaved: unsaved[:named], More: len(unsaved) - named})
	}
}

// EditsFound names the files that someone else changed. They get no file_change entries, so
// an operation keeps them, as it does any edit of a person's.
func EditsFound(tx *journal.Tx, changes []tree.Change) {
	var entry record.Scan
	for _, change := range changes {
		if !change.Before.IsFile() && !change.After.IsFile() {
			continue
		}
		// The process's own tools and operations change files between scans too.
		last, ok := tx.FileChangeBefore(change.Path, journal.End)
		switch {
		case ok && journal.Data[record.FileChange](tx, last).After == change.After:
		case len(entry.Edited) < maxScanNamed:
			entry.Edited = append(entry.Edited, change.Path)
		default:
			entry.More++
		}
	}
	if len(entry.Edited) > 0 {
		tx.Append(0, entry)
	}
}
