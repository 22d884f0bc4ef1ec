package service

import (
	"cmp"
	"context"
	"time"

	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Plan returns what an operation would change. It changes nothing, and needs no host. If the
// operation would be refused, the plan's Refusal says why.
func (s *Service) Plan(ctx context.Context, name string, req wire.Request) (journal.Plan, error) {
	name, req, err := s.aim(ctx, name, req)
	if err == nil {
		err = rewind.Check(req)
	}
	if err != nil {
		return journal.Plan{}, err
	}
	attached, err := s.IsAttached(ctx, name)
	if err == nil && attached {
		err = turn.Recorder{Core: s.core}.CatchUp(ctx)
	}
	if err != nil {
		return journal.Plan{}, err
	}
	if req.Threads != "" {
		plan, err := s.core.PlanAcross(ctx, name, req, time.Now())
		s.core.Redact(&plan)
		return plan, err
	}
	req.DryRun = true
	prepared, err := s.core.Prepare(ctx, name, req, 0)
	if err != nil {
		return journal.Plan{}, err
	}
	s.core.Redact(&prepared.Plan)
	return prepared.Plan, nil
}

// Apply suspends the process, commits an operation, resumes the process, and waits for the end.
// For a hosted agent it takes the same path as a signal, and goes on if ctx ends first; a
// RequestID makes it safe to ask again.
func (s *Service) Apply(ctx context.Context, name string, req wire.Request) (journal.Result, error) {
	name, req, err := s.aim(ctx, name, req)
	if err != nil {
		return journal.Result{}, err
	}
	id, answer, err := s.ask(ctx, name, req)
	if err != nil {
		return journal.Result{}, err
	}
	return read(context.WithoutCancel(ctx), s, name, func(tx *journal.Snapshot) (journal.Result, error) { return undo.Result(tx, id, req, answer) })
}

// ask has a process's own driver carry out a request.
func (s *Service) ask(ctx context.Context, name string, req wire.Request) (id string, answer wire.Answer, err error) {
	req.Actor = cmp.Or(req.Actor, s.core.Actor(""))
	if err := rewind.Check(req); err != nil {
		return "", answer, err
	}
	attached, err := s.IsAttached(ctx, name)
	if err != nil {
		return "", answer, err
	}
	var driver undo.Driver = s.hosting
	if attached {
		driver = turn.Recorder{Core: s.core}
	}
	return s.core.Ask(ctx, driver, name, req)
}

// IsAttached reports whether a process is an attached agent or one of its sessions, whose
// operations need no host.
func (s *Service) IsAttached(ctx context.Context, name string) (bool, error) {
	if name == Project {
		return true, nil
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) (bool, error) { return tx.P.Attached != nil, nil })
}

// Operation returns the result of an operation that was applied to a process, with its effects as
// they stand now. It is read from the journal, so it lasts as long as the history does.
func (s *Service) Operation(ctx context.Context, name, id string) (journal.Result, error) {
	stored := func(tx *journal.Snapshot) (journal.Result, error) { return undo.StoredResult(tx, id) }
	if name == Project {
		return readProject(ctx, s, stored)
	}
	return read(ctx, s, name, stored)
}
