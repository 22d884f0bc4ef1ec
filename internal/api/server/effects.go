package server

import (
	"context"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

func (c *call) effects() (api.EffectsReply, error) {
	across, err := c.allThreads()
	if err != nil {
		return api.EffectsReply{}, err
	}
	effects, err := c.host.Effects(c.ctx, c.name, service.EffectQuery{
		AllThreads: across,
		Status:     c.query.Get("status"), Tool: c.query.Get("tool"), Since: c.instant("since"), Until: c.instant("until"),
		Before: c.number("before"), Limit: c.limit(),
	})
	return api.EffectsReply{Effects: list(effects)}, err
}

func (c *call) compensateAll(body api.CompensateRequest) (any, error) {
	which := service.Selection{IDs: body.IDs, Tool: body.Tool, Threads: body.Threads, Conflicts: body.Conflicts, PlanID: body.PlanID}
	if body.DryRun {
		return c.host.PlanCompensation(c.ctx, c.name, which)
	}
	if err := mayChange(c.token); err != nil {
		return nil, err
	}
	effects, err := c.host.Compensate(c.ctx, c.name, which, service.Settlement{Actor: c.as(body.Actor), Note: body.Note})
	c.changed = len(effects) > 0
	return api.EffectsReply{Effects: list(effects)}, err
}

func (c *call) resolveAll(body api.SettleRequest) (api.EffectsReply, error) {
	if len(body.IDs) == 0 {
		return api.EffectsReply{}, missing("ids").WithHint("Name each effect that was settled.")
	}
	effects, err := c.host.Resolve(c.ctx, c.name, body.IDs, service.Settlement{Actor: c.changing(body.Actor), Note: body.Note})
	return api.EffectsReply{Effects: list(effects)}, err
}

func settle(
	act func(*host.Host, context.Context, string, []string, service.Settlement) ([]journal.Effect, error),
) func(*call, service.Settlement) (journal.Effect, error) {
	return func(c *call, by service.Settlement) (journal.Effect, error) {
		by.Actor = c.changing(by.Actor)
		effects, err := act(c.host, c.ctx, c.name, []string{c.r.PathValue("id")}, by)
		if err != nil {
			return journal.Effect{}, err
		}
		return effects[0], nil
	}
}

func decide(
	act func(*host.Host, context.Context, string, string, service.Settlement) error, decision string,
) func(*call, service.Settlement) (api.StatusReply, error) {
	return func(c *call, by service.Settlement) (api.StatusReply, error) {
		by.Actor = c.changing(by.Actor)
		return api.StatusReply{Status: decision}, act(c.host, c.ctx, c.name, c.r.PathValue("id"), by)
	}
}

func compensateByID(h *host.Host, ctx context.Context, name string, ids []string, by service.Settlement) ([]journal.Effect, error) { //nolint:revive // It stands beside method expressions.
	return h.Compensate(ctx, name, service.Selection{IDs: ids}, by)
}

func (c *call) clearAlarm(by service.Settlement) (service.Status, error) {
	by.Actor = c.changing(by.Actor)
	return c.host.ClearAlarm(c.ctx, c.name, c.r.PathValue("tool"), by)
}
