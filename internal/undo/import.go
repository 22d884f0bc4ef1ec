package undo

import (
	"context"
	"io"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Import creates a process from an export, and returns its name. An empty name keeps the
// exported one. Under another name the process is a copy, which gets a workspace of its own.
// Admit can refuse any of the manifests that come with it.
func (c *Core) Import(ctx context.Context, export io.Reader, name string, admit func(*manifest.Manifest) error) (string, error) {
	var original, own *manifest.Deployment
	err := c.Store.Import(ctx, export, name, func(tx *journal.Tx) (err error) {
		name = tx.P.Name
		if err := admitDeployments(tx, admit); err != nil {
			return err
		}
		process.Arrive(tx)
		if tx.Deployed().Manifest.Name == record.AgentOf(name) {
			return nil
		}
		original = tx.Deployed()
		if own, err = c.separate(original, name); err == nil {
			process.Separate(tx, own)
		}
		return err
	})
	if err != nil {
		return name, err
	}
	if own != nil && own.Manifest.Workspace != nil {
		err := c.WithWorkspace(original, func(w *workspace.Workspace) error { return w.CopyTo(own.Manifest.Workspace.Path) })
		if err != nil {
			c.Log.Warn("the copy's workspace lacks the original's files", "process", name, "workspace", own.Manifest.Workspace.Path, "error", c.Explain(err))
		}
	}
	c.Nudge(ctx, name, wire.Refresh)
	return name, nil
}

// admitDeployments shows admit every manifest that could yet be used: by a run, a rollback,
// a held call or a reverse.
func admitDeployments(tx *journal.Tx, admit func(*manifest.Manifest) error) error {
	digests := map[string]bool{tx.P.Deployment: true}
	if tx.P.Open != nil {
		digests[tx.P.Open.Deployment] = true
	}
	for _, version := range tx.Versions() {
		digests[version.Digest] = true
	}
	tx.EffectsIn(span.Of(1, tx.P.Head), 0, func(e *record.Effect) bool {
		digests[e.Deployment] = true
		return false
	})
	for digest := range digests {
		d, err := tx.Deployment(digest)
		if err != nil {
			// It was pruned, so nothing can use it.
			continue
		}
		if err := admit(&d.Manifest); err != nil {
			return err
		}
	}
	return nil
}

// separate returns a deployment under another name, with a new and empty workspace.
func (c *Core) separate(original *manifest.Deployment, name string) (*manifest.Deployment, error) {
	d := new(*original)
	d.Manifest.Name = name
	if d.Manifest.Workspace == nil {
		return d, nil
	}
	var beside string
	if c.DataDir == "" {
		beside = d.Manifest.Workspace.Path + "-" + name
	}
	dir, err := c.newWorkspace(name, beside)
	d.Manifest.Workspace = &manifest.Workspace{Path: dir, Protect: d.Manifest.Workspace.Protect}
	return d, err
}
