package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

const lockPoll = 5 * time.Millisecond

// Path returns the workspace's absolute path, with no symlinks in it.
func (w *Workspace) Path() string { return w.root.Name() }

// Lock waits until no other program holds the workspace. The lock is on the directory itself, and
// ends with its process. Where a directory cannot be locked, as on Windows and NFS, it is on a file
// in the user's cache, and so holds among that user's programs on this machine.
func (w *Workspace) Lock(ctx context.Context) (unlock func(), err error) {
	unlock, err = waitFor(ctx, flock.New(w.Path(), flock.SetFlag(os.O_RDONLY)))
	if err == nil || ctx.Err() != nil {
		return unlock, err
	}
	return w.lockByFile(ctx)
}

func (w *Workspace) lockByFile(ctx context.Context) (unlock func(), err error) {
	cache, err := os.UserCacheDir()
	dir := filepath.Join(cache, "unstitch", "locks")
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("lock the workspace: %w", err)
	}
	// Two spellings of one path must meet at one lock.
	return waitFor(ctx, flock.New(filepath.Join(dir, tree.Hash([]byte(strings.ToLower(w.Path()))))))
}

func waitFor(ctx context.Context, lock *flock.Flock) (unlock func(), err error) {
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return func() { _ = lock.Close() }, nil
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
