// Package activities owns the adapters between Temporal and our steps: it gives each
// step its attempt and its heartbeats, adds what the web UI shows, and turns the step's error
// into a retry or a failure. It holds no rule.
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

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

type activities struct {
	core   *undo.Core
	runner *agent.Runner
	client client.Client
	// noted says that the journal has the namespace.
	noted *atomic.Bool
}

// Register adds the activities to a worker.
func Register(r worker.ActivityRegistry, core *undo.Core, runner *agent.Runner, c client.Client) {
	a := activities{core: core, runner: runner, client: c, noted: &atomic.Bool{}}
	register(r, a, wire.ReconcileActivity, a.reconcile)
	register(r, a, wire.SignalActivity, a.signal)
	register(r, a, wire.IdentifyActivity, a.nameRequest)
	register(r, a, wire.RunActivity, a.advance)
	register(r, a, wire.SendActivity, a.sendHeld)
	register(r, a, wire.ValidateActivity, a.validate)
	register(r, a, wire.SuspendActivity, core.Suspend)
	register(r, a, wire.ApplyActivity, a.apply)
	register(r, a, wire.AcrossActivity, a.applyToThreads)
	register(r, a, wire.CompensateActivity, a.compensate)
	register(r, a, wire.ReleaseActivity, a.release)
	register(r, a, wire.DeliverActivity, a.deliver)
	register(r, a, wire.EnqueueActivity, a.enqueue)
	register(r, a, wire.ConverseActivity, a.converse)

	// Only workflows of format 1 schedule these.
	register(r, a, wire.HoldActivity, a.grantHold)
	register(r, a, wire.RestoreActivity, a.restoreFiles)
	register(r, a, wire.ModelActivity, a.handOver)
	register(r, a, wire.ToolActivity, a.handOver)
}

func register[In, Out any](r worker.ActivityRegistry, a activities, name string, step func(context.Context, In) (Out, error)) {
	r.RegisterActivityWithOptions(func(ctx context.Context, in In) (Out, error) {
		defer heartbeat(ctx, a.client)()
		a.noteNamespace(ctx)
		out, err := step(ctx, in)
		a.core.Redact(&out)
		if errors.Is(err, activity.ErrResultPending) || ctx.Err() != nil {
			return out, err
		}
		verdict := failure(a.core, err, attempt(ctx).Number)
		if waiting, ok := any(in).(wire.OfProcess); ok {
			a.core.NoteAttempt(ctx, waiting.Process(), name, attempt(ctx), lasting(err, verdict))
		}
		return out, verdict
	}, activity.RegisterOptions{Name: name})
}

// noteNamespace saves the namespace, which a client does not tell. The next host needs it
// to fail the activities that die with this one.
func (a activities) noteNamespace(ctx context.Context) {
	if !a.noted.Load() {
		err := a.core.Store.SetNamespace(ctx, activity.GetInfo(ctx).Namespace)
		a.noted.Store(err == nil)
	}
}

func attempt(ctx context.Context) undo.Attempt {
	info := activity.GetInfo(ctx)
	return undo.Attempt{Owner: info.WorkflowExecution.RunID, Number: int(info.Attempt)}
}

// finalError is a failure that no further attempt would mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// failure tells Temporal whether to try a step again. What is unavailable or full is
// waited for. Any other error gets a few attempts, and then ends the step.
func failure(e *undo.Core, err error, attempt int) error {
	if err == nil {
		return nil
	}
	code := fault.Internal
	if f := fault.As(err); f != nil {
		code = f.Code
	}
	var options temporal.ApplicationErrorOptions
	if retry, ok := errors.AsType[*undo.RetryError](err); ok {
		code, options.NextRetryDelay = fault.Unavailable, retry.After
	}
	_, final := errors.AsType[finalError](err)
	if code != fault.Unavailable && code != fault.QueueFull {
		options.NonRetryable = final || code == fault.ProcessNotFound || attempt >= undo.MaxAttempts
	}
	return temporal.NewApplicationErrorWithOptions(e.Explain(err), string(code), options)
}

// lasting returns a step's error if the step will be tried again for it. A service that
// asks for another attempt gets only a few, and the ledger tells of those.
func lasting(err, verdict error) error {
	retried, ok := errors.AsType[*temporal.ApplicationError](verdict)
	_, asked := errors.AsType[*undo.RetryError](err)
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

// handOver ends the steps of format 1. The status names the present format and the open
// run, so the workflow goes on with that run in the present way.
func (a activities) handOver(ctx context.Context, in wire.StepInput) (wire.Step, error) {
	status, err := a.status(ctx, in.Name, 0)
	return wire.Step{Ended: true, Status: &status}, err
}

// enqueue accepts a schedule's tick. Temporal names each tick's workflow after its time,
// so that is the event's id.
func (a activities) enqueue(ctx context.Context, tick wire.Tick) (bool, error) {
	info := activity.GetInfo(ctx)
	accepted, err := a.runner.Tick(ctx, tick, info.WorkflowExecution.ID, info.ScheduledTime)
	return accepted, final(err)
}

func (a activities) deliver(ctx context.Context, n wire.Notification) (int, error) {
	status, err := a.runner.Deliver(ctx, n)
	return status, final(err)
}
