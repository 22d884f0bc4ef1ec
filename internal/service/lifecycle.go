package service

import (
	"context"

	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// ControlOptions adjusts [Service.Suspend], [Service.Resume] and [Service.Stop].
type ControlOptions struct {
	Actor  string `json:"actor,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Interrupt ends the run in flight, rather than letting it finish.
	Interrupt bool `json:"interrupt,omitempty"`
}

// Suspend keeps runs from starting. Events are still accepted, and wait.
func (s *Service) Suspend(ctx context.Context, name string, opts ControlOptions) (Status, error) {
	return s.control(ctx, name, wire.Suspend, opts)
}

// Resume lifts a suspension, also one that the process imposed on itself.
func (s *Service) Resume(ctx context.Context, name string, opts ControlOptions) (Status, error) {
	return s.control(ctx, name, wire.Resume, opts)
}

func (s *Service) control(ctx context.Context, name, action string, opts ControlOptions) (Status, error) {
	by := undo.Operator{Actor: s.core.Actor(opts.Actor), Note: opts.Reason}
	if err := s.core.Control(ctx, name, action, by, opts.Interrupt); err != nil {
		return Status{}, err
	}
	return s.Status(ctx, name)
}

// Stop stops a process once its run has ended. It takes no events then, but can be looked at
// and rewound.
func (s *Service) Stop(ctx context.Context, name string, opts ControlOptions) (Status, error) {
	return s.control(ctx, name, wire.Stop, opts)
}
