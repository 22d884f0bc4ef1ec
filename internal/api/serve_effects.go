package api

import (
	"context"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

func (c *call) effects() (effectsReply, error) {
	across, err := c.allThreads()
	if err != nil {
		return effectsReply{}, err
	}
	effects, err := c.host.Effects(c.ctx, c.name, service.EffectQuery{
		AllThreads: across,
		Status:     c.query.Get("status"), Tool: c.query.Get("tool"), Since: c.instant("since"), Until: c.instant("until"),
		Before: c.number("before"), Limit: c.limit(),
	})
	return effectsReply{list(effects)}, err
}

func (c *call) compensateAll(body compensateRequest) (any, error) {
	which := service.Selection{IDs: body.IDs, Tool: body.Tool, PlanID: body.PlanID}
	if body.DryRun {
		return c.host.PlanCompensation(c.ctx, c.name, which)
	}
	if err := c.token.mayChange(); err != nil {
		return nil, err
	}
	effects, err := c.host.Compensate(c.ctx, c.name, which, service.Settlement{Actor: c.as(body.Actor), Note: body.Note})
	c.changed = len(effects) > 0
	return effectsReply{list(effects)}, err
}

func (c *call) resolveAll(body settleRequest) (effectsReply, error) {
	if len(body.IDs) == 0 {
		return effectsReply{}, missing("ids").WithHint("Name each effect that was settled.")
	}
	effects, err := c.host.Resolve(c.ctx, c.name, body.IDs, service.Settlement{Actor: c.changing(body.Actor), Note: body.Note})
	return effectsReply{list(effects)}, err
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
) func(*call, service.Settlement) (statusReply, error) {
	return func(c *call, by service.Settlement) (statusReply, error) {
		by.Actor = c.changing(by.Actor)
		return statusReply{decision}, act(c.host, c.ctx, c.name, c.r.PathValue("id"), by)
	}
}

func compensateByID(h *host.Host, ctx context.Context, name string, ids []string, by service.Settlement) ([]journal.Effect, error) { //nolint:revive // It stands beside method expressions.
	return h.Compensate(ctx, name, service.Selection{IDs: ids}, by)
}
