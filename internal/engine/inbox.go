package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/engine/tracing"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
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
func (e *Engine) Accept(ctx context.Context, name string, event record.Trigger) error {
	event.Traceparent = tracing.Parent(ctx)
	_, err := e.accept(ctx, name, func(tx *journal.Tx) (bool, error) { return process.Accept(tx, event) })
	return err
}

func (e *Engine) accept(ctx context.Context, name string, enqueue func(*journal.Tx) (bool, error)) (fresh bool, err error) {
	var p *record.Process
	write := func(tx *journal.Tx) (err error) {
		p = tx.P
		e.learn(tx.Snapshot, cmp.Or(p.Agent, p).Deployment)
		fresh, err = enqueue(tx)
		return err
	}
	if agent, key, isThread := record.SplitName(name); isThread {
		err = e.Store.WriteThread(ctx, agent, key, write)
	} else {
		err = e.Store.Write(ctx, name, write)
	}
	if err == nil && fresh {
		e.announceEvent(ctx, p)
	}
	return fresh, err
}

// announceEvent wakes an idle process for its new event. A busy one finds the event when
// its run ends, so only its page is behind. That is refreshed once for a burst of events.
func (e *Engine) announceEvent(ctx context.Context, p *record.Process) {
	const burst = 500 * time.Millisecond
	if p.Ready() && p.Queued == 1 {
		e.nudge(ctx, p.Name, wire.Wake)
		return
	}
	if _, already := e.staleQueues.LoadOrStore(p.Name, true); already {
		return
	}
	e.Go(func(ctx context.Context) {
		err := sleep(ctx, burst)
		e.staleQueues.Delete(p.Name)
		if err == nil {
			e.nudge(ctx, p.Name, wire.Refresh)
		}
	})
}

// nudgeReceiver is announceEvent for a process that may have got several events at once.
func (e *Engine) nudgeReceiver(ctx context.Context, p *record.Process) {
	if p.Ready() {
		e.nudge(ctx, p.Name, wire.Wake)
	} else {
		e.announceEvent(ctx, p)
	}
}

// Tick turns a schedule's tick into an event, unless the last one still waits.
func (e *Engine) Tick(ctx context.Context, tick wire.Tick, eventID string, at time.Time) (accepted bool, err error) {
	return e.accept(ctx, tick.Name, func(tx *journal.Tx) (bool, error) {
		triggers := tx.Deployed().Manifest.Triggers
		i := slices.IndexFunc(triggers, func(t manifest.Trigger) bool { return t.ID == tick.TriggerID })
		if i < 0 || tx.P.Stop || tx.HasWaiting(tick.TriggerID) {
			return false, nil
		}
		cron := triggers[i]
		zone, err := time.LoadLocation(cron.CronTimezone)
		if err != nil {
			zone = time.UTC
		}
		payload, err := record.Encode(map[string]string{"cron_expression": cron.CronExpression, "scheduled_time": at.In(zone).Format(time.RFC3339)})
		if err != nil {
			return false, err
		}
		return process.Accept(tx, record.Trigger{TriggerID: cron.ID, TriggerType: cron.Type, EventID: eventID, Payload: payload})
	})
}

// Outcome waits for the run that takes an event to end.
func (e *Engine) Outcome(ctx context.Context, name, eventID string) (run journal.Run, err error) {
	err = e.Store.Await(ctx, name, func(tx *journal.Tx) (bool, error) {
		if r, ok := tx.RunOf(eventID); ok {
			if r.LastSeq != 0 {
				run = tx.Describe(r)
			}
			return r.LastSeq != 0, nil
		}
		switch queued, ok := tx.Queued(eventID); {
		case !ok:
			return false, fault.New(fault.EventNotFound, "%s has no event %.60q", name, eventID)
		case queued.Standing != record.Waiting:
			return false, fault.New(fault.EventNotFound, "the event %s was taken out of the queue before it ran", eventID)
		case tx.P.State == record.Stopped || tx.P.Agent != nil && tx.P.Agent.Stop && tx.P.Open == nil:
			return false, fault.New(fault.ProcessStopped, "%s stopped before the event %s ran", name, eventID).
				WithHint("The event still waits, and runs after: unstitch start %s", name)
		}
		return false, nil
	})
	return run, err
}

// Drop takes a waiting event out of the queue.
func (e *Engine) Drop(ctx context.Context, name, eventID, actor string) error {
	return e.change(ctx, name, func(tx *journal.Tx) error { return process.Drop(tx, eventID, actor) })
}

// Retry queues the event of a failed run again, and returns its new id.
func (e *Engine) Retry(ctx context.Context, name, target, actor string) (eventID string, err error) {
	err = e.change(ctx, name, func(tx *journal.Tx) (err error) {
		eventID, err = process.Retry(tx, target, actor)
		return err
	})
	return eventID, err
}
