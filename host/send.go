package host

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/core"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Send queues a message, and returns its event's id once that is durable. Sending
// the same eventID again starts no second run; an empty one gets a random id.
func (h *Host) Send(ctx context.Context, name, text, eventID string) (string, error) {
	event, err := core.Said(text, eventID)
	if err != nil {
		return "", err
	}
	return event.EventID, h.accept(ctx, name, event)
}

func (h *Host) accept(ctx context.Context, name string, event record.Trigger) error {
	if err := h.online(); err != nil {
		return err
	}
	return h.core.Accept(ctx, name, event)
}

// Wait returns the run that takes an event, once it has ended. A run that failed is
// not an error: see its Status.
func (h *Host) Wait(ctx context.Context, name, eventID string) (Run, error) {
	return h.core.Outcome(ctx, name, eventID)
}

// Ask is [Host.Send] and then [Host.Wait]. Rewinding to the run's EntryID takes back
// that turn and all after it.
func (h *Host) Ask(ctx context.Context, name, text string) (Run, error) {
	eventID, err := h.Send(ctx, name, text, "")
	if err != nil {
		return Run{}, err
	}
	return h.Wait(ctx, name, eventID)
}

// Call runs one tool with no model, as a run of its own that can be undone like any
// other. The tool's result is the run's Response, and its error the run's Error.
func (h *Host) Call(ctx context.Context, name, tool string, args json.RawMessage) (Run, error) {
	if len(args) == 0 {
		args = json.RawMessage(`{}`)
	}
	if len(args)+len(tool) > core.MaxEvent {
		return Run{}, fault.New(fault.TooLarge, "the arguments are over %d MiB", core.MaxEvent>>20)
	}
	if err := strictjson.Check(args); err != nil {
		return Run{}, err
	}
	payload, err := record.Encode(record.Direct{Tool: tool, Args: args})
	event := record.Trigger{TriggerID: record.TriggerTool, TriggerType: record.TriggerTool, EventID: uuid.NewString(), Payload: payload}
	if err == nil {
		err = h.accept(ctx, name, event)
	}
	if err != nil {
		return Run{}, err
	}
	return h.Wait(ctx, name, event.EventID)
}

// Reply is what a workflow gets from [AskFromWorkflow].
type Reply struct {
	Run      int64  `json:"run"`
	EventID  string `json:"event_id"`
	Response string `json:"response,omitempty"`
	// Error is set when the run ended without a reply.
	Error string `json:"error,omitempty"`
}

// AskFromWorkflow sends a process a message from one of your own workflows, and waits
// for its run. The task queue is the host's. The message is delivered once.
func AskFromWorkflow(ctx workflow.Context, taskQueue, name, text string) (reply Reply, err error) {
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{TaskQueue: taskQueue, StaticSummary: "ask " + name})
	err = workflow.ExecuteChildWorkflow(ctx, wire.AskWorkflow, wire.Question{Name: name, Text: text}).Get(ctx, &reply)
	return reply, err
}

// Queued is an event that waits for its run.
type Queued struct {
	EventID  string    `json:"event_id"`
	Trigger  string    `json:"trigger"`
	Accepted time.Time `json:"accepted"`
	Input    string    `json:"input"`
}

// Queue returns the events that will run next, in order. A limit of zero means 50.
func (h *Host) Queue(ctx context.Context, name string, limit int) ([]Queued, error) {
	return read(ctx, h, name, func(tx *journal.Tx) ([]Queued, error) {
		queue := []Queued{}
		for _, q := range tx.Waiting(page(limit)) {
			queue = append(queue, Queued{EventID: q.Event.EventID, Trigger: q.Event.TriggerType, Accepted: q.Accepted, Input: q.Event.Text()})
		}
		return queue, nil
	})
}

// Drop takes a waiting event out of the queue. The journal keeps its payload, and a
// second delivery of it does not run either.
func (h *Host) Drop(ctx context.Context, name, eventID, actor string) error {
	return h.change(ctx, name, func(tx *journal.Tx) error {
		q, ok := tx.Queued(eventID)
		if !ok || q.Standing != record.Waiting {
			return fault.New(fault.EventNotFound, "no event %.60q waits for %s", eventID, name).
				WithHint("It may have run already. List those that wait with: unstitch queue %s", name)
		}
		tx.SetStanding(q, record.Dropped)
		tx.Append(0, record.QueueChange{Action: "drop", EventID: eventID, Actor: h.actor(actor), Payload: q.Event.Payload})
		return nil
	})
}

// Retry queues the event of a failed run again, and returns its new id. The run is
// named as a target, such as "run:7". A run is retried once, however often asked, and
// not while one of its effects stands.
func (h *Host) Retry(ctx context.Context, name, target, actor string) (eventID string, err error) {
	err = h.change(ctx, name, func(tx *journal.Tx) error {
		e, err := rewind.Target(tx, target)
		if err != nil {
			return err
		}
		run, ok := tx.Run(e.Run)
		event, kept := tx.Event(run)
		if !ok || !kept || tx.Describe(run).Status != "failed" {
			return fault.New(fault.InvalidState, "%s is not a run that failed", target).
				WithHint("To run a turn again, take it back first: unstitch revert %s %s --rerun", name, target)
		}
		event = rewind.Again(event, run.Number, fmt.Sprintf("retry-%d", run.Number))
		if made := tx.EffectsIn(tx.Extent(run), 1, (*record.Effect).Stands); len(made) > 0 && !tx.Knows(event.EventID) {
			return fault.New(fault.EffectStands, "running run %d again could repeat its effect %.8s (%s), which still stands", run.Number, made[0].ID.String(), made[0].Tool).
				WithHint("Compensate or resolve it first, or allow that with: unstitch revert %s run:%d --rerun --repeat-effects", name, run.Number)
		}
		fresh, err := tx.Accept(event)
		if eventID = event.EventID; fresh {
			tx.Append(0, record.QueueChange{Action: "retry", EventID: eventID, Actor: h.actor(actor)})
		}
		return err
	})
	return eventID, err
}
