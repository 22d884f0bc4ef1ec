// Package placing owns the way from a commit to the workspace: it opens a deployment's
// workspace, and puts committed file changes in place, also after a crash.
package placing

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/keylock"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Placer reaches the workspaces of one journal's processes. Do not copy it.
type Placer struct {
	Store *journal.Store
	Log   hclog.Logger
	// DataDir is hidden from every workspace.
	DataDir string
	// Shared says that the journal is a database elsewhere.
	Shared bool

	// locks holds the names of processes, and workspaces the paths of workspaces.
	locks, workspaces keylock.Set
}

// Workspace opens a deployment's workspace. The caller closes it.
func (pl *Placer) Workspace(d *manifest.Deployment) (*workspace.Workspace, error) {
	m := &d.Manifest
	if m.Workspace == nil {
		return nil, fault.New(fault.WriteDenied, "%s has no workspace", m.Name).WithHint("Add `workspace` to its manifest.")
	}
	if _, err := os.Stat(m.Workspace.Within); err == nil {
		// A thread's own directory is made when it is first needed. Opening it reports a failure.
		_ = os.MkdirAll(m.Workspace.Path, 0o755)
	}
	w, err := workspace.Open(pl.configOf(d))
	if err != nil {
		return nil, &WorkspaceError{err}
	}
	if mark := d.WorkspaceMark; mark != nil && mark.Dir == cmp.Or(m.Workspace.Within, m.Workspace.Path) && workspace.LacksMark(mark.Dir, mark.Value) {
		_ = w.Close() // Nothing was done in it.
		return nil, &WorkspaceError{fault.New(fault.Unavailable, "on this worker, %s is not the directory that was deployed", mark.Dir).
			WithHint("Give all workers the same storage there. If it was replaced on purpose, deploy the manifest again.")}
	}
	return w, nil
}

func (pl *Placer) configOf(d *manifest.Deployment) workspace.Config {
	m := &d.Manifest
	config := workspace.Config{Root: m.Workspace.Path, Protect: m.Workspace.Protect, ReadOnly: m.Code(), Attached: d.IsAttached(), Large: large{pl.Store}}
	if pl.DataDir != "" {
		config.Hidden = []string{pl.DataDir}
	}
	return config
}

// WorkspaceError reports that this worker cannot open a workspace. Another may.
type WorkspaceError struct{ cause error }

func (e *WorkspaceError) Error() string { return e.cause.Error() }
func (e *WorkspaceError) Unwrap() error { return e.cause }

// batch is committed file changes that have yet to be put in place.
type batch struct {
	record.Placement
	deployment *manifest.Deployment
	changes    []tree.Change
	// like is the batch's first entry.
	like record.FileChange
	run  int64
}

func (pl *Placer) pendingBatch(ctx context.Context, name string) (b *batch, err error) {
	err = pl.Store.Read(ctx, name, func(tx *journal.Tx) (err error) {
		if tx.P.Placing == nil {
			return nil
		}
		b = &batch{Placement: *tx.P.Placing}
		for _, e := range tx.Within(span.Of(b.First, b.Last), record.TypeFileChange) {
			b.like, b.run = journal.Data[record.FileChange](tx, e), e.Run
			b.changes = append(b.changes, b.like.Change)
		}
		b.deployment, err = tx.Deployment(b.Deployment)
		return err
	})
	return b, err
}

// Finish rolls a process's committed file changes forward, if any are pending. Nothing
// else touches its files until they are in place.
func (pl *Placer) Finish(ctx context.Context, name string) error {
	unlock, err := pl.locks.Lock(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	b, err := pl.pendingBatch(ctx, name)
	if err != nil || b == nil {
		return err
	}
	w, err := pl.Workspace(b.deployment)
	if err != nil {
		return err
	}
	defer func() { _ = w.Close() }()
	if b.like.Operation != 0 {
		w = w.KeepingEdits()
	}
	displaced, blocked := pl.place(ctx, name, w, b)
	if blocked == nil {
		blocked = w.PlaceGit(ctx, b.changes, pl.Blobs(ctx, nil))
	}
	large, err := pl.saveDisplaced(ctx, name, w, displaced)
	if err != nil {
		return err
	}
	err = pl.Store.Write(ctx, name, func(tx *journal.Tx) error {
		if blocked != nil {
			// What was displaced stays in the staging directory, and is reported again.
			process.FilesBlocked(tx, b.Stage, fault.Explain(blocked))
		} else if process.FilesPlaced(tx, b.Stage) {
			journalDisplaced(tx, b, displaced)
		}
		tx.ReleaseScanned(large)
		return nil
	})
	if err != nil || blocked != nil {
		return cmp.Or(err, blocked)
	}
	for _, d := range slices.DeleteFunc(displaced, func(d workspace.Displaced) bool { return d.Kept }) {
		pl.Log.Warn("a file was saved while it was being replaced; undoing the change brings that version back", "process", name, "path", pl.Store.ShownPath(d.Path))
	}
	return w.Discard(b.Stage)
}

func (pl *Placer) place(ctx context.Context, name string, w *workspace.Workspace, b *batch) ([]workspace.Displaced, error) {
	blobs := pl.Blobs(ctx, nil)
	displaced, err := w.Place(b.Stage, b.changes, blobs)
	if !errors.Is(err, workspace.ErrNotStaged) {
		return displaced, err
	}
	// The directory goes only after the journal has been told. So either another
	// worker has finished, or the directory was lost.
	if again, err := pl.pendingBatch(ctx, name); err != nil || again == nil || again.Stage != b.Stage {
		return nil, err
	}
	if err := w.Stage(b.Stage, b.changes, blobs); err != nil {
		return nil, err
	}
	return w.Place(b.Stage, b.changes, blobs)
}

func journalDisplaced(tx *journal.Tx, b *batch, displaced []workspace.Displaced) {
	var kept []string
	for _, d := range displaced {
		entry := record.FileChange{Change: tree.Change{Path: d.Path}, Operation: b.like.Operation, Displaced: true, Kept: d.Kept}
		if d.Kept {
			kept = append(kept, printable.Path(d.Path))
			tx.Append(b.run, entry)
			continue
		}
		if d.Content != nil {
			tx.PutBlob(d.Content)
		}
		entry.Change = b.changes[slices.IndexFunc(b.changes, func(c tree.Change) bool { return c.Path == d.Path })]
		entry.Before = d.Found
		tx.Append(b.run, entry)
	}
	if len(kept) > 0 {
		const named = 20
		op, _ := tx.OperationBefore(b.like.Operation + 1)
		warning := "Changed before they could be restored, so left as they are: " + strings.Join(kept[:min(len(kept), named)], ", ") + "."
		tx.PutReceipt(wire.WarningReceipt(journal.RewindID(op.ID)), warning)
		process.NoteGap(tx, record.Scan{Gap: warning, Missed: true})
	}
}

// Tidy finishes a process's pending file changes, and removes the staging
// directories that crashed attempts left behind.
func (pl *Placer) Tidy(ctx context.Context, name string) error {
	if err := pl.Finish(ctx, name); err != nil {
		return err
	}
	var p *record.Process
	var d *manifest.Deployment
	err := pl.Store.Read(ctx, name, func(tx *journal.Tx) (err error) {
		p = tx.P
		d, err = tx.Deployment(p.Deployment)
		return err
	})
	if err != nil || d.Manifest.Workspace == nil || p.Placing != nil {
		return err
	}
	w, err := pl.Workspace(d)
	if err == nil {
		err = errors.Join(w.Sweep(process.StagePrefix(p)), w.Close())
	}
	if err != nil {
		pl.Log.Warn("cannot tidy the workspace", "process", name, "error", err)
	}
	return nil
}
