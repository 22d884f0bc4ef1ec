package api

import (
	"context"
	"net/http"

	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// Effects is [host.Host.Effects].
func (c *Client) Effects(ctx context.Context, name string, q service.EffectQuery) ([]journal.Effect, error) {
	filter := query{}.text("status", q.Status).text("tool", q.Tool).instant("since", q.Since).instant("until", q.Until).across(q.AllThreads)
	reply, err := fetch[effectsReply](ctx, c, filter.number("before", q.Before).limit(q.Limit).on(of(name, "effects")))
	return reply.Effects, err
}

// Compensate is [host.Host.Compensate].
func (c *Client) Compensate(ctx context.Context, name string, which service.Selection, by service.Settlement) ([]journal.Effect, error) {
	body := compensateRequest{IDs: which.IDs, Tool: which.Tool, PlanID: which.PlanID, Actor: by.Actor, Note: by.Note}
	reply, err := submit[effectsReply](ctx, c, http.MethodPost, of(name, "effects", "compensate"), body)
	return reply.Effects, err
}

// PlanCompensation is [host.Host.PlanCompensation].
func (c *Client) PlanCompensation(ctx context.Context, name string, which service.Selection) (service.CompensationPlan, error) {
	body := compensateRequest{IDs: which.IDs, Tool: which.Tool, DryRun: true}
	return submit[service.CompensationPlan](ctx, c, http.MethodPost, of(name, "effects", "compensate"), body)
}

// ActOn is [host.Host.Release], [host.Host.Cancel] or [host.Host.Allow], by its name in lower
// case, for one effect.
func (c *Client) ActOn(ctx context.Context, name, id, verb string, by service.Settlement) (journal.Effect, error) {
	return submit[journal.Effect](ctx, c, http.MethodPost, of(name, "effects", id, verb), by)
}

// Resolve is [host.Host.Resolve].
func (c *Client) Resolve(ctx context.Context, name string, ids []string, by service.Settlement) ([]journal.Effect, error) {
	reply, err := submit[effectsReply](ctx, c, http.MethodPost, of(name, "effects", "resolve"), settleRequest{IDs: ids, Actor: by.Actor, Note: by.Note})
	return reply.Effects, err
}

// Approve is [host.Host.Approve].
func (c *Client) Approve(ctx context.Context, name, id string, by service.Settlement) error {
	_, err := submit[statusReply](ctx, c, http.MethodPost, of(name, "approvals", id, "approve"), by)
	return err
}

// Deny is [host.Host.Deny].
func (c *Client) Deny(ctx context.Context, name, id string, by service.Settlement) error {
	_, err := submit[statusReply](ctx, c, http.MethodPost, of(name, "approvals", id, "deny"), by)
	return err
}
