package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Start starts a stopped process again, with the view that it had.
func (h *Host) Start(ctx context.Context, name string, opts StartOptions) (Status, error) {
	want, err := read(ctx, h, name, func(tx *journal.Tx) ([]manifest.Trigger, error) {
		tx.P.Stop = false
		return wanted(tx.P, tx.Deployed()), h.online()
	})
	if err == nil {
		err = h.triggers.claim(ctx, name, want, func() error { return h.restart(ctx, name, opts) })
	}
	if err != nil {
		return Status{}, err
	}
	return h.started(ctx, name)
}

func (h *Host) started(ctx context.Context, name string) (Status, error) {
	if err := h.core.Signal(ctx, name, wire.Refresh, nil); err != nil {
		return Status{}, unreachable(err)
	}
	return h.Status(ctx, name)
}

func (h *Host) restart(ctx context.Context, name string, opts StartOptions) error {
	actor := h.actor(opts.Actor)
	forgets, err := read(ctx, h, name, func(tx *journal.Tx) (bool, error) {
		return opts.Fresh || tx.P.State == record.Stopped && !tx.Deployed().Manifest.Journal.RecoverOnStart, nil
	})
	if err == nil && forgets {
		err = h.forget(ctx, name, actor)
	}
	if err != nil {
		return err
	}
	return h.core.Store.Write(ctx, name, func(tx *journal.Tx) error {
		tx.Start("start by " + actor)
		return nil
	})
}

// forget empties the conversation and the state, at a moment between runs.
func (h *Host) forget(ctx context.Context, name, actor string) error {
	idle := func(tx *journal.Tx) (bool, error) { return tx.P.Open == nil && tx.P.Hold == nil, nil }
	waiting, cancel := context.WithTimeout(ctx, rewind.DefaultWait)
	defer cancel()
	var change *Rewound
	for change == nil {
		err := h.core.Store.Await(waiting, name, idle)
		if errors.Is(err, context.DeadlineExceeded) {
			return fault.New(fault.RewindBusy, "%s was still busy after %s, so it could not start fresh", name, rewind.DefaultWait).
				WithHint("Stop it first.")
		} else if err != nil {
			return err
		}
		if err := h.core.Store.Write(ctx, name, func(tx *journal.Tx) error {
			if ok, _ := idle(tx); !ok {
				return nil
			}
			op := rewind.Forget(tx, actor)
			tx.Announce(op.Seq)
			change = new(tx.Rewound(op))
			return nil
		}); err != nil {
			return err
		}
	}
	h.core.RunHook(ctx, *change)
	return nil
}

func (h *Host) actor(name string) string {
	const most = 200
	return h.core.Secrets.Redact(fmt.Sprintf("%.*s", most, cmp.Or(name, defaultActor)))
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
	err := h.core.Store.Await(waiting, name, func(tx *journal.Tx) (bool, error) { return !tx.P.Stop || tx.P.State == record.Stopped, nil })
	if err != nil && waiting.Err() == nil {
		return Status{}, err
	}
	return h.Status(ctx, name)
}

func (h *Host) control(ctx context.Context, name, action string, opts ControlOptions) (Status, error) {
	if err := h.change(ctx, name, func(tx *journal.Tx) error {
		return h.core.Control(tx, action, h.actor(opts.Actor), opts.Reason, opts.Interrupt)
	}); err != nil {
		return Status{}, err
	}
	return h.Status(ctx, name)
}

// change commits to a process, and has its workflow look.
func (h *Host) change(ctx context.Context, name string, fn func(*journal.Tx) error) error {
	err := h.core.Store.Write(ctx, name, func(tx *journal.Tx) error {
		h.core.Learn(tx.Deployed())
		return fn(tx)
	})
	if err == nil {
		h.core.Nudge(ctx, name, wire.Refresh)
	}
	return err
}
