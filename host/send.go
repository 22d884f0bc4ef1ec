package host

import (
	"context"
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// Send queues a message, and returns its event's id once that is durable. Sending the same
// eventID again starts no second run; an empty one gets a random id. A thread is named as
// NAME/KEY, and is made if there is none.
func (h *Host) Send(ctx context.Context, name, text, eventID string, attachments ...Attachment) (string, error) {
	if err := h.online(); err != nil {
		return "", err
	}
	with := service.Combine(attachments)
	return h.runner.Post(ctx, name, agent.Message{Text: text, EventID: eventID, Metadata: with.Metadata, Images: with.Images})
}

func (h *Host) accept(ctx context.Context, name string, event record.Trigger) error {
	if err := h.online(); err != nil {
		return err
	}
	return h.runner.Accept(ctx, name, event)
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
	event, err := agent.DirectCall(tool, args)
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
