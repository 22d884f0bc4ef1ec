package host

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/temporal"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// A run's activity sends few heartbeats, so Temporal would take minutes to notice that its
// worker has died. Hosts know sooner. A SQLite journal has one host, so any other worker is
// dead. Hosts that share a journal each mark a row in it, every aliveEvery.
const (
	aliveEvery = time.Second
	deadAfter  = 4 * time.Second
)

// rescue fails a workflow's run activity if its worker has died, so that Temporal hands it
// to another. A worker that was only slow does no harm: the journal takes each step once.
func (u *upkeep) rescue(ctx context.Context, described *workflowservice.DescribeWorkflowExecutionResponse) error {
	for _, pending := range described.GetPendingActivities() {
		worker := pending.GetLastWorkerIdentity()
		if pending.GetActivityType().GetName() != wire.RunActivity || pending.GetState() != enums.PENDING_ACTIVITY_STATE_STARTED || worker == u.identity {
			continue
		}
		if u.host.core.Shared {
			alive, err := u.host.core.Store.IsAlive(ctx, worker)
			if err != nil || alive {
				return err
			}
		}
		return u.failActivity(ctx, described.GetWorkflowExecutionInfo().GetExecution(), pending.GetActivityId())
	}
	return nil
}

func (u *upkeep) failActivity(ctx context.Context, of *common.WorkflowExecution, activityID string) error {
	namespace, err := u.host.core.Store.Namespace(ctx)
	if err != nil {
		return err
	}
	err = u.host.temporal.client.CompleteActivityByID(ctx, namespace, of.GetWorkflowId(), of.GetRunId(), activityID, nil,
		temporal.NewApplicationError("its worker has died", string(fault.Unavailable)))
	if _, ended := errors.AsType[*serviceerror.NotFound](err); ended {
		return nil
	}
	return unreachable(err)
}

// watchWorkers marks this worker as alive, and rescues the runs of those that fell silent.
func (u *upkeep) watchWorkers(ctx context.Context) error {
	store := u.host.core.Store
	began := time.Now()
	err := store.MarkAlive(ctx, u.identity)
	if err != nil || u.aliveSince.IsZero() || time.Since(began) > aliveEvery {
		// What kept this worker from the journal may have kept the others too.
		u.aliveSince = time.Now()
	}
	if err != nil || time.Since(u.aliveSince) < deadAfter {
		return err
	}
	died, err := store.ForgetSilent(ctx, deadAfter)
	if err != nil || !died {
		return err
	}
	busy, err := store.Busy(ctx)
	for _, p := range busy {
		_, failed := u.ensure(ctx, &p)
		err = errors.Join(err, failed)
	}
	return err
}
