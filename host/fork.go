package host

import (
	"context"
	"errors"

	"github.com/unstitch-dev/unstitch/internal/engine"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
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

// Fork starts a new process from a copy of the view at a target, with its own copy of
// the workspace as it was then. It inherits no effects.
func (h *Host) Fork(ctx context.Context, name string, opts ForkOptions) (Status, error) {
	if opts.Name == "" {
		return Status{}, fault.New(fault.MissingField, "the fork needs a name")
	}
	if err := errors.Join(manifest.CheckName(opts.Name), h.online()); err != nil {
		return Status{}, err
	}
	fork := engine.Fork{
		Name: opts.Name, Target: opts.Target, Workspace: opts.Workspace,
		Origin: record.Fork{Of: name, NoTriggers: !opts.Triggers, NoEffects: !opts.Effects},
	}
	if opts.Manifest != "" {
		b, err := h.build(ctx, opts.Manifest)
		if err != nil {
			return Status{}, err
		}
		fork.Deployment, fork.Contents = b.deployment, b.contents
	}
	err := h.engine.Fork(ctx, fork, func(d *manifest.Deployment, commit func() error) error {
		return h.triggers.claim(ctx, opts.Name, wanted(&record.Process{Fork: &fork.Origin}, d), commit)
	})
	if err != nil {
		return Status{}, err
	}
	return h.started(ctx, opts.Name)
}
