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
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Fork describes a process that starts as a copy of another's view.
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

// forkPoint is where in its original a fork begins.
type forkPoint struct {
	seq        int64
	deployment *manifest.Deployment
	histories  []tree.History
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
	d := new(*cmp.Or(fork.Deployment, from.deployment))
	d.Manifest.Name = fork.Name
	dir, err := c.forkWorkspace(ctx, fork, from, d)
	if err == nil {
		err = claim(d, func() error { return c.createFork(ctx, fork, from.seq, d, job) })
	}
	if err == nil || dir == "" {
		return err
	}
	// The commit may stand although it reported an error, and the copy is then the fork's.
	kept, unknown := Read(context.WithoutCancel(ctx), c, fork.Name, func(tx *journal.Snapshot) (bool, error) {
		w := tx.Deployed().Manifest.Workspace
		return w != nil && w.Path == dir, nil
	})
	if kept || unknown != nil && !fault.Is(unknown, fault.ProcessNotFound) {
		return err
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func forkPointOf(tx *journal.Snapshot, fork Fork) (s forkPoint, err error) {
	if _, exists := tx.Join(fork.Name); exists {
		return s, fault.New(fault.ProcessExists, "there is already a process %q", fork.Name).WithHint("Choose another name.")
	}
	if s.seq, err = rewind.Before(tx, fork.Target); err != nil {
		return s, err
	}
	s.seq = min(s.seq, tx.P.Head+1)
	s.histories = rewind.Since(tx, s.seq)
	s.deployment, err = tx.Deployment(tx.P.Deployment)
	return s, err
}

func (c *Core) createFork(ctx context.Context, fork Fork, seq int64, d *manifest.Deployment, job *Job) error {
	plan := journal.ForkPlan{Name: fork.Name, Origin: fork.Origin, Before: seq, Progress: job.Report}
	return c.Store.Fork(ctx, plan, func(child *journal.Tx) error {
		original, _ := child.Snapshot.Join(fork.Origin.Of)
		var unseen []string
		if !fork.Origin.NoEffects {
			unseen, _ = rewind.Unseen(original, span.Of(1, original.P.Head).Minus(original.Live(record.Conversation, seq)))
		}
		child.Deploy(d, fork.Contents, "forked")
		process.StartFork(child, unseen)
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
	d.Manifest.Workspace = &manifest.Workspace{Path: dir, Protect: d.Manifest.Workspace.Protect}
	if from.deployment.Manifest.Workspace == nil {
		return dir, nil
	}
	if err := c.Files.Finish(ctx, fork.Origin.Of); err != nil {
		return dir, err
	}
	return dir, c.copyWorkspace(ctx, from, dir)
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
func (c *Core) copyWorkspace(ctx context.Context, from forkPoint, dir string) error {
	original, err := c.Files.Workspace(from.deployment)
	if err != nil {
		return err
	}
	if err := errors.Join(original.CopyTo(dir), original.Close()); err != nil {
		return err
	}
	copied := *from.deployment
	copied.Manifest.Workspace = &manifest.Workspace{Path: dir, Protect: copied.Manifest.Workspace.Protect}
	w, err := c.Files.Workspace(&copied)
	if err != nil {
		return err
	}
	defer func() { _ = w.Close() }()
	const stage = "fork"
	r, err := w.Resolve(ctx, from.histories, workspace.Options{Conflicts: "overwrite"}, c.Files.Blobs(ctx, nil))
	blobs := c.Files.Blobs(ctx, r.Contents)
	if err == nil {
		err = w.Stage(stage, r.Changes, blobs)
	}
	if err == nil {
		_, err = w.Place(stage, r.Changes, blobs)
	}
	return errors.Join(err, w.Discard(stage))
}
