package process

import (
	"crypto/rand"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// StagedFiles is a batch of changes that lie in a staging directory.
type StagedFiles struct {
	Changes []tree.Change
	// Contents holds, by hash, the versions that the journal may lack.
	Contents  map[string][]byte
	Placement record.Placement
}

// NewPlacement names a staging directory. Each attempt has its own, so that a late one
// cannot disturb its successor.
func NewPlacement(p *record.Process, deployment string) record.Placement {
	return record.Placement{Stage: StagePrefix(p) + rand.Text()[:12], Deployment: deployment}
}

// StagePrefix starts the names of a process's staging directories.
func StagePrefix(p *record.Process) string { return p.UUID.String()[:8] + "-" }

// CommitFiles journals staged changes, and notes that they have yet to be put in place.
// Like gives the fields that the entries share. No earlier batch may be pending.
func CommitFiles(tx *journal.Tx, run int64, like record.FileChange, files StagedFiles) error {
	if len(files.Changes) == 0 {
		return nil
	}
	if tx.P.Placing != nil {
		return fault.New(fault.Unavailable, "earlier file changes of %s are not in place yet", tx.P.Name)
	}
	placing := files.Placement
	placing.First = tx.P.Head + 1
	for _, change := range files.Changes {
		if content, ok := files.Contents[change.Before.Hash]; ok {
			tx.PutBlob(content)
		}
		if content, ok := files.Contents[change.After.Hash]; ok {
			tx.PutVersion(content, change.Before.Hash)
		}
		like.Change = change
		tx.Append(run, like)
		if like.Batch == 0 && like.Operation == 0 {
			like.Batch = placing.First
		}
	}
	placing.Last = tx.P.Head
	tx.P.Placing = &placing
	tx.P.ViewVersion++
	return nil
}

// FilesPlaced notes that a batch is on disk, and reports false if it was not pending.
func FilesPlaced(tx *journal.Tx, stage string) bool {
	if tx.P.Placing == nil || tx.P.Placing.Stage != stage {
		return false
	}
	tx.P.Placing = nil
	return true
}

// FilesBlocked notes what keeps a pending batch from being put in place.
func FilesBlocked(tx *journal.Tx, stage, why string) {
	if tx.P.Placing != nil && tx.P.Placing.Stage == stage {
		tx.P.Placing.Blocked = why
	}
}
