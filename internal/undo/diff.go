package undo

import (
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bounds on one answer: how many bytes of files are compared, and of diffs given.
const (
	maxCompared = 64 << 20
	maxDiffs    = 8 << 20
)

// Differ turns journaled changes into patches, for one answer.
type Differ struct {
	core            *Core
	tx              *journal.Snapshot
	compared, given int
}

// Differ returns one that reads contents within a transaction.
func (c *Core) Differ(tx *journal.Snapshot) *Differ {
	c.LearnStored(tx, tx.P.Deployment)
	return &Differ{core: c, tx: tx}
}

// NoRoom is why a patch is omitted that would be given if fewer were asked for.
const NoRoom = "the files before it used up the room for diffs"

// Patch returns a change as git would write it, with secrets redacted, or else why not.
func (d *Differ) Patch(change tree.Change) (patch, omitted string) {
	if !change.Before.IsFile() && !change.After.IsFile() {
		return "", ""
	}
	if change.Private || d.tx.IsPrivate(change.Before.Hash) || d.tx.IsPrivate(change.After.Hash) {
		return "", "it is private"
	}
	if d.compared > maxCompared || d.given > maxDiffs {
		return "", NoRoom
	}
	var sides [2][]byte
	for i, version := range []tree.Version{change.Before, change.After} {
		if !version.IsFile() {
			continue
		}
		content, err := d.tx.Blob(version.Hash)
		if fault.Is(err, fault.TooLarge) {
			return "", "it is large"
		}
		if err != nil {
			return "", err.Error()
		}
		// A hunk could hold a part of a secret of several lines, which would not be recognised.
		sides[i] = []byte(d.core.Secrets.Redact(string(content)))
		d.compared += len(content)
	}
	change.Path = d.core.Store.ShownPath(change.Path)
	patch = workspace.Patch(change, sides[0], sides[1])
	if len(patch) > maxDiffs {
		return "", "its diff is over 8 MiB"
	}
	d.given += len(patch)
	return patch, ""
}
