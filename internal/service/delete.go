package service

import (
	"context"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
)

// CanDelete reports whether [Service.Delete] would leave no trace of an agent or its threads. That
// holds for an attached one in a journal that no host has run on, so that Temporal knows nothing of it.
func (s *Service) CanDelete(ctx context.Context, agent string) (bool, error) {
	attached, err := s.IsAttached(ctx, agent)
	if err != nil || !attached {
		return false, err
	}
	namespace, err := s.core.Store.Namespace(ctx)
	return namespace == "", err
}

// Delete erases a thread, or an agent with all its threads, for good. It needs a host unless
// [Service.CanDelete] says otherwise. If it fails halfway, calling it again does the rest.
func (s *Service) Delete(ctx context.Context, name string, opts DeleteOptions) (Deleted, error) {
	alone, err := s.CanDelete(ctx, record.AgentOf(name))
	if err != nil {
		return Deleted{}, err
	}
	if !alone {
		return Deleted{}, undo.ErrNoHost()
	}
	deleted, err := Erase(ctx, s.core, name, opts)
	if err != nil {
		return Deleted{}, err
	}
	return deleted, s.core.Store.Scrub(ctx)
}

// Erase is the journal's part of a deletion. It succeeds for what was erased before.
func Erase(ctx context.Context, core *undo.Core, name string, opts DeleteOptions) (Deleted, error) {
	erased, err := core.Erase(ctx, name, core.Actor(opts.Actor), opts.Force)
	if fault.Is(err, fault.ProcessNotFound) {
		if before, _ := core.Store.WasErased(ctx, name); before {
			err = nil
		}
	}
	if err != nil {
		return Deleted{}, err
	}
	return Deleted{
		Threads:       erased.Threads,
		Runs:          erased.Runs,
		Entries:       erased.Entries,
		Workspaces:    erased.Workspaces,
		KeptWorkspace: erased.Kept,
	}, nil
}
