package host

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/trigger"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// triggers keeps this host's webhooks, and Temporal's schedules, as the journal says
// they should be. A nil one belongs to a host that serves none, and does nothing.
type triggers struct {
	core     *undo.Core
	runner   *agent.Runner
	temporal *workflowClient
	webhooks *trigger.Webhooks

	// setup is held while triggers change, and mu only while live is touched.
	setup, mu sync.Mutex
	live      map[string]armed
}

// armed is what was last set up for a process.
type armed struct {
	digest     string
	stopped    bool
	deployment *manifest.Deployment
	// problem is why not all of it is running.
	problem error
}

func newTriggers(core *undo.Core, runner *agent.Runner, w *workflowClient) *triggers {
	t := &triggers{core: core, runner: runner, temporal: w, live: map[string]armed{}}
	t.webhooks = trigger.NewWebhooks(t.deliver, core.Secrets, core.Log)
	return t
}

func (t *triggers) close() error { return t.webhooks.Close() }

func (t *triggers) deliver(ctx context.Context, process string, e trigger.Event) (string, error) {
	id := uuid.New()
	if e.Key != "" {
		id = uuid.NewSHA1(uuid.Nil, []byte(e.TriggerID+"\n"+e.Key))
	}
	event := record.Trigger{TriggerID: e.TriggerID, TriggerType: "webhook", EventID: id.String(), EventType: e.Type, Payload: e.Payload}
	if e.Thread.Text != "" {
		return event.EventID, t.runner.AcceptIn(ctx, process, e.Thread, event)
	}
	return event.EventID, t.runner.Accept(ctx, process, event)
}

func (t *triggers) last(name string) armed {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.live[name]
}

// current returns a process's deployment, if its triggers are as they should be.
func (t *triggers) current(p *record.Process) *manifest.Deployment {
	if a := t.last(p.Name); a.digest == p.Deployment && a.stopped == p.Stop && a.problem == nil {
		return a.deployment
	}
	return nil
}

// describe returns where a process's webhooks listen, and what is wrong if anything.
func (t *triggers) describe(name string) (urls []string, problem string) {
	if t == nil {
		return nil, ""
	}
	if err := t.last(name).problem; err != nil {
		problem = "a trigger is not running: " + t.core.Explain(err)
	}
	return t.webhooks.URLs(name), problem
}

// forgetSchedules has a process's schedules made again, since Temporal may have lost
// them with its workflow.
func (t *triggers) forgetSchedules(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.live[name]
	a.digest = ""
	t.live[name] = a
}

// claim takes the ports and paths that a process is about to need, and then commits.
// So a deploy whose port is taken changes nothing.
func (t *triggers) claim(ctx context.Context, name string, want []manifest.Trigger, commit func() error) error {
	if t == nil || record.IsThread(name) {
		return commit()
	}
	t.setup.Lock()
	defer t.setup.Unlock()
	if err := t.webhooks.Set(name, want); err != nil {
		return err
	}
	if err := commit(); err != nil {
		if t.arm(ctx, name) != nil && t.last(name).deployment == nil {
			return errors.Join(err, t.webhooks.Set(name, nil))
		}
		return err
	}
	return t.arm(ctx, name)
}

func (t *triggers) sync(ctx context.Context, name string) error {
	if t == nil || record.IsThread(name) {
		return nil
	}
	t.setup.Lock()
	defer t.setup.Unlock()
	return t.arm(ctx, name)
}

func (t *triggers) arm(ctx context.Context, name string) error {
	var now armed
	var want []manifest.Trigger
	if err := t.core.Store.Read(ctx, name, func(tx *journal.Tx) error {
		now = armed{digest: tx.P.Deployment, stopped: tx.P.Stop, deployment: tx.Deployed()}
		want = service.WantedTriggers(tx.P, now.deployment)
		return nil
	}); err != nil {
		return err
	}
	t.core.Learn(now.deployment)
	known := now.deployment.Manifest.Triggers
	if before := t.last(name).deployment; before != nil {
		known = slices.Concat(known, before.Manifest.Triggers)
	}
	now.problem = errors.Join(t.webhooks.Set(name, want), unreachable(t.schedule(ctx, name, known, want)))
	t.mu.Lock()
	defer t.mu.Unlock()
	t.live[name] = now
	return now.problem
}

// schedule makes the wanted schedules, and deletes those of the other known triggers.
func (t *triggers) schedule(ctx context.Context, name string, known, want []manifest.Trigger) (err error) {
	schedules := t.temporal.client.ScheduleClient()
	id := func(cron manifest.Trigger) string { return t.temporal.ID(name) + ":" + cron.ID }
	for _, cron := range known {
		if cron.Type != "cron" || slices.ContainsFunc(want, func(w manifest.Trigger) bool { return w.ID == cron.ID }) {
			continue
		}
		failed := schedules.GetHandle(ctx, id(cron)).Delete(ctx)
		if _, gone := errors.AsType[*serviceerror.NotFound](failed); !gone {
			err = errors.Join(err, failed)
		}
	}
	for _, cron := range want {
		if cron.Type != "cron" {
			continue
		}
		times := cron.Schedule().ForTemporal(time.Now())
		spec := client.ScheduleSpec{CronExpressions: times.Expressions, TimeZoneName: times.ZoneName}
		_, failed := schedules.Create(ctx, client.ScheduleOptions{
			ID: id(cron), Spec: spec,
			// Ticks that were missed while Temporal was down are not made up for.
			CatchupWindow: time.Minute,
			Action: &client.ScheduleWorkflowAction{
				ID: id(cron), Workflow: wire.TickWorkflow, TaskQueue: t.temporal.taskQueue, Args: []any{wire.Tick{Name: name, TriggerID: cron.ID}},
			},
		})
		if errors.Is(failed, temporal.ErrScheduleAlreadyRunning) {
			failed = schedules.GetHandle(ctx, id(cron)).Update(ctx, client.ScheduleUpdateOptions{
				DoUpdate: func(in client.ScheduleUpdateInput) (*client.ScheduleUpdate, error) {
					in.Description.Schedule.Spec = &spec
					return &client.ScheduleUpdate{Schedule: &in.Description.Schedule}, nil
				},
			})
		}
		err = errors.Join(err, failed)
	}
	return err
}

// remove takes down the triggers of an agent that has been erased.
func (t *triggers) remove(ctx context.Context, name string) error {
	if t == nil {
		return nil
	}
	t.setup.Lock()
	defer t.setup.Unlock()
	var known []manifest.Trigger
	if d := t.last(name).deployment; d != nil {
		known = d.Manifest.Triggers
	}
	if err := errors.Join(t.webhooks.Set(name, nil), unreachable(t.schedule(ctx, name, known, nil))); err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.live, name)
	return nil
}
