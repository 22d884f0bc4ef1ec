package host

import (
	"context"
	"errors"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/undo"
)

// Fork starts a new process from a copy of the view at a target, with its own copy of
// the workspace as it was then. It inherits no effects.
func (h *Host) Fork(ctx context.Context, name string, opts ForkOptions) (Status, error) {
	if opts.Name == "" {
		return Status{}, fault.New(fault.MissingField, "the fork needs a name")
	}
	if err := errors.Join(manifest.CheckName(opts.Name), h.online()); err != nil {
		return Status{}, err
	}
	fork := undo.Fork{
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
	err := h.core.Fork(ctx, fork, func(d *manifest.Deployment, commit func() error) error {
		return h.triggers.claim(ctx, opts.Name, service.WantedTriggers(&record.Process{Fork: &fork.Origin}, d), commit)
	})
	if err != nil {
		return Status{}, err
	}
	return h.started(ctx, opts.Name)
}
