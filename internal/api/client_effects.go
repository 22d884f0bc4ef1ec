package api

import (
	"context"
	"net/http"

	"github.com/unstitch-dev/unstitch/host"
)

// Effects is [host.Host.Effects].
func (c *Client) Effects(ctx context.Context, name string, q host.EffectQuery) ([]host.Effect, error) {
	filter := query{}.text("status", q.Status).text("tool", q.Tool).instant("since", q.Since).instant("until", q.Until).across(q.AllThreads)
	reply, err := fetch[effectsReply](ctx, c, filter.number("before", q.Before).limit(q.Limit).on(of(name, "effects")))
	return reply.Effects, err
}

// Compensate is [host.Host.CompensateSelected].
func (c *Client) Compensate(ctx context.Context, name string, which host.Selection, by host.Settlement) ([]host.Effect, error) {
	body := compensateRequest{IDs: which.IDs, Tool: which.Tool, PlanID: which.PlanID, Actor: by.Actor, Note: by.Note}
	reply, err := submit[effectsReply](ctx, c, http.MethodPost, of(name, "effects", "compensate"), body)
	return reply.Effects, err
}

// PlanCompensation is [host.Host.PlanCompensation].
func (c *Client) PlanCompensation(ctx context.Context, name string, which host.Selection) (host.CompensationPlan, error) {
	body := compensateRequest{IDs: which.IDs, Tool: which.Tool, DryRun: true}
	return submit[host.CompensationPlan](ctx, c, http.MethodPost, of(name, "effects", "compensate"), body)
}

// ActOn is [host.Host.Release], [host.Host.Cancel] or [host.Host.Allow], by its name in lower
// case, for one effect.
func (c *Client) ActOn(ctx context.Context, name, id, verb string, by host.Settlement) (host.Effect, error) {
	return submit[host.Effect](ctx, c, http.MethodPost, of(name, "effects", id, verb), by)
}

// Resolve is [host.Host.Resolve].
func (c *Client) Resolve(ctx context.Context, name string, ids []string, by host.Settlement) ([]host.Effect, error) {
	reply, err := submit[effectsReply](ctx, c, http.MethodPost, of(name, "effects", "resolve"), settleRequest{IDs: ids, Actor: by.Actor, Note: by.Note})
	return reply.Effects, err
}

// Approve is [host.Host.Approve].
func (c *Client) Approve(ctx context.Context, name, id string, by host.Settlement) error {
	_, err := submit[statusReply](ctx, c, http.MethodPost, of(name, "approvals", id, "approve"), by)
	return err
}

// Deny is [host.Host.Deny].
func (c *Client) Deny(ctx context.Context, name, id string, by host.Settlement) error {
	_, err := submit[statusReply](ctx, c, http.MethodPost, of(name, "approvals", id, "deny"), by)
	return err
}
