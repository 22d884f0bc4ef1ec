// Package watchdog ends work that has gone silent, however long it has been going on.
package watchdog

import (
	"context"
	"time"
)

// Timer cancels a context unless it is reset in time. It is safe for concurrent use.
type Timer struct {
	timer  *time.Timer
	limit  time.Duration
	cancel context.CancelCauseFunc
}

// Start returns a context that ends with cause once limit passes without a Reset. The caller
// stops the timer.
func Start(ctx context.Context, limit time.Duration, cause error) (context.Context, *Timer) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(limit, func() { cancel(cause) })
	return ctx, &Timer{timer: timer, limit: limit, cancel: cancel}
}

// Reset notes a sign of life.
func (t *Timer) Reset() { t.timer.Reset(t.limit) }

// Stop ends the context.
func (t *Timer) Stop() {
	t.timer.Stop()
	t.cancel(nil)
}
