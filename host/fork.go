package host

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// ForkOptions describes a fork.
type ForkOptions struct {
	// Name is the new process's.
	Name string `json:"name"`
	// Target is the point to fork just before. Empty means now.
	Target string `json:"target_entry_id,omitempty"`
	// Manifest is the path of another manifest. Its name and workspace are replaced.
	Manifest string `json:"manifest,omitempty"`
	// Workspace is where the copy goes. It defaults to forks/NAME in the data directory.
	Workspace string `json:"workspace,omitempty"`
	// Triggers turns the fork's triggers on, and Effects lets it have effects and
	// reach other processes.
	Triggers bool `json:"triggers,omitempty"`
	Effects  bool `json:"effects,omitempty"`
}

// source is the process that a fork is made from.
type source struct {
	seq        int64
	deployment *manifest.Deployment
	histories  []tree.History
}

// Fork starts a new process from a copy of the view at a target, with its own copy of
// the workspace as it was then. It inherits no effects.
func (h *Host) Fork(ctx context.Context, name string, opts ForkOptions) (Status, error) {
	if opts.Name == "" {
		return Status{}, fault.New(fault.MissingField, "the fork needs a name")
	}
	if err := errors.Join(manifest.CheckName(opts.Name), h.online()); err != nil {
		return Status{}, err
	}
	from, err := read(ctx, h, name, func(tx *journal.Tx) (s source, err error) {
		if _, exists := tx.Join(opts.Name); exists {
			return s, fault.New(fault.ProcessExists, "there is already a process %q", opts.Name).WithHint("Choose another name.")
		}
		if s.seq, err = before(tx, opts.Target); err == nil {
			s.seq = min(s.seq, tx.P.Head+1)
			s.histories = rewind.Since(tx, s.seq)
			s.deployment, err = tx.Deployment(tx.P.Deployment)
		}
		return s, err
	})
	if err != nil {
		return Status{}, err
	}
	b := &build{deployment: new(*from.deployment)}
	if opts.Manifest != "" {
		if b, err = h.build(ctx, opts.Manifest); err != nil {
			return Status{}, err
		}
	}
	b.deployment.Manifest.Name = opts.Name
	discard, err := h.forkWorkspace(ctx, name, from, b.deployment, opts)
	if err != nil {
		return Status{}, err
	}
	if err := h.createFork(ctx, name, from.seq, b, opts); err != nil {
		return Status{}, errors.Join(err, discard())
	}
	return h.started(ctx, opts.Name)
}

func (h *Host) createFork(ctx context.Context, name string, seq int64, b *build, opts ForkOptions) error {
	fork := record.Fork{Of: name, NoTriggers: !opts.Triggers, NoEffects: !opts.Effects}
	return h.triggers.claim(ctx, opts.Name, wanted(&record.Process{Fork: &fork}, b.deployment), func() error {
		return h.core.Store.Write(ctx, name, func(tx *journal.Tx) error {
			if seq < tx.P.Horizon {
				return fault.New(fault.EntryPruned, "the target was pruned while the fork was made")
			}
			child, err := tx.Fork(opts.Name, seq, fork)
			if err == nil {
				child.Deploy(b.deployment, b.contents, "forked")
				child.Start("forked from " + name)
			}
			return err
		})
	})
}

// forkWorkspace gives a fork's deployment a workspace of its own, if it has one. It
// returns a function that removes the copy.
func (h *Host) forkWorkspace(ctx context.Context, name string, from source, d *manifest.Deployment, opts ForkOptions) (discard func() error, err error) {
	if d.Manifest.Workspace == nil {
		return func() error { return nil }, nil
	}
	dir := opts.Workspace
	if dir == "" && h.core.DataDir == "" {
		return nil, fault.New(fault.MissingField, "the fork's workspace needs a place").WithHint("Name one, or give the host a data directory.")
	} else if dir == "" {
		dir = filepath.Join(h.core.DataDir, "forks", opts.Name)
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if held, _ := os.ReadDir(dir); len(held) > 0 {
		return nil, fault.New(fault.InvalidField, "%s is not empty", dir).WithHint("Name a new directory for the fork's workspace.")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fault.New(fault.InvalidField, "cannot make the fork's workspace: %v", err)
	}
	d.Manifest.Workspace = &manifest.Workspace{Path: dir, Protect: d.Manifest.Workspace.Protect}
	discard = func() error { return os.RemoveAll(dir) }
	if from.deployment.Manifest.Workspace == nil {
		return discard, nil
	}
	if err = h.core.FinishFiles(ctx, name); err == nil {
		err = h.copyWorkspace(ctx, from, dir)
	}
	if err != nil {
		return nil, errors.Join(err, discard())
	}
	return discard, nil
}

// copyWorkspace copies the files as they are, and takes the copy back to the target.
func (h *Host) copyWorkspace(ctx context.Context, from source, dir string) error {
	original, err := h.core.Workspace(from.deployment)
	if err != nil {
		return err
	}
	if err := errors.Join(original.CopyTo(dir), original.Close()); err != nil {
		return err
	}
	w, err := workspace.Open(workspace.Config{Root: dir, Protect: from.deployment.Manifest.Workspace.Protect})
	if err != nil {
		return err
	}
	defer func() { _ = w.Close() }()
	const stage = "fork"
	r, err := w.Resolve(from.histories, workspace.Options{Conflicts: "overwrite"}, h.core.Blobs(ctx, nil))
	blobs := h.core.Blobs(ctx, r.Contents)
	if err == nil {
		err = w.Stage(stage, r.Changes, blobs)
	}
	if err == nil {
		_, err = w.Place(stage, r.Changes, blobs)
	}
	return errors.Join(err, w.Discard(stage))
}
