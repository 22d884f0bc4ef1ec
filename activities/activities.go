// Package activities owns every step of a workflow that does I/O. Each may run more
// than once, so each looks in the journal for what an earlier attempt did, and the
// journal refuses a step that comes too late.
//
// Programs use it through package host.
package activities

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/worker"

	"github.com/unstitch-dev/unstitch/internal/core"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

type activities struct{ *core.Core }

// Register adds the activities to a worker.
func Register(r worker.ActivityRegistry, c *core.Core) {
	a := activities{c}
	register(r, a, wire.ReconcileActivity, a.reconcile)
	register(r, a, wire.SignalActivity, a.signal)
	register(r, a, wire.HoldActivity, a.hold)
	register(r, a, wire.ModelActivity, a.model)
	register(r, a, wire.ToolActivity, a.tool)
	register(r, a, wire.ValidateActivity, a.validate)
	register(r, a, wire.ApplyActivity, a.apply)
	register(r, a, wire.RestoreActivity, a.restoreFiles)
	register(r, a, wire.CompensateActivity, a.compensate)
	register(r, a, wire.ReleaseActivity, a.release)
	register(r, a, wire.DeliverActivity, a.deliver)
	register(r, a, wire.EnqueueActivity, a.enqueue)
	register(r, a, wire.ConverseActivity, a.converse)
}

// register gives an activity heartbeats, without which a killed worker's would wait
// out its whole time-out, and keeps secrets out of its errors.
func register[In, Out any](r worker.ActivityRegistry, a activities, name string, fn func(context.Context, In) (Out, error)) {
	r.RegisterActivityWithOptions(func(ctx context.Context, in In) (Out, error) {
		defer every(ctx, time.Second, func() { activity.RecordHeartbeat(ctx) })()
		out, err := fn(ctx, in)
		if _, decided := errors.AsType[*temporal.ApplicationError](err); err == nil || decided || ctx.Err() != nil {
			return out, err
		}
		code := fault.Internal
		if f := fault.As(err); f != nil {
			code = f.Code
		}
		return out, temporal.NewApplicationErrorWithOptions(a.Explain(err), string(code),
			temporal.ApplicationErrorOptions{NonRetryable: code == fault.ProcessNotFound})
	}, activity.RegisterOptions{Name: name})
}

// every calls tick at intervals, until ctx ends or the returned function is called.
func every(ctx context.Context, interval time.Duration, tick func()) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				tick()
			case <-ctx.Done():
				return
			}
		}
	}()
	return stop
}

// retryAfter asks Temporal for another attempt, after a delay unless that is zero.
func retryAfter(message string, delay time.Duration) error {
	return temporal.NewApplicationErrorWithOptions(message, string(fault.Unavailable), temporal.ApplicationErrorOptions{NextRetryDelay: delay})
}

func retried(ctx context.Context) bool { return activity.GetInfo(ctx).Attempt > 1 }

func workflowRun(ctx context.Context) string { return activity.GetInfo(ctx).WorkflowExecution.RunID }

// refusal turns an error that a person can act on into an answer. Any other is
// returned, for Temporal to try again.
func (a activities) refusal(err error) (*wire.Refusal, error) {
	if err == nil || core.Transient(err) {
		return nil, err
	}
	f := fault.As(err)
	return &wire.Refusal{Code: string(f.Code), Message: a.Secrets.Redact(f.Message), Hint: f.Hint}, nil
}
