package tools

import (
	"cmp"
	"context"
	"errors"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// attempt runs the tool and commits, but never over a file that changed
// while it ran. Calls run side by side, and take turns only to commit. One that finds it
// has been overtaken runs again within its turn.
func (c *Call) attempt(ctx context.Context, ws *workspace.Workspace) error {
	w, outdated, err := c.execute(ctx, ws)
	if err != nil {
		return err
	}
	if len(w.changes) == 0 && outdated == "" {
		return c.commit(ctx, w)
	}
	unlock, err := c.env.Files.Lock(ctx, ws)
	if err != nil {
		return err
	}
	defer unlock()
	outdated = cmp.Or(outdated, ws.Outdated(w.changes))
	// On other content, a tool might make other requests than those it has made.
	if outdated != "" && len(c.binding.Plugin.HTTP)+len(c.binding.Plugin.Databases) == 0 {
		w, outdated, err = c.execute(ctx, ws)
		if err != nil {
			return err
		}
		outdated = cmp.Or(outdated, ws.Outdated(w.changes))
	}
	if outdated != "" {
		return c.Fail(ctx, fault.New(fault.FileConflict, "someone else changed %s while the tool ran", outdated).
			WithHint("No file was changed. Read it again."))
	}
	return c.place(ctx, ws, w)
}

// place stages the work's files, commits it, and puts them in place.
func (c *Call) place(ctx context.Context, ws *workspace.Workspace, w *work) error {
	refused, err := c.checkOverwrite(ctx, w.changes)
	if err != nil {
		return err
	}
	if refused != nil {
		return c.Fail(ctx, refused)
	}
	w.staged = process.NewPlacement(c.owner, c.owner.Open.Deployment)
	w.site = ws.Site()
	if err := ws.Stage(w.staged.Stage, w.changes, c.env.Files.Blobs(ctx, w.contents)); err != nil {
		return errors.Join(ws.Discard(w.staged.Stage), c.Fail(ctx, err))
	}
	err = c.commit(ctx, w)
	// After a failure of the database the commit may stand, so the files stay staged.
	if fault.Transient(err) {
		return err
	}
	if blocked := c.env.Files.Finish(ctx, c.name); blocked != nil {
		// The call has committed, and the next attempt at the run waits for its files.
		return fault.New(fault.Unavailable, "%s", fault.Explain(blocked)).Because(blocked)
	}
	return errors.Join(err, ws.Discard(w.staged.Stage))
}
