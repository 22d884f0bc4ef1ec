package host

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/unstitch-dev/unstitch/activities"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/workflows"
)

const (
	// pollers is enough that a busy queue does not starve a run.
	pollers = 8
	// drainTime is how long a closing host lets its activities finish.
	drainTime = 5 * time.Second
	// pollLife is how long after its last poll a worker may still be alive.
	pollLife       = 75 * time.Second
	identityPrefix = "unstitch:"
)

// serve starts the worker, the triggers and the upkeep.
func (h *Host) serve(ctx context.Context, opts Options) error {
	c := h.core
	if err := h.checkQueue(ctx); err != nil {
		return err
	}
	machine, _ := os.Hostname()
	w := worker.New(c.Client, c.TaskQueue, worker.Options{
		Identity:                         fmt.Sprintf("%s%s:%d@%s", identityPrefix, c.Store.Identity(), os.Getpid(), machine),
		Interceptors:                     []interceptor.WorkerInterceptor{workflows.Interceptor()},
		MaxConcurrentWorkflowTaskPollers: pollers,
		MaxConcurrentActivityTaskPollers: pollers,
		MaxHeartbeatThrottleInterval:     time.Second,
		WorkerStopTimeout:                drainTime,
		// Compiling a plugin can keep every core busy for longer than the default.
		DeadlockDetectionTimeout: 30 * time.Second,
	})
	workflows.Register(w)
	activities.Register(w, c)
	if err := w.Start(); err != nil {
		return unreachable(err)
	}
	h.onClose(func() error {
		w.Stop()
		return nil
	})
	if !opts.WorkerOnly {
		h.triggers = newTriggers(c)
		h.onClose(h.triggers.close)
	}

	u := &upkeep{host: h}
	if err := u.resume(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(c.Lifetime)
	var loops sync.WaitGroup
	loops.Go(func() { u.repeat(ctx, "send notifications", dispatchEvery, h.events.kick, u.dispatch) })
	loops.Go(func() { u.repeat(ctx, "wake stalled processes", sweepEvery, nil, u.sweep) })
	if !opts.WorkerOnly {
		loops.Go(func() { u.repeat(ctx, "look after the processes", tendEvery, nil, u.tend) })
	}
	h.onClose(func() error {
		stop()
		loops.Wait()
		return nil
	})
	return nil
}

// checkQueue refuses a task queue that a host with another journal polls. Each would
// get the other's activities, and find nothing of them.
func (h *Host) checkQueue(ctx context.Context) error {
	c := h.core
	queue, err := c.Client.DescribeTaskQueue(ctx, c.TaskQueue, enums.TASK_QUEUE_TYPE_ACTIVITY)
	if err != nil {
		return unreachable(err)
	}
	for _, poller := range queue.GetPollers() {
		rest, ours := strings.CutPrefix(poller.GetIdentity(), identityPrefix)
		journal, where, _ := strings.Cut(rest, ":")
		if ours && journal != c.Store.Identity() && time.Since(poller.GetLastAccessTime().AsTime()) < pollLife {
			return fault.New(fault.InvalidState, "the task queue %q is served by a host with another journal (%s)", c.TaskQueue, where).
				WithHint("Give both the same PostgreSQL journal, or give this one its own task queue and workflow prefix. If that host has just ended, wait %s.", pollLife)
		}
	}
	return nil
}
