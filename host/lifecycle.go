package host

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/unstitch-dev/unstitch/internal/engine"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Start starts a stopped process again, with the view that it had. It also makes a thread
// that has had no message yet.
func (h *Host) Start(ctx context.Context, name string, opts StartOptions) (Status, error) {
	if err := h.engine.BeginThread(ctx, name); err != nil {
		return Status{}, err
	}
	want, err := read(ctx, h, name, func(tx *journal.Snapshot) ([]manifest.Trigger, error) {
		return wanted(&record.Process{Fork: tx.P.Fork}, tx.Deployed()), h.online()
	})
	if err == nil {
		err = h.triggers.claim(ctx, name, want, func() error { return h.engine.Start(ctx, name, h.actor(opts.Actor), opts.Fresh) })
	}
	if err != nil {
		return Status{}, err
	}
	return h.started(ctx, name)
}

func (h *Host) started(ctx context.Context, name string) (Status, error) {
	if err := h.temporal.Signal(ctx, name, wire.Refresh, nil); err != nil {
		return Status{}, err
	}
	return h.Status(ctx, name)
}

func (h *Host) actor(name string) string {
	// The cut could leave half a secret.
	h.engine.Redact(&name)
	return fmt.Sprintf("%.*s", rewind.MaxName, cmp.Or(name, defaultActor))
}

// ControlOptions adjusts [Host.Suspend], [Host.Resume] and [Host.Stop].
type ControlOptions struct {
	Actor  string `json:"actor,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Interrupt ends the run in flight, rather than letting it finish.
	Interrupt bool `json:"interrupt,omitempty"`
}

// Suspend keeps runs from starting. Events are still accepted, and wait.
func (h *Host) Suspend(ctx context.Context, name string, opts ControlOptions) (Status, error) {
	return h.control(ctx, name, wire.Suspend, opts)
}

// Resume lifts a suspension, also one that the process imposed on itself.
func (h *Host) Resume(ctx context.Context, name string, opts ControlOptions) (Status, error) {
	return h.control(ctx, name, wire.Resume, opts)
}

// Stop stops a process: it takes no events, but can be looked at and rewound. Stop
// waits up to a minute for the run in flight, and after that reports "stopping".
func (h *Host) Stop(ctx context.Context, name string, opts ControlOptions) (Status, error) {
	if _, err := h.control(ctx, name, wire.Stop, opts); err != nil {
		return Status{}, err
	}
	if err := h.triggers.sync(ctx, name); err != nil || h.online() != nil {
		return h.Status(ctx, name)
	}
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := h.engine.Store.Await(waiting, name, func(tx *journal.Tx) (bool, error) { return !tx.P.Stop || tx.P.State == record.Stopped, nil })
	if err != nil && waiting.Err() == nil {
		return Status{}, err
	}
	return h.Status(ctx, name)
}

func (h *Host) control(ctx context.Context, name, action string, opts ControlOptions) (Status, error) {
	by := engine.Operator{Actor: h.actor(opts.Actor), Note: opts.Reason}
	if err := h.engine.Control(ctx, name, action, by, opts.Interrupt); err != nil {
		return Status{}, err
	}
	return h.Status(ctx, name)
}
