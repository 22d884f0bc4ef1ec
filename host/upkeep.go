package host

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	dispatchEvery = 2 * time.Second
	sweepEvery    = 2 * time.Second
	maintainEvery = 5 * time.Second
	// idleChecks is how many workflows each round of maintenance asks after.
	idleChecks = 20
	// upkeepTimeout keeps one call that hangs from stopping its loop.
	upkeepTimeout = 5 * time.Minute
	// notifyPrefix starts the id of a notification's workflow.
	notifyPrefix = "notify-"
)

// upkeep is the backstop. A commit and the signal that announces it are not atomic,
// and Temporal can lose a workflow, so these loops hold Temporal against the journal.
type upkeep struct {
	host *Host
	// identity names this host's worker, and aliveSince is from when it has told the
	// journal without a break that it lives.
	identity   string
	aliveSince time.Time
	// seen holds each busy process as the last sweep found it.
	seen map[string]stall
	// cursor is the next process whose workflow is asked after.
	cursor int
}

type stall struct {
	version int64
	sweeps  int
}

func (u *upkeep) repeat(ctx context.Context, what string, interval time.Duration, kick <-chan struct{}, work func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for last := ""; ; {
		select {
		case <-ticker.C:
		case <-kick:
		case <-ctx.Done():
			return
		}
		limited, cancel := context.WithTimeout(ctx, upkeepTimeout)
		err := work(limited)
		cancel()
		switch {
		case err == nil:
			last = ""
		case ctx.Err() == nil && err.Error() != last:
			last = err.Error()
			u.host.core.Log.Warn("cannot "+what+"; trying again", "error", u.host.core.Explain(err))
		}
	}
}

// resume carries on with what was deployed. A trigger that cannot start is reported
// and tried again, so that one taken port does not keep the other processes down.
func (u *upkeep) resume(ctx context.Context) error {
	h := u.host
	all, err := h.core.Store.Processes(ctx)
	for _, p := range all {
		if err := h.triggers.sync(ctx, p.Name); err != nil {
			h.core.Log.Error("a trigger is not running", "process", p.Name, "error", h.core.Explain(err))
		}
		if _, err := u.ensure(ctx, &p); err != nil {
			return unreachable(err)
		}
		if p.Horizon > 0 {
			h.core.ResumePruning(p.Name)
		}
	}
	return err
}

// ensure starts a process's workflow if it has none, tells one that was reset, and frees
// one whose run died with its worker.
func (u *upkeep) ensure(ctx context.Context, p *record.Process) (lost bool, err error) {
	if p.Attached != nil {
		// Its program takes its turns, and a local driver its operations.
		return false, nil
	}
	w := u.host.temporal
	described, err := w.describe(ctx, w.ID(p.Name), "")
	if err != nil {
		return false, err
	}
	running := isRunning(described)
	if running && described.GetWorkflowExecutionInfo().GetExecution().GetRunId() == p.Owner {
		return false, u.rescue(ctx, described)
	}
	return !running, w.Signal(ctx, p.Name, wire.Refresh, nil)
}

// sweep looks at the processes that have work and have not moved since the last sweep.
func (u *upkeep) sweep(ctx context.Context) error {
	busy, err := u.host.core.Store.Busy(ctx)
	before := u.seen
	u.seen = map[string]stall{}
	for _, p := range busy {
		s := stall{version: p.Version}
		if before[p.Name].version == p.Version {
			s.sweeps = before[p.Name].sweeps + 1
		}
		u.seen[p.Name] = s
		if s.sweeps > 0 {
			err = errors.Join(err, u.unstall(ctx, &p, s.sweeps))
		}
	}
	return err
}

// unstall looks into a stall at doubling intervals, since a slow model or a person can
// keep thousands of processes still, and signals add to a history.
func (u *upkeep) unstall(ctx context.Context, p *record.Process, sweeps int) error {
	const slowest = 32
	if process.Lapsed(p) {
		return u.host.core.Write(ctx, p.Name, func(tx *journal.Tx) error {
			process.CloseIfLapsed(tx)
			return nil
		})
	}
	if p.InClientTurn() && p.Hold == nil && p.SendsAt() == 0 && len(p.Requests) == 0 {
		return nil
	}
	doubled := sweeps&(sweeps-1) == 0
	// A thread that waits for its agent to resume has no workflow, and needs none.
	parked := p.HeldBack() && p.Open == nil && p.Hold == nil && p.Placing == nil && p.SendsAt() == 0 && len(p.Requests) == 0
	if parked || p.Attached != nil || !doubled && sweeps%slowest != 0 || u.host.runner.Advancing(p.Name) {
		return nil
	}
	_, err := u.ensure(ctx, p)
	decided := p.Open != nil && p.Open.Approval != nil && p.Open.Approval.Decision != ""
	overdue := p.SendsAt() != 0 && p.SendsAt() < time.Now().UnixMicro()
	if err == nil && (doubled || overdue) && (overdue || p.Ready() || decided || p.Placing != nil || p.Hold != nil || len(p.Requests) > 0) {
		err = u.host.temporal.Signal(ctx, p.Name, wire.Refresh, nil)
	}
	return err
}

// maintain follows what other hosts have deployed, and does what nothing else prompts.
func (u *upkeep) maintain(ctx context.Context) error {
	h := u.host
	all, err := h.core.Store.Processes(ctx)
	for range min(len(all), idleChecks) {
		u.cursor = (u.cursor + 1) % len(all)
		lost, failed := u.ensure(ctx, &all[u.cursor])
		err = errors.Join(err, failed)
		if lost {
			h.triggers.forgetSchedules(all[u.cursor].Name)
		}
	}
	for _, p := range all {
		d := h.triggers.current(&p)
		if d == nil {
			err = errors.Join(err, h.triggers.sync(ctx, p.Name))
			continue
		}
		if h.core.Shared {
			// The next run may be another worker's, which lacks this host's files.
			err = errors.Join(err, h.runner.Reload(ctx, &p, d))
		}
		err = errors.Join(err, h.core.Retain(ctx, &p, d.Manifest.Journal.Retention))
	}
	return err
}

// dispatch gives each committed notification a workflow of its own, so that a slow
// receiver holds up no agent.
func (u *upkeep) dispatch(ctx context.Context) error {
	w := u.host.temporal
	return u.host.core.Store.Dispatch(ctx, func(n journal.Notification) error {
		source := n.Event.Process
		if n.Event.Thread != "" {
			source = record.ThreadName(source, n.Event.Thread)
		}
		event, err := record.Encode(n.Event)
		if err != nil {
			return err
		}
		_, err = w.client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
			ID: notifyPrefix + w.ID(source) + ":" + n.ID, TaskQueue: w.taskQueue, StaticSummary: n.Event.Type + " of " + n.Event.Process,
			WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		}, wire.NotifyWorkflow, wire.Notification{Name: n.Event.Process, Deployment: n.Deployment, Index: n.Index, ID: n.ID, Event: event})
		if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
			return nil
		}
		if _, invalid := errors.AsType[*serviceerror.InvalidArgument](err); invalid {
			// Temporal is there, so the notifications behind this one can go.
			return err
		}
		return unreachable(err)
	})
}
