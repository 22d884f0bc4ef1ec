package host

import (
	"context"
	"errors"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	dispatchEvery = 2 * time.Second
	sweepEvery    = 2 * time.Second
	tendEvery     = 5 * time.Second
	// idleChecks is how many workflows each round of tending asks after.
	idleChecks = 20
	// upkeepTimeout keeps one call that hangs from stopping its loop.
	upkeepTimeout = 5 * time.Minute
)

// upkeep is the backstop. A commit and the signal that announces it are not atomic,
// and Temporal can lose a workflow, so these loops hold Temporal against the journal.
type upkeep struct {
	host *Host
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
	}
	return err
}

// ensure starts a process's workflow if it has none, and tells one that was reset.
func (u *upkeep) ensure(ctx context.Context, p *record.Process) (lost bool, err error) {
	c := u.host.core
	run, running, err := c.Running(ctx, c.WorkflowID(p.Name), "")
	if err != nil || running && run == p.Owner {
		return false, err
	}
	return !running, c.Signal(ctx, p.Name, wire.Refresh, nil)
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
		decided := p.Open != nil && p.Open.Approval != nil && p.Open.Approval.Decision != ""
		// Signals add to a history, so they come at doubling intervals.
		due := s.sweeps > 0 && s.sweeps&(s.sweeps-1) == 0
		if due && (p.Ready() || decided || p.Placing != nil) {
			err = errors.Join(err, u.host.core.Signal(ctx, p.Name, wire.Refresh, nil))
		} else if s.sweeps > 0 {
			_, failed := u.ensure(ctx, &p)
			err = errors.Join(err, failed)
		}
	}
	return err
}

// tend follows what other hosts have deployed, and does what nothing else prompts.
func (u *upkeep) tend(ctx context.Context) error {
	h := u.host
	all, err := h.core.Store.Processes(ctx)
	for range min(len(all), idleChecks) {
		u.cursor = (u.cursor + 1) % len(all)
		lost, failed := u.ensure(ctx, &all[u.cursor])
		if err = errors.Join(err, failed); lost {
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
			err = errors.Join(err, h.core.Reload(ctx, p.Name, p.Deployment, d))
		}
		err = errors.Join(err, h.retain(ctx, &p, d.Manifest.Journal.Retention))
	}
	return err
}

// dispatch gives each committed notification a workflow of its own, so that a slow
// receiver holds up no agent.
func (u *upkeep) dispatch(ctx context.Context) error {
	c := u.host.core
	return c.Store.Dispatch(ctx, func(n journal.Notification) error {
		event, err := record.Encode(n.Event)
		if err != nil {
			return err
		}
		_, err = c.Client.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
			ID: "notify-" + n.ID, TaskQueue: c.TaskQueue, StaticSummary: n.Event.Type + " of " + n.Event.Process,
			WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE,
		}, wire.NotifyWorkflow, wire.Notification{Name: n.Event.Process, Deployment: n.Deployment, Index: n.Index, ID: n.ID, Event: event})
		if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
			return nil
		}
		return err
	})
}
