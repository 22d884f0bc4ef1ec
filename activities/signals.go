package activities

import (
	"cmp"
	"context"
	"slices"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

func (a activities) signal(ctx context.Context, in wire.SignalInput) (wire.Status, error) {
	var err error
	in.Signals, err = a.identify(ctx, in)
	if err != nil {
		return wire.Status{}, err
	}
	if err := a.runner.Signal(ctx, in); err != nil {
		return wire.Status{}, err
	}
	return a.status(ctx, in.Name, in.Since)
}

// nameRequest gives the one signal that a workflow is about to queue its id, and notes it in
// the journal. The result has only the id, since the workflow's history keeps it.
func (a activities) nameRequest(ctx context.Context, in wire.SignalInput) ([]wire.Signal, error) {
	signals, err := a.identify(ctx, in)
	if err != nil {
		return nil, err
	}
	request := signals[0]
	// An activity that a workflow of format 2 had scheduled brings only the id.
	if request.Name != "" {
		err = a.core.NoteRequest(ctx, attempt(ctx), in.Name, request)
	}
	// The request may wait behind others, and a held call must not leave meanwhile.
	if err == nil && wire.IsOperation(request.Name) {
		op := undo.FromSignal(wire.RewindInput{Name: in.Name, Operation: request.Name, Body: request.Body})
		op.Ticket = cmp.Or(op.Request.Ticket, request.ID)
		err = a.core.PauseHeld(ctx, op)
	}
	return []wire.Signal{{ID: request.ID}}, err
}

// identify returns signals with the ids to act under. One that a reset applied again keeps
// its id, and so is acted on once. One that was sent after the reset is a new request.
func (a activities) identify(ctx context.Context, in wire.SignalInput) ([]wire.Signal, error) {
	if in.Signals[0].Ordinal == 0 {
		return in.Signals, nil
	}
	old, err := a.signalsBeforeReset(ctx)
	if err != nil {
		return nil, fault.New(fault.Unavailable, "cannot read the workflow's history: %v", err).Because(err)
	}
	signals := slices.Clone(in.Signals)
	for i, signal := range signals {
		if signal.Ordinal <= old {
			continue
		}
		signals[i].ID, err = a.runner.Rename(ctx, attempt(ctx), in.Name, signal.ID)
		if err != nil {
			return nil, err
		}
	}
	return signals, nil
}

// signalsBeforeReset counts the signals that the workflow's history had when its last
// reset was done. A reset fails a workflow task, adds the signals that it applies again,
// and schedules the next task.
func (a activities) signalsBeforeReset(ctx context.Context) (int, error) {
	execution := activity.GetInfo(ctx).WorkflowExecution
	history := a.client.GetWorkflowHistory(ctx, execution.ID, execution.RunID, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
	signals, old, resetting := 0, 0, false
	for history.HasNext() {
		event, err := history.Next()
		switch {
		case err != nil:
			return 0, err
		case event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED:
			signals++
		case event.GetWorkflowTaskFailedEventAttributes().GetCause() == enums.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW:
			resetting = true
		case resetting && event.GetEventType() == enums.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED:
			old, resetting = signals, false
		}
	}
	return old, nil
}
