package process

import (
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxScanNamed is how many paths a scan's entry names.
const maxScanNamed = 100

// FilesFound journals, as one batch of a run, changes that are already on disk. The journal
// must have their contents. Those that the run has already are passed over.
func FilesFound(tx *journal.Tx, run int64, site tree.Site, changes []tree.Change, unsaved []tree.Unsaved) {
	first := tx.P.Head + 1
	entry := record.FileChange{Site: site}
	for _, entry.Change = range changes {
		if last, ok := tx.FileChangeBefore(entry.Path, journal.End); ok && last.Run == run && journal.Data[record.FileChange](tx, last).Change == entry.Change {
			continue
		}
		tx.Append(run, entry)
		entry.Batch = first
	}
	if len(changes) > 0 {
		tx.P.ViewVersion++
	}
	if len(unsaved) > 0 {
		// What is left out on purpose must not crowd out a loss.
		slices.SortStableFunc(unsaved, func(a, b tree.Unsaved) int { return lossFirst(a) - lossFirst(b) })
		named := min(len(unsaved), maxScanNamed)
		tx.Append(run, record.Scan{Unsaved: unsaved[:named], More: len(unsaved) - named})
	}
}

// EditsFound names the files that someone else changed. They get no file_change entries, so
// an operation keeps them, as it does any edit of a person's.
func EditsFound(tx *journal.Tx, changes []tree.Change) {
	var entry record.Scan
	for _, change := range changes {
		if _, inStore := tree.StoreOf(change.Path); inStore || !change.Before.IsFile() && !change.After.IsFile() {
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

func lossFirst(u tree.Unsaved) int {
	if u.IsLoss() {
		return 0
	}
	return 1
}
