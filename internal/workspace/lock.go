package workspace

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

const lockPoll = 5 * time.Millisecond

// Path returns the workspace's absolute path, with no symlinks in it.
func (w *Workspace) Path() string { return w.root.Name() }

// Lock waits until no other program holds the workspace. The lock is on the directory
// itself, and ends with its process. Where a directory cannot be locked, as on Windows
// and NFS, it does not wait.
func (w *Workspace) Lock(ctx context.Context) (unlock func(), err error) {
	lock := flock.New(w.Path(), flock.SetFlag(os.O_RDONLY))
	_, _ = lock.TryLockContext(ctx, lockPoll)
	unlock = func() { _ = lock.Close() }
	if ctx.Err() != nil {
		unlock()
		return nil, ctx.Err()
	}
	return unlock, nil
}

// Staged returns the ids of the operations that have a staging directory.
func (w *Workspace) Staged() []string {
	var ids []string
	names, _ := w.list(".")
	for _, name := range names {
		if id, ok := strings.CutPrefix(name, stagePrefix); ok {
			ids = append(ids, id)
		}
	}
	return ids
}

// outdated is [Workspace.Outdated] for the files in the workspace.
func (w *Workspace) outdated(changes []tree.Change) string {
	w = w.expecting(changes)
	for _, c := range changes {
		now, _, err := w.identify(c.Path)
		if err == nil && now != c.Before && (now.IsFile() || c.Before.IsFile()) {
			return c.Path
		}
	}
	return ""
}
