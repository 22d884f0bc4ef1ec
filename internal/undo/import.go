package undo

import (
	"context"
	"io"
	"os"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Import creates a process with its threads from an export, and returns its name. An empty name keeps
// the exported one. Under another name the process is a copy, which gets a workspace of its own.
// Admit can refuse any of the manifests that come with it.
func (c *Core) Import(ctx context.Context, export io.Reader, name string, admit func(*manifest.Manifest) error) (string, error) {
	var original, own *manifest.Deployment
	var keys []string
	err := c.Store.Import(ctx, export, name, func(tx *journal.Tx) (err error) {
		name = tx.P.Name
		threads := threadsOf(tx)
		if err := admitDeployments(append(threads, tx), admit); err != nil {
			return err
		}
		process.Arrive(tx, threads)
		if tx.Deployed().Manifest.Name == record.AgentOf(name) {
			return nil
		}
		for _, thread := range threads {
			keys = append(keys, thread.P.Thread)
		}
		original = tx.Deployed().Stored()
		if key := tx.P.WasThread; key != "" {
			// Of a workspace for each thread, it takes only its own.
			original = original.For(key)
		}
		own, err = c.separate(original, name)
		if err != nil {
			return err
		}
		return process.Separate(tx, threads, own)
	})
	if err != nil {
		return name, err
	}
	if own != nil && own.Manifest.Workspace != nil {
		c.copyFiles(original, own, keys)
	}
	c.Nudge(ctx, name, wire.Refresh)
	return name, nil
}

// threadsOf joins all of an agent's threads.
func threadsOf(tx *journal.Tx) (threads []*journal.Tx) {
	for _, name := range tx.ThreadNames() {
		if thread, ok := tx.Join(name); ok {
			threads = append(threads, thread)
		}
	}
	return threads
}

// copyFiles gives a copy its original's files, and its threads theirs if they have their own.
func (c *Core) copyFiles(original, own *manifest.Deployment, keys []string) {
	if own.Manifest.Workspace.PerThread == "" {
		keys = nil
	}
	for _, key := range append(keys, "") {
		dir := own.For(key).Manifest.Workspace.Path
		err := os.MkdirAll(dir, 0o755)
		if err == nil {
			err = c.WithWorkspace(original.For(key), func(w *workspace.Workspace) error { return w.CopyTo(dir) })
		}
		if err != nil {
			c.Log.Warn("the copy's workspace lacks the original's files", "process", own.Manifest.Name, "error", c.Explain(err))
		}
	}
}

// admitDeployments shows admit every manifest that could yet be used: by a run, a rollback,
// a held call or a reverse.
func admitDeployments(members []*journal.Tx, admit func(*manifest.Manifest) error) error {
	tx := members[0]
	digests := map[string]bool{}
	for _, version := range tx.Versions() {
		digests[version.Digest] = true
	}
	for _, member := range members {
		digests[member.P.Deployment] = true
		if member.P.Open != nil {
			digests[member.P.Open.Deployment] = true
		}
		member.EffectsIn(span.Of(1, member.P.Head), 0, func(e *record.Effect) bool {
			digests[e.Deployment] = true
			if e.Compensation != nil && e.Compensation.Deployment != "" {
				digests[e.Compensation.Deployment] = true
			}
			return false
		})
	}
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
	d.Manifest.Workspace = movedTo(dir, d.Manifest.Workspace)
	return d, err
}

// movedTo returns a workspace in another directory, with the same rules.
func movedTo(dir string, w *manifest.Workspace) *manifest.Workspace {
	return &manifest.Workspace{Path: dir, Protect: w.Protect, PerThread: w.PerThread}
}
