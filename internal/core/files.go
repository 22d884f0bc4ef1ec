package core

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Workspace opens a deployment's workspace. The caller closes it.
func (c *Core) Workspace(d *manifest.Deployment) (*workspace.Workspace, error) {
	m := &d.Manifest
	if m.Workspace == nil {
		return nil, fault.New(fault.WriteDenied, "%s has no workspace", m.Name).WithHint("Add `workspace` to its manifest.")
	}
	config := workspace.Config{Root: m.Workspace.Path, Protect: m.Workspace.Protect}
	if c.DataDir != "" {
		config.Hidden = []string{c.DataDir}
	}
	if m.Path != "" {
		config.ReadOnly = append(config.ReadOnly, m.Path)
	}
	for _, p := range m.Plugins {
		if !strings.HasPrefix(p.Wasm, "builtin:") {
			config.ReadOnly = append(config.ReadOnly, p.Wasm)
		}
	}
	if script, ok := scriptPath(m); ok {
		config.ReadOnly = append(config.ReadOnly, script)
	}
	w, err := workspace.Open(config)
	if err != nil {
		return nil, &WorkspaceError{err}
	}
	return w, nil
}

// WorkspaceError reports that this worker cannot open a workspace. Another may.
type WorkspaceError struct{ cause error }

func (e *WorkspaceError) Error() string { return e.cause.Error() }
func (e *WorkspaceError) Unwrap() error { return e.cause }

// Blobs reads content from memory if it is there, and otherwise from the journal.
func (c *Core) Blobs(ctx context.Context, contents workspace.Contents) workspace.Blobs {
	return func(hash string) ([]byte, error) {
		if content, ok := contents[hash]; ok {
			return content, nil
		}
		return c.Store.Blob(ctx, hash)
	}
}

// NewPlacement names a staging directory. Each attempt has its own, so that a late
// one cannot disturb its successor.
func NewPlacement(p *record.Process, deployment string) record.Placement {
	return record.Placement{Stage: stagePrefix(p) + rand.Text()[:12], Deployment: deployment}
}

func stagePrefix(p *record.Process) string { return p.UUID.String()[:8] + "-" }

// batch is committed file changes that have yet to be put in place.
type batch struct {
	record.Placement
	deployment *manifest.Deployment
	changes    []tree.Change
	// like is the batch's first entry.
	like record.FileChange
	run  int64
}

func (c *Core) pendingBatch(ctx context.Context, name string) (b *batch, err error) {
	err = c.Store.Read(ctx, name, func(tx *journal.Tx) (err error) {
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

// FinishFiles rolls a process's committed file changes forward, if any are pending.
// Nothing else touches its files until they are in place.
func (c *Core) FinishFiles(ctx context.Context, name string) error {
	held, _ := c.placing.LoadOrStore(name, &sync.Mutex{})
	lock := held.(*sync.Mutex)
	lock.Lock()
	defer lock.Unlock()
	b, err := c.pendingBatch(ctx, name)
	if err != nil || b == nil {
		return err
	}
	w, err := c.Workspace(b.deployment)
	if err != nil {
		return err
	}
	defer func() { _ = w.Close() }()
	displaced, err := c.place(ctx, name, w, b)
	if err := c.Store.Write(ctx, name, func(tx *journal.Tx) error {
		if placing := tx.P.Placing; placing == nil || placing.Stage != b.Stage {
			return nil
		} else if err != nil {
			// What was displaced stays in the staging directory, and is reported again.
			placing.Blocked = c.Explain(err)
			return nil
		}
		journalDisplaced(tx, b, displaced)
		tx.P.Placing = nil
		return nil
	}); err != nil {
		return err
	}
	if err != nil {
		return err
	}
	for _, d := range displaced {
		c.Log.Warn("a file was saved while it was being replaced; undoing the change brings that version back", "process", name, "path", d.Path)
	}
	return w.Discard(b.Stage)
}

func (c *Core) place(ctx context.Context, name string, w *workspace.Workspace, b *batch) ([]workspace.Displaced, error) {
	blobs := c.Blobs(ctx, nil)
	displaced, err := w.Place(b.Stage, b.changes, blobs)
	if !errors.Is(err, workspace.ErrNotStaged) {
		return displaced, err
	}
	// The directory goes only after the journal has been told. So either another
	// worker has finished, or the directory was lost.
	if again, err := c.pendingBatch(ctx, name); err != nil || again == nil || again.Stage != b.Stage {
		return nil, err
	}
	if err := w.Stage(b.Stage, b.changes, blobs); err != nil {
		return nil, err
	}
	return w.Place(b.Stage, b.changes, blobs)
}

func journalDisplaced(tx *journal.Tx, b *batch, displaced []workspace.Displaced) {
	for _, d := range displaced {
		if d.Found.IsFile() {
			tx.PutBlob(d.Content)
		}
		entry := record.FileChange{Change: tree.Change{Path: d.Path, Before: d.Found}, Operation: b.like.Operation, Displaced: true}
		for _, change := range b.changes {
			if change.Path == d.Path {
				entry.After = change.After
			}
		}
		tx.Append(b.run, entry)
	}
}

// Tidy finishes a process's pending file changes, and removes the staging
// directories that crashed attempts left behind.
func (c *Core) Tidy(ctx context.Context, name string) error {
	if err := c.FinishFiles(ctx, name); err != nil {
		return err
	}
	var p *record.Process
	var d *manifest.Deployment
	err := c.Store.Read(ctx, name, func(tx *journal.Tx) error {
		p, d = tx.P, tx.Deployed()
		return nil
	})
	if err != nil || d.Manifest.Workspace == nil || p.Placing != nil {
		return err
	}
	w, err := c.Workspace(d)
	if err == nil {
		err = errors.Join(w.Sweep(stagePrefix(p)), w.Close())
	}
	if err != nil {
		c.Log.Warn("cannot tidy the workspace", "process", name, "error", err)
	}
	return nil
}
