package activities

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/unstitch-dev/unstitch/internal/core"
	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/trigger"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// deliver posts one notification.
func (a activities) deliver(ctx context.Context, n wire.Notification) (status int, err error) {
	var d *manifest.Deployment
	if err := a.Store.Read(ctx, n.Name, func(tx *journal.Tx) (err error) {
		d, err = tx.Deployment(n.Deployment)
		return err
	}); err != nil {
		return 0, a.final(err)
	}
	address, errURL := a.Secrets.Expand(d.Manifest.Notify[n.Index].URL)
	secret, errSecret := a.Secrets.Expand(d.Manifest.Notify[n.Index].Secret)
	if err := errors.Join(errURL, errSecret); err != nil {
		return 0, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(n.Event))
	if err != nil {
		return 0, a.final(fault.New(fault.InvalidField, "the notify URL is invalid"))
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", n.ID)
	if secret != "" {
		req.Header.Set(trigger.SignatureHeader, trigger.Sign(secret, n.Event))
	}
	client := http.Client{Transport: a.Transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	resp, err := client.Do(req)
	if cause, ok := errors.AsType[*url.Error](err); ok {
		return 0, cause.Err
	}
	if err != nil {
		return 0, err
	}
	if err := resp.Body.Close(); err != nil || resp.StatusCode/100 == 2 {
		return resp.StatusCode, err
	}
	wait := egress.RetryAfter(egress.Response{Headers: map[string]string{"retry-after": resp.Header.Get("Retry-After")}})
	return 0, retryAfter(fmt.Sprintf("the receiver answered %d", resp.StatusCode), min(wait, time.Hour))
}

// final makes an error that a person has to act on end its workflow.
func (a activities) final(err error) error {
	if err == nil || core.Transient(err) || fault.Is(err, fault.QueueFull) {
		return err
	}
	return temporal.NewNonRetryableApplicationError(a.Explain(err), string(fault.As(err).Code), nil)
}

// enqueue turns a schedule's tick into an event, unless the last one still waits.
// Temporal names each tick's workflow after its time, so that is the event's id.
func (a activities) enqueue(ctx context.Context, tick wire.Tick) (accepted bool, err error) {
	info := activity.GetInfo(ctx)
	err = a.Store.Write(ctx, tick.Name, func(tx *journal.Tx) error {
		for _, t := range tx.Deployed().Manifest.Triggers {
			if t.ID != tick.TriggerID || tx.P.Stop || tx.HasWaiting(t.ID) {
				continue
			}
			zone, err := time.LoadLocation(t.CronTimezone)
			if err != nil {
				zone = time.UTC
			}
			payload, err := record.Encode(map[string]string{
				"cron_expression": t.CronExpression, "scheduled_time": info.ScheduledTime.In(zone).Format(time.RFC3339),
			})
			if err != nil {
				return err
			}
			accepted, err = a.Admit(tx, record.Trigger{TriggerID: t.ID, TriggerType: t.Type, EventID: info.WorkflowExecution.ID, Payload: payload})
			return err
		}
		return nil
	})
	if err == nil && accepted {
		a.Nudge(ctx, tick.Name, wire.Wake)
	}
	return accepted, a.final(err)
}

// converse sends a message, and waits for its run.
func (a activities) converse(ctx context.Context, q wire.Question) (wire.Reply, error) {
	event, err := core.Said(q.Text, q.EventID)
	if err == nil {
		err = a.Accept(ctx, q.Name, event)
	}
	if err != nil {
		return wire.Reply{}, a.final(err)
	}
	run, err := a.Outcome(ctx, q.Name, event.EventID)
	return wire.Reply{Run: run.Number, EventID: run.EventID, Response: run.Response, Error: run.Error}, a.final(err)
}
