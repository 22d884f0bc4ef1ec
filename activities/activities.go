// Package activities owns the adapters between Temporal and the engine: it gives each
// step its attempt and its heartbeats, and turns the step's error into a retry or a
// failure. The rules are the engine's.
//
// Programs use it through package host.
package activities

import (
	"context"
	"errors"
	"sync/atomic"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/unstitch-dev/unstitch/internal/engine"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

type activities struct {
	engine *engine.Engine
	client client.Client
	// noted says that the journal has the namespace.
	noted *atomic.Bool
}

// Register adds the activities to a worker.
func Register(r worker.ActivityRegistry, e *engine.Engine, c client.Client) {
	a := activities{engine: e, client: c, noted: &atomic.Bool{}}
	register(r, a, wire.ReconcileActivity, withAttempt(e.Reconcile))
	register(r, a, wire.SignalActivity, a.signal)
	register(r, a, wire.IdentifyActivity, a.identify)
	register(r, a, wire.RunActivity, withAttempt(e.Advance))
	register(r, a, wire.SendActivity, withAttempt(e.SendHeld))
	register(r, a, wire.ValidateActivity, withAttempt(e.Validate))
	register(r, a, wire.SuspendActivity, e.Suspend)
	register(r, a, wire.ApplyActivity, withAttempt(e.Apply))
	register(r, a, wire.AcrossActivity, withAttempt(e.ApplyToThreads))
	register(r, a, wire.CompensateActivity, withAttempt(e.Compensate))
	register(r, a, wire.ReleaseActivity, a.release)
	register(r, a, wire.DeliverActivity, a.deliver)
	register(r, a, wire.EnqueueActivity, a.enqueue)
	register(r, a, wire.ConverseActivity, a.converse)

	// Only workflows of format 1 schedule these.
	register(r, a, wire.HoldActivity, e.GrantHold)
	register(r, a, wire.RestoreActivity, withAttempt(e.RestoreFiles))
	register(r, a, wire.ModelActivity, a.handOver)
	register(r, a, wire.ToolActivity, a.handOver)
}

func register[In, Out any](r worker.ActivityRegistry, a activities, name string, step func(context.Context, In) (Out, error)) {
	r.RegisterActivityWithOptions(func(ctx context.Context, in In) (Out, error) {
		defer heartbeat(ctx, a.client)()
		a.noteNamespace(ctx)
		out, err := step(ctx, in)
		a.engine.Redact(&out)
		if errors.Is(err, activity.ErrResultPending) || ctx.Err() != nil {
			return out, err
		}
		verdict := failure(a.engine, err, attempt(ctx).Number)
		if waiting, ok := any(in).(wire.OfProcess); ok {
			a.engine.NoteAttempt(ctx, waiting.Process(), name, attempt(ctx), lasting(err, verdict))
		}
		return out, verdict
	}, activity.RegisterOptions{Name: name})
}

// noteNamespace saves the namespace, which a client does not tell. The next host needs it
// to fail the activities that die with this one.
func (a activities) noteNamespace(ctx context.Context) {
	if !a.noted.Load() {
		err := a.engine.Store.SetNamespace(ctx, activity.GetInfo(ctx).Namespace)
		a.noted.Store(err == nil)
	}
}

func attempt(ctx context.Context) engine.Attempt {
	info := activity.GetInfo(ctx)
	return engine.Attempt{Owner: info.WorkflowExecution.RunID, Number: int(info.Attempt)}
}

func withAttempt[In, Out any](step func(context.Context, engine.Attempt, In) (Out, error)) func(context.Context, In) (Out, error) {
	return func(ctx context.Context, in In) (Out, error) { return step(ctx, attempt(ctx), in) }
}

// finalError is a failure that no further attempt would mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// failure tells Temporal whether to try a step again. What is unavailable or full is
// waited for. Any other error gets a few attempts, and then ends the step.
func failure(e *engine.Engine, err error, attempt int) error {
	if err == nil {
		return nil
	}
	code := fault.Internal
	if f := fault.As(err); f != nil {
		code = f.Code
	}
	var options temporal.ApplicationErrorOptions
	if retry, ok := errors.AsType[*engine.RetryError](err); ok {
		code, options.NextRetryDelay = fault.Unavailable, retry.After
	}
	_, final := errors.AsType[finalError](err)
	if code != fault.Unavailable && code != fault.QueueFull {
		options.NonRetryable = final || code == fault.ProcessNotFound || attempt >= engine.MaxAttempts
	}
	return temporal.NewApplicationErrorWithOptions(e.Explain(err), string(code), options)
}

// lasting returns a step's error if the step will be tried again for it. A service that
// asks for another attempt gets only a few, and the ledger tells of those.
func lasting(err, verdict error) error {
	retried, ok := errors.AsType[*temporal.ApplicationError](verdict)
	_, asked := errors.AsType[*engine.RetryError](err)
	if !ok || asked || retried.NonRetryable() {
		return nil
	}
	return err
}

// final makes an error that a person has to act on end its workflow at once.
func final(err error) error {
	if err == nil || fault.Transient(err) {
		return err
	}
	return finalError{err}
}

func (a activities) release(ctx context.Context, in wire.ReleaseInput) (struct{}, error) {
	return struct{}{}, a.engine.Release(ctx, in)
}

// handOver ends the steps of format 1. The status names the present format and the open
// run, so the workflow goes on with that run in the present way.
func (a activities) handOver(ctx context.Context, in wire.StepInput) (wire.Step, error) {
	status, err := a.engine.Status(ctx, in.Name, 0)
	return wire.Step{Ended: true, Status: &status}, err
}

// enqueue accepts a schedule's tick. Temporal names each tick's workflow after its time,
// so that is the event's id.
func (a activities) enqueue(ctx context.Context, tick wire.Tick) (bool, error) {
	info := activity.GetInfo(ctx)
	accepted, err := a.engine.Tick(ctx, tick, info.WorkflowExecution.ID, info.ScheduledTime)
	return accepted, final(err)
}

func (a activities) deliver(ctx context.Context, n wire.Notification) (int, error) {
	status, err := a.engine.Deliver(ctx, n)
	return status, final(err)
}
