package model

import (
	"context"
	"fmt"
	"time"

	"github.com/unstitch-dev/unstitch/internal/watchdog"
)

const (
	// DefaultTimeout is how long a server may be silent, unless model_options.timeout is set.
	DefaultTimeout = 5 * time.Minute
	// keepAliveTimeouts is for how many time-outs a server may send nothing but keep-alives.
	keepAliveTimeouts = 6
	// longestAttempt ends an answer that never does, unless the time-out itself is longer.
	longestAttempt = 2 * time.Hour
)

// timeouts end an attempt whose server has stalled, and leave one alone that is still answering.
type timeouts struct {
	// silence is reset by any byte, and stall by an event that is part of the reply.
	silence *watchdog.Timer
	stall   *watchdog.Timer
	// ceiling bounds the whole attempt.
	ceiling time.Duration
	cancel  context.CancelFunc
}

// startTimeouts returns a context whose cause, if a time-out ends it, is an *Error.
func startTimeouts(ctx context.Context, timeout time.Duration) (context.Context, *timeouts) {
	expired := func(format string, limit time.Duration) error {
		return &Error{Message: fmt.Sprintf(format, limit), Retryable: true}
	}
	t := &timeouts{ceiling: max(longestAttempt, timeout)}
	stall := min(timeout, longestAttempt) * keepAliveTimeouts
	stall = max(stall, timeout)
	ctx, t.cancel = context.WithTimeoutCause(ctx, t.ceiling, expired("the answer did not end within %v", t.ceiling))
	ctx, t.stall = watchdog.Start(ctx, stall, expired("no answer within %v, only keep-alives (model_options.timeout)", stall))
	ctx, t.silence = watchdog.Start(ctx, timeout, expired("no answer within %v (model_options.timeout)", timeout))
	return ctx, t
}

func (t *timeouts) stop() {
	t.silence.Stop()
	t.stall.Stop()
	t.cancel()
}
