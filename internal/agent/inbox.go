package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/crontab"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/tracing"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// DirectCall returns the event that runs one tool with no model.
func DirectCall(tool string, args json.RawMessage) (record.Trigger, error) {
	if len(args) == 0 {
		args = json.RawMessage(`{}`)
	}
	if len(args)+len(tool) > process.MaxEvent {
		return record.Trigger{}, fault.New(fault.TooLarge, "the arguments are over %d MiB", process.MaxEvent>>20)
	}
	if err := strictjson.Check(args); err != nil {
		return record.Trigger{}, err
	}
	payload, err := record.Encode(record.Direct{Tool: tool, Args: args})
	return record.Trigger{TriggerID: record.TriggerTool, TriggerType: record.TriggerTool, EventID: uuid.NewString(), Payload: payload}, err
}

// Accept makes an event durable, and tells the process's workflow. A thread that is named as
// NAME/KEY is made if there is none.
func (r *Runner) Accept(ctx context.Context, name string, event record.Trigger) error {
	event.Traceparent = tracing.Parent(ctx)
	_, err := r.accept(ctx, name, func(tx *journal.Tx) (bool, error) { return process.Accept(tx, event) })
	return err
}

func (r *Runner) accept(ctx context.Context, name string, enqueue func(*journal.Tx) (bool, error)) (fresh bool, err error) {
	var p *record.Process
	write := func(tx *journal.Tx) (err error) {
		p = tx.P
		r.core.LearnStored(tx.Snapshot, cmp.Or(p.Agent, p).Deployment)
		fresh, err = enqueue(tx)
		return err
	}
	if agent, key, isThread := record.SplitName(name); isThread {
		err = r.core.Store.WriteThread(ctx, agent, key, write)
	} else {
		err = r.core.Store.Write(ctx, name, write)
	}
	if err == nil && fresh {
		r.announceEvent(ctx, p)
	}
	return fresh, err
}

// announceEvent wakes an idle process for its new event. A busy one finds the event when
// its run ends, so only its page is behind. That is refreshed once for a burst of events.
func (r *Runner) announceEvent(ctx context.Context, p *record.Process) {
	const burst = 500 * time.Millisecond
	if p.Ready() && p.Queued == 1 {
		r.core.Nudge(ctx, p.Name, wire.Wake)
		return
	}
	if _, already := r.staleQueues.LoadOrStore(p.Name, true); already {
		return
	}
	r.core.Go(func(ctx context.Context) {
		err := undo.Sleep(ctx, burst)
		r.staleQueues.Delete(p.Name)
		if err == nil {
			r.core.Nudge(ctx, p.Name, wire.Refresh)
		}
	})
}

// nudgeReceiver is announceEvent for a process that may have got several events at once.
func (r *Runner) nudgeReceiver(ctx context.Context, p *record.Process) {
	if p.Ready() {
		r.core.Nudge(ctx, p.Name, wire.Wake)
	} else {
		r.announceEvent(ctx, p)
	}
}

// Tick turns a schedule's tick into an event, unless the last one still waits.
func (r *Runner) Tick(ctx context.Context, tick wire.Tick, workflowID string, at time.Time) (accepted bool, err error) {
	return r.accept(ctx, tick.Name, func(tx *journal.Tx) (bool, error) {
		triggers := tx.Deployed().Manifest.Triggers
		i := slices.IndexFunc(triggers, func(t manifest.Trigger) bool { return t.ID == tick.TriggerID })
		if i < 0 || tx.P.Stop || tx.HasWaiting(tick.TriggerID) {
			return false, nil
		}
		cron := triggers[i]
		schedule := cron.Schedule()
		payload, err := record.Encode(map[string]string{"cron_expression": cron.CronExpression, "scheduled_time": at.In(schedule.Zone).Format(time.RFC3339)})
		if err != nil {
			return false, err
		}
		return process.Accept(tx, record.Trigger{TriggerID: cron.ID, TriggerType: cron.Type, EventID: tickID(schedule, workflowID), Payload: payload})
	})
}

// tickID returns the id of a tick's event. That is its workflow's, which Temporal ends with the
// tick's time. A tick that the clocks repeat gets the first one's, and so runs only if that did not.
func tickID(schedule crontab.Schedule, workflowID string) string {
	cut := max(len(workflowID)-len("2006-01-02T15:04:05Z"), 0)
	at, err := time.Parse(time.RFC3339, workflowID[cut:])
	if err != nil {
		return workflowID
	}
	return workflowID[:cut] + schedule.First(at).UTC().Format(time.RFC3339)
}
