package activities

import (
	"cmp"
	"context"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// converse sends a message, and leaves the activity open without holding a worker's slot:
// the run that answers it needs one. The reply completes it from the background.
func (a activities) converse(ctx context.Context, q wire.Question) (wire.Reply, error) {
	eventID, err := a.runner.Post(ctx, q.Name, agent.Message{Text: q.Text, EventID: q.EventID})
	if err != nil {
		return wire.Reply{}, final(err)
	}
	info := activity.GetInfo(ctx)
	a.core.Go(func(ctx context.Context) { a.answer(ctx, info, q.Name, eventID) })
	return wire.Reply{}, activity.ErrResultPending
}

// answer completes an activity with a run's reply. If that is not there when the attempt's
// time runs out, Temporal makes another attempt, which finds the event already accepted.
func (a activities) answer(ctx context.Context, info activity.Info, name, eventID string) {
	const patience = 2 * time.Second
	waiting, cancel := context.WithTimeout(ctx, cmp.Or(info.HeartbeatTimeout, info.StartToCloseTimeout))
	defer cancel()
	run, err := a.core.Outcome(waiting, name, eventID)
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = failure(a.core, &undo.RetryError{Message: "the host is closing"}, 0)
	case waiting.Err() != nil:
		return
	default:
		err = failure(a.core, final(err), int(info.Attempt))
	}
	// A closing host does not wait long for Temporal, and a running one waits for as long as
	// the attempt lasts.
	reporting := waiting
	if waiting.Err() != nil {
		reporting, cancel = context.WithTimeout(context.WithoutCancel(ctx), patience)
		defer cancel()
	}
	reply := wire.Reply{Run: run.Number, EventID: run.EventID, Response: run.Response, Error: run.Error}
	err = a.client.CompleteActivity(reporting, info.TaskToken, reply, err)
	if err != nil {
		a.core.Log.Debug("a reply did not reach its workflow, which will ask again", "process", name, "error", err)
	}
}
