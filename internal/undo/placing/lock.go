package placing

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// Lock gives the caller some workspaces to itself, with all that has been committed to them
// in place. Hold it from comparing changes with the disk until they are committed.
func (pl *Placer) Lock(ctx context.Context, workspaces ...*workspace.Workspace) (unlock func(), err error) {
	var unlocks []func()
	unlock = func() {
		for _, release := range slices.Backward(unlocks) {
			release()
		}
	}
	// Everybody takes workspaces in the same order, so nobody waits in a circle.
	byPath := func(a, b *workspace.Workspace) int { return cmp.Compare(a.Path(), b.Path()) }
	workspaces = slices.SortedFunc(slices.Values(workspaces), byPath)
	for _, w := range slices.CompactFunc(workspaces, func(a, b *workspace.Workspace) bool { return byPath(a, b) == 0 }) {
		inHost := func(ctx context.Context) (func(), error) { return pl.workspaces.Lock(ctx, w.Path()) }
		for _, lock := range []func(context.Context) (func(), error){inHost, w.Lock} {
			release, err := lock(ctx)
			if err != nil {
				unlock()
				return nil, err
			}
			unlocks = append(unlocks, release)
		}
		if err := errors.Join(pl.scanOrphans(ctx, w), pl.finishStaged(ctx, w)); err != nil {
			unlock()
			return nil, err
		}
	}
	return unlock, nil
}

// finishStaged places what any process has committed to a workspace. Placed later, it
// would replace the caller's changes.
func (pl *Placer) finishStaged(ctx context.Context, w *workspace.Workspace) error {
	staged := w.Staged()
	if len(staged) == 0 {
		return nil
	}
	busy, err := pl.Store.Busy(ctx)
	for _, p := range busy {
		if p.Placing == nil || !slices.Contains(staged, p.Placing.Stage) {
			continue
		}
		// What blocks another process's files is shown in its status, and stops only it.
		if err := pl.Finish(ctx, p.Name); err != nil {
			pl.Log.Warn("committed file changes are not in place yet", "process", p.Name, "error", err)
		}
	}
	return err
}
