package api

import (
	"context"

	"github.com/unstitch-dev/unstitch/host"
)

func (c *call) effects() (effectsReply, error) {
	across, err := c.allThreads()
	if err != nil {
		return effectsReply{}, err
	}
	effects, err := c.host.Effects(c.ctx, c.name, host.EffectQuery{
		AllThreads: across,
		Status:     c.query.Get("status"), Tool: c.query.Get("tool"), Since: c.instant("since"), Until: c.instant("until"),
		Before: c.number("before"), Limit: c.limit(),
	})
	return effectsReply{list(effects)}, err
}

func (c *call) compensateAll(body compensateRequest) (any, error) {
	which := host.Selection{IDs: body.IDs, Tool: body.Tool, PlanID: body.PlanID}
	if body.DryRun {
		return c.host.PlanCompensation(c.ctx, c.name, which)
	}
	if err := c.token.mayChange(); err != nil {
		return nil, err
	}
	effects, err := c.host.CompensateSelected(c.ctx, c.name, which, host.Settlement{Actor: c.as(body.Actor), Note: body.Note})
	c.changed = len(effects) > 0
	return effectsReply{list(effects)}, err
}

func (c *call) resolveAll(body settleRequest) (effectsReply, error) {
	if len(body.IDs) == 0 {
		return effectsReply{}, missing("ids").WithHint("Name each effect that was settled.")
	}
	effects, err := c.host.Resolve(c.ctx, c.name, body.IDs, host.Settlement{Actor: c.changing(body.Actor), Note: body.Note})
	return effectsReply{list(effects)}, err
}

func settle(
	act func(*host.Host, context.Context, string, []string, host.Settlement) ([]host.Effect, error),
) func(*call, host.Settlement) (host.Effect, error) {
	return func(c *call, by host.Settlement) (host.Effect, error) {
		by.Actor = c.changing(by.Actor)
		effects, err := act(c.host, c.ctx, c.name, []string{c.r.PathValue("id")}, by)
		if err != nil {
			return host.Effect{}, err
		}
		return effects[0], nil
	}
}

func decide(
	act func(*host.Host, context.Context, string, string, host.Settlement) error, decision string,
) func(*call, host.Settlement) (statusReply, error) {
	return func(c *call, by host.Settlement) (statusReply, error) {
		by.Actor = c.changing(by.Actor)
		return statusReply{decision}, act(c.host, c.ctx, c.name, c.r.PathValue("id"), by)
	}
}
