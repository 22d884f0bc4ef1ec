package undo

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Fork describes a process that starts as a copy of another's view, and of its threads' views.
type Fork struct {
	Name   string
	Origin record.Fork
	// Target is the point to fork just before, or empty for now.
	Target string
	// Workspace is where the copy of the files goes, or empty for the data directory.
	Workspace string
	// Deployment and Contents replace the original's, if they are set.
	Deployment *manifest.Deployment
	Contents   [][]byte
}

// Fork copies a workspace, and creates and starts the new process. The commit goes through
// claim, which can first take what the deployment's triggers need.
func (c *Core) Fork(ctx context.Context, fork Fork, claim func(d *manifest.Deployment, commit func() error) error) error {
	fork.Origin.Of = record.StoredName(fork.Origin.Of)
	// A second request for the same fork waits, and then finds the first one's process.
	unlock, err := c.forking.Lock(ctx, fork.Name)
	if err != nil {
		return err
	}
	defer unlock()
	job, end := c.StartJob("fork", fork.Name)
	defer end()
	from, err := Read(ctx, c, fork.Origin.Of, func(tx *journal.Snapshot) (forkPoint, error) { return forkPointOf(tx, fork) })
	if err != nil {
		return err
	}
	d := new(*cmp.Or(fork.Deployment, from.deployment).Stored())
	d.Manifest.Name = fork.Name
	dir, err := c.forkWorkspace(ctx, fork, from, d)
	if err == nil {
		err = claim(d, func() error { return c.createFork(ctx, fork, from, d, job) })
	}
	if err == nil || dir == "" {
		return err
	}
	// The commit may stand although it reported an error, and the copy is then the fork's.
	kept, unknown := Read(context.WithoutCancel(ctx), c, fork.Name, func(tx *journal.Snapshot) (bool, error) {
		w := tx.Deployed().Stored().Manifest.Workspace
		return w != nil && w.Path == dir, nil
	})
	if kept || unknown != nil && !fault.Is(unknown, fault.ProcessNotFound) {
		return err
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func (c *Core) createFork(ctx context.Context, fork Fork, from forkPoint, d *manifest.Deployment, job *Job) error {
	plan := journal.ForkPlan{Name: fork.Name, Origin: fork.Origin, Before: from.seq, Progress: job.Report, Threads: from.threads}
	return c.Store.Fork(ctx, plan, func(child *journal.Tx) error {
		original, _ := child.Snapshot.Join(fork.Origin.Of)
		child.Deploy(d, fork.Contents, "forked")
		process.StartFork(child, unseenBy(fork.Origin, original, from.seq))
		process.InheritUndone(child, original, from.seq)
		points := map[string]journal.ForkPlan{}
		for _, point := range from.threads {
			points[point.Name] = point
		}
		for _, thread := range threadsOf(child) {
			if source, ok := child.Snapshot.Join(points[thread.P.Thread].Origin.Of); ok {
				process.InheritUndone(thread, source, points[thread.P.Thread].Before)
			}
			if err := process.BeginThread(thread); err != nil {
				return err
			}
		}
		return nil
	})
}

// forkWorkspace gives a fork's deployment a workspace of its own, if it has one. It returns
// the directory once that is this request's to remove, also with an error.
func (c *Core) forkWorkspace(ctx context.Context, fork Fork, from forkPoint, d *manifest.Deployment) (dir string, err error) {
	if d.Manifest.Workspace == nil {
		return "", nil
	}
	if dir, err = c.newWorkspace(fork.Name, fork.Workspace); err != nil {
		return "", err
	}
	d.Manifest.Workspace = movedTo(dir, d.Manifest.Workspace)
	original := from.deployment.Stored().Manifest.Workspace
	if original == nil {
		return dir, nil
	}
	// The copy is laid out as its files are, and a fork of one thread has only that thread's.
	d.Manifest.Workspace.PerThread = original.PerThread
	if record.IsThread(fork.Origin.Of) {
		d.Manifest.Workspace.PerThread = ""
	}
	if err := c.Files.Finish(ctx, fork.Origin.Of); err != nil {
		return dir, err
	}
	for _, thread := range from.threads {
		if err := c.Files.Finish(ctx, thread.Origin.Of); err != nil {
			return dir, err
		}
	}
	for key, histories := range from.histories {
		source := from.deployment
		if key != "" {
			source = source.Stored().For(key)
		}
		if err := c.copyWorkspace(ctx, source, histories, d.For(key).Manifest.Workspace.Path); err != nil {
			return dir, err
		}
	}
	return dir, nil
}

// newWorkspace makes an empty directory for a copy of a process, in the data directory
// unless one is named.
func (c *Core) newWorkspace(name, dir string) (string, error) {
	if dir == "" && c.DataDir == "" {
		return "", fault.New(fault.MissingField, "the workspace of %s needs a place", name).WithHint("Name one, or give the host a data directory.")
	}
	dir, err := filepath.Abs(cmp.Or(dir, filepath.Join(c.DataDir, "forks", name)))
	if err != nil {
		return "", err
	}
	if held, _ := os.ReadDir(dir); len(held) > 0 {
		return "", fault.New(fault.InvalidField, "%s is not empty", dir).WithHint("Name a new directory for the workspace of %s.", name)
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", fault.New(fault.InvalidField, "cannot make the workspace of %s: %v", name, err).Because(err)
	}
	return dir, nil
}

// copyWorkspace copies the files as they are, and takes the copy back to the target.
func (c *Core) copyWorkspace(ctx context.Context, source *manifest.Deployment, histories []tree.History, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	original, err := c.Files.Workspace(source)
	if err != nil {
		return err
	}
	if err := errors.Join(original.CopyTo(dir), original.Close()); err != nil {
		return err
	}
	copied := *source
	copied.Manifest.Workspace = &manifest.Workspace{Path: dir, Protect: copied.Manifest.Workspace.Protect}
	w, err := c.Files.Workspace(&copied)
	if err != nil {
		return err
	}
	defer func() { _ = w.Close() }()
	const stage = "fork"
	r, err := w.Resolve(ctx, histories, workspace.Options{Conflicts: "overwrite"}, c.Files.Blobs(ctx, nil))
	blobs := c.Files.Blobs(ctx, r.Contents)
	if err == nil {
		err = w.Stage(stage, r.Changes, blobs)
	}
	if err == nil {
		_, err = w.Place(stage, r.Changes, blobs)
	}
	return errors.Join(err, w.Discard(stage))
}
