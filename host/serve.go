package host

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/worker"

	"github.com/unstitch-dev/unstitch/activities"
	"github.com/unstitch-dev/unstitch/internal/datadir"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/workflows"
)

const (
	// pollers is enough that a busy queue does not starve a run. In a burst, workflow tasks get up
	// to burstPollers, since Temporal has to store each task for which none is waiting.
	pollers, burstPollers  = 8, 256
	defaultSlots, maxSlots = 4000, 1_000_000
	// drainTime is how long a closing host lets its activities finish.
	drainTime = 5 * time.Second
	// pollLife is how long after its last poll a worker may still be alive.
	pollLife       = 75 * time.Second
	identityPrefix = "unstitch:"
)

// serve starts the worker, the triggers and the upkeep.
func (h *Host) serve(ctx context.Context, opts Options) error {
	if opts.WorkerSlots < 0 || opts.WorkerSlots > maxSlots {
		return fault.New(fault.InvalidField, "a host cannot have %d worker slots", opts.WorkerSlots).WithHint("Give 1 to %d.", maxSlots)
	}
	if err := h.checkQueue(ctx); err != nil {
		return err
	}
	machine, _ := os.Hostname()
	u := &upkeep{host: h, identity: fmt.Sprintf("%s%s:%d@%s:%.6s", identityPrefix, h.core.Store.Identity(), os.Getpid(), machine, rand.Text())}
	if h.core.Shared {
		// Others must know this worker before it takes any work.
		if err := h.core.Store.MarkAlive(ctx, u.identity); err != nil {
			return err
		}
	}
	w := worker.New(h.temporal.client, h.temporal.taskQueue, worker.Options{
		Identity:                           u.identity,
		MaxConcurrentActivityExecutionSize: cmp.Or(opts.WorkerSlots, defaultSlots),
		Interceptors:                       []interceptor.WorkerInterceptor{workflows.Interceptor()},
		WorkflowTaskPollerBehavior: worker.NewPollerBehaviorAutoscaling(worker.PollerBehaviorAutoscalingOptions{
			// The sticky queue and the common one each get these.
			InitialNumberOfPollers: pollers / 2,
			MinimumNumberOfPollers: pollers / 2,
			MaximumNumberOfPollers: burstPollers / 2,
		}),
		MaxConcurrentActivityTaskPollers: pollers,
		WorkerStopTimeout:                drainTime,
		// Compiling a plugin can keep every core busy for longer than the default.
		DeadlockDetectionTimeout: 30 * time.Second,
	})
	workflows.Register(w)
	activities.Register(w, h.core, h.runner, h.temporal.client)
	if err := w.Start(); err != nil {
		return unreachable(err)
	}
	h.onClose(func() error {
		w.Stop()
		return nil
	})
	if !opts.WorkerOnly {
		datadir.RemovePartial(h.core.DataDir)
		h.core.Store.DiscardAbandoned(ctx)
		h.triggers = newTriggers(h.core, h.runner, h.temporal)
		h.onClose(h.triggers.close)
	}

	if err := u.resume(ctx); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	var loops sync.WaitGroup
	loops.Go(func() { u.repeat(ctx, "send notifications", dispatchEvery, h.events.kick, u.dispatch) })
	loops.Go(func() { u.repeat(ctx, "wake stalled processes", sweepEvery, nil, u.sweep) })
	if h.core.Shared {
		loops.Go(func() { u.repeat(ctx, "look for workers that have died", aliveEvery, nil, u.watchWorkers) })
		loops.Go(func() { u.repeat(ctx, "forget old commits", time.Minute, nil, h.core.Store.ForgetCommits) })
	}
	if !opts.WorkerOnly {
		loops.Go(func() { u.repeat(ctx, "look after the processes", maintainEvery, nil, u.maintain) })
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
	queue, err := h.temporal.client.DescribeTaskQueue(ctx, h.temporal.taskQueue, enums.TASK_QUEUE_TYPE_ACTIVITY)
	if err != nil {
		return unreachable(err)
	}
	for _, poller := range queue.GetPollers() {
		rest, ours := strings.CutPrefix(poller.GetIdentity(), identityPrefix)
		journal, where, _ := strings.Cut(rest, ":")
		if ours && journal != h.core.Store.Identity() && time.Since(poller.GetLastAccessTime().AsTime()) < pollLife {
			return fault.New(fault.InvalidState, "the task queue %q is served by a host with another journal (%s)", h.temporal.taskQueue, where).
				WithHint("Give both the same PostgreSQL journal, or give this one its own task queue and workflow prefix. If that host has just ended, wait %s.", pollLife)
		}
	}
	return nil
}
