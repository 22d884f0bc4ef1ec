package rig

import (
	"context"
	"errors"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// hosting has the local driver take operations through their steps. It sets no trigger up,
// but agents still get each other's messages.
type hosting struct {
	service.NoHost
	core *undo.Core
}

func (h hosting) Drive(ctx context.Context, op undo.Operation) error { return h.core.Drive(ctx, op) }

// workflows stands in for Temporal.
type workflows struct {
	undo.NoWorkflows
	rig *Rig
}

// Signal makes the held calls that were released, since whoever released them waits for that.
// All other work waits for [Rig.Settle].
func (w workflows) Signal(ctx context.Context, name, _ string, _ any) error {
	p, err := w.rig.process(ctx, name)
	if err != nil || p.SendsAt() != record.AtOnce {
		return err
	}
	return w.rig.sendDue(w.rig.Ctx, name)
}

func (r *Rig) process(ctx context.Context, name string) (*record.Process, error) {
	return undo.Read(ctx, r.Core, name, func(tx *journal.Snapshot) (*record.Process, error) { return tx.P, nil })
}

// Settle takes the steps of every run, until each has ended or waits for a person. It leaves
// out a process whose steps another goroutine is taking.
func (r *Rig) Settle() {
	r.t.Helper()
	check.OK(r.t, r.settle())
}

func (r *Rig) settle() error {
	for again := true; again; {
		again = false
		busy, err := r.Core.Store.Busy(r.Ctx)
		if err != nil {
			return err
		}
		for _, p := range busy {
			moved, err := r.stepIfFree(p.Name)
			if err != nil {
				return err
			}
			again = again || moved
		}
	}
	return nil
}

// claim reports whether the caller may take a process's steps. If so it must call takeSteps.
func (r *Rig) claim(name string) bool {
	_, taken := r.stepping.LoadOrStore(name, true)
	return !taken
}

func (r *Rig) stepIfFree(name string) (moved bool, err error) {
	if !r.claim(name) {
		return false, nil
	}
	return r.takeSteps(r.Ctx, name)
}

// takeSteps does what a process's workflow does for its runs, and ends the claim on it.
func (r *Rig) takeSteps(ctx context.Context, name string) (moved bool, err error) {
	defer r.stepping.Delete(name)
	for {
		p, err := r.process(ctx, name)
		if err != nil || !hasStep(p) {
			return moved, err
		}
		moved = true
		if err := r.awaitProvider(ctx, p); err != nil {
			return moved, err
		}
		step := wire.StepInput{Name: name, Run: p.Runs + 1}
		if p.Open != nil {
			step.Run = p.Open.Number
		}
		if err := r.advance(ctx, step); err != nil {
			return moved, err
		}
	}
}

func hasStep(p *record.Process) bool {
	if approval := p.WaitingApproval(); approval != nil {
		return time.Now().After(approval.Deadline)
	}
	return p.Attached == nil && !p.InClientTurn() && (p.Open != nil || p.Ready())
}

// awaitProvider waits until a run may ask its model again, or has been interrupted.
func (r *Rig) awaitProvider(ctx context.Context, p *record.Process) error {
	if p.Open == nil || p.Open.Outage == nil {
		return nil
	}
	waiting, cancel := context.WithDeadline(ctx, p.Open.Outage.NextAttempt)
	defer cancel()
	err := r.Core.Store.Await(waiting, p.Name, func(tx *journal.Tx) (bool, error) { return !tx.IsOpen(p.Open.Number), nil })
	if waiting.Err() != nil {
		return ctx.Err()
	}
	return err
}

// advance tries a step as often as Temporal would, with no pauses.
func (r *Rig) advance(ctx context.Context, step wire.StepInput) error {
	by := undo.Attempt{Number: 1}
	if _, cut := r.cutShort.LoadAndDelete(step.Name); cut {
		by.Number++
	}
	for ; ; by.Number++ {
		err := r.Runner.Advance(ctx, by, step)
		if ctx.Err() != nil {
			r.cutShort.Store(step.Name, true)
			return ctx.Err()
		}
		if err == nil || by.Number >= undo.MaxAttempts {
			return err
		}
	}
}

// inBackground takes a claimed process's steps until it has none, or the host stops.
func (r *Rig) inBackground(name string) {
	r.Core.Go(func(ctx context.Context) {
		_, err := r.takeSteps(ctx, name)
		if err != nil && !errors.Is(ctx.Err(), context.Canceled) {
			r.t.Errorf("a run of %s: %v", name, err)
		}
	})
}

// SendDue makes the held calls whose time has come.
func (r *Rig) SendDue() {
	r.t.Helper()
	for _, p := range check.Must(r.Core.Store.Busy(r.Ctx))(r.t) {
		check.OK(r.t, r.sendDue(r.Ctx, p.Name))
	}
}

func (r *Rig) sendDue(ctx context.Context, name string) error {
	for by := (undo.Attempt{Number: 1}); ; {
		p, err := r.process(ctx, name)
		if err != nil || p.SendsAt() == 0 || p.SendsAt() > time.Now().UnixMicro() {
			return err
		}
		err = r.Runner.SendHeld(ctx, by, wire.StepInput{Name: name})
		switch {
		case err == nil:
			by.Number = 1
		case by.Number < undo.MaxAttempts:
			by.Number++
		default:
			return err
		}
	}
}
