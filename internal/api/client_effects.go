package api

import (
	"context"
	"net/http"

	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Effects is [host.Host.Effects].
func (c *Client) Effects(ctx context.Context, name string, q service.EffectQuery) ([]journal.Effect, error) {
	filter := query{}.text("status", q.Status).text("tool", q.Tool).instant("since", q.Since).instant("until", q.Until)
	if q.AllThreads {
		filter = filter.text("threads", wire.AllThreads)
	}
	reply, err := fetch[EffectsReply](ctx, c, filter.number("before", q.Before).limit(q.Limit).on(of(name, "effects")))
	return reply.Effects, err
}

// Compensate is [host.Host.Compensate].
func (c *Client) Compensate(ctx context.Context, name string, which service.Selection, by service.Settlement) ([]journal.Effect, error) {
	body := CompensateRequest{IDs: which.IDs, Tool: which.Tool, Threads: which.Threads, Conflicts: which.Conflicts, PlanID: which.PlanID, Actor: by.Actor, Note: by.Note}
	reply, err := submit[EffectsReply](ctx, c, http.MethodPost, of(name, "effects", "compensate"), body)
	return reply.Effects, err
}

// PlanCompensation is [host.Host.PlanCompensation].
func (c *Client) PlanCompensation(ctx context.Context, name string, which service.Selection) (service.CompensationPlan, error) {
	body := CompensateRequest{IDs: which.IDs, Tool: which.Tool, Threads: which.Threads, Conflicts: which.Conflicts, DryRun: true}
	return submit[service.CompensationPlan](ctx, c, http.MethodPost, of(name, "effects", "compensate"), body)
}

// Resolve is [host.Host.Resolve].
func (c *Client) Resolve(ctx context.Context, name string, ids []string, by service.Settlement) ([]journal.Effect, error) {
	reply, err := submit[EffectsReply](ctx, c, http.MethodPost, of(name, "effects", "resolve"), SettleRequest{IDs: ids, Actor: by.Actor, Note: by.Note})
	return reply.Effects, err
}

// Approve is [host.Host.Approve].
func (c *Client) Approve(ctx context.Context, name, id string, by service.Settlement) error {
	_, err := submit[StatusReply](ctx, c, http.MethodPost, of(name, "approvals", id, "approve"), by)
	return err
}

// Deny is [host.Host.Deny].
func (c *Client) Deny(ctx context.Context, name, id string, by service.Settlement) error {
	_, err := submit[StatusReply](ctx, c, http.MethodPost, of(name, "approvals", id, "deny"), by)
	return err
}

// Release is [host.Host.Release], but for one effect after another.
func (c *Client) Release(ctx context.Context, name string, ids []string, by service.Settlement) ([]journal.Effect, error) {
	return c.actOn(ctx, name, ids, "release", by)
}

// Cancel is [host.Host.Cancel], but for one effect after another.
func (c *Client) Cancel(ctx context.Context, name string, ids []string, by service.Settlement) ([]journal.Effect, error) {
	return c.actOn(ctx, name, ids, "cancel", by)
}

// Allow is [host.Host.Allow], but for one effect after another.
func (c *Client) Allow(ctx context.Context, name string, ids []string, by service.Settlement) ([]journal.Effect, error) {
	return c.actOn(ctx, name, ids, "allow", by)
}

func (c *Client) actOn(ctx context.Context, name string, ids []string, verb string, by service.Settlement) ([]journal.Effect, error) {
	var effects []journal.Effect
	for _, id := range ids {
		effect, err := submit[journal.Effect](ctx, c, http.MethodPost, of(name, "effects", id, verb), by)
		if err != nil {
			return nil, err
		}
		effects = append(effects, effect)
	}
	return effects, nil
}

// ClearAlarm is [host.Host.ClearAlarm].
func (c *Client) ClearAlarm(ctx context.Context, name, tool string, by service.Settlement) (service.Status, error) {
	return submit[service.Status](ctx, c, http.MethodPost, of(name, "alarms", tool, "clear"), by)
}
