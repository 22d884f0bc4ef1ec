package host

import (
	"context"
	"encoding/json"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/engine"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Send queues a message, and returns its event's id once that is durable. Sending
// the same eventID again starts no second run; an empty one gets a random id.
func (h *Host) Send(ctx context.Context, name, text, eventID string) (string, error) {
	return h.Post(ctx, name, Input{Text: text, EventID: eventID})
}

// Input is a message with all that it can carry.
type Input struct {
	Text string
	// Thread is the key of one of the agent's threads, which is made if there is none. Naming
	// the process as "NAME/KEY" does the same, and is how every other method reaches a thread.
	Thread string
	// EventID is as for [Host.Send].
	EventID string
	// Metadata is a JSON object of your own facts, such as whose order it is. A manifest's
	// templates read it as {{metadata.…}}, and the model neither sees nor sets it.
	Metadata json.RawMessage
	// Images holds the bytes of PNG, JPEG, GIF or WebP files.
	Images [][]byte
}

// Post is [Host.Send] for a message with metadata or images.
func (h *Host) Post(ctx context.Context, name string, in Input) (eventID string, err error) {
	if err := h.online(); err != nil {
		return "", err
	}
	if in.Thread != "" {
		if err := engine.MustBeAgent(name, "have threads"); err != nil {
			return "", err
		}
		name += "/" + in.Thread
	}
	return h.engine.Post(ctx, name, engine.Message{Text: in.Text, EventID: in.EventID, Metadata: in.Metadata, Images: in.Images})
}

func (h *Host) accept(ctx context.Context, name string, event record.Trigger) error {
	if err := h.online(); err != nil {
		return err
	}
	return h.engine.Accept(ctx, name, event)
}

// Wait returns the run that takes an event, once it has ended. A run that failed is
// not an error: see its Status.
func (h *Host) Wait(ctx context.Context, name, eventID string) (Run, error) {
	return h.engine.Outcome(ctx, name, eventID)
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
	eventID, err := h.PostCall(ctx, name, tool, args)
	if err != nil {
		return Run{}, err
	}
	return h.Wait(ctx, name, eventID)
}

// PostCall queues what [Host.Call] runs, and returns its event's id for [Host.Wait] or [Host.Drop].
func (h *Host) PostCall(ctx context.Context, name, tool string, args json.RawMessage) (eventID string, err error) {
	event, err := engine.DirectCall(tool, args)
	if err != nil {
		return "", err
	}
	return event.EventID, h.accept(ctx, name, event)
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
	return read(ctx, h, name, func(tx *journal.Snapshot) ([]Queued, error) {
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
	return h.engine.Drop(ctx, name, eventID, h.actor(actor))
}

// Retry queues the event of a failed run again, and returns its new id. The run is
// named as a target, such as "run:7". A run is retried once, however often asked, and
// not while one of its effects stands.
func (h *Host) Retry(ctx context.Context, name, target, actor string) (eventID string, err error) {
	return h.engine.Retry(ctx, name, target, h.actor(actor))
}
