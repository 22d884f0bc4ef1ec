package server

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

func (c *call) plan() (api.PlanReply, error) {
	req := wire.Request{Operation: wire.Rewind, TargetEntryID: c.query.Get("target_entry_id"), Mode: c.query.Get("mode"), Diff: c.flag("diff")}
	if err := rewind.Check(req); err != nil {
		return api.PlanReply{}, err
	}
	return c.planOf(req)
}

func (c *call) planOf(req wire.Request) (api.PlanReply, error) {
	plan, err := c.host.Plan(c.ctx, c.name, req)
	return api.PlanReply{Name: c.name, Plan: plan}, err
}

func (c *call) operate(operation string) (any, error) {
	body, err := c.body(api.MaxBody)
	if err != nil {
		return nil, err
	}
	req, err := parseOperation(operation, body)
	if denied := mayChange(c.token); denied != nil && !req.DryRun {
		return nil, denied
	}
	if err != nil {
		return nil, err
	}
	if err := CheckReach(c.ctx, c.host, c.token, c.name, req); err != nil {
		return nil, err
	}
	req.Actor = c.as(req.Actor)
	if req.DryRun {
		return c.planOf(req)
	}
	var before service.Status
	if req.RequestID != "" {
		if before, err = c.describe(); err != nil {
			return nil, err
		}
	}
	result, err := c.host.Apply(c.ctx, c.name, req)
	c.changed = true
	if err == nil && req.RequestID != "" {
		// A repeat gets the first result, and has changed nothing.
		after, err := c.describe()
		c.changed = err != nil || after.Rewinds != before.Rewinds
	}
	return result, err
}

// parseOperation is [rewind.Parse] without the ticket, which is the host's own.
func parseOperation(operation string, body []byte) (wire.Request, error) {
	req, err := rewind.Parse(operation, body)
	if f := fault.As(err); f != nil && f.Code == fault.UnknownField {
		f.Hint = strings.Replace(f.Hint, ", ticket", "", 1)
		return req, f
	}
	var own struct {
		Ticket json.RawMessage `json:"ticket"`
	}
	if json.Unmarshal(bytes.TrimPrefix(body, []byte("\ufeff")), &own) == nil && own.Ticket != nil {
		return req, fault.New(fault.UnknownField, `unknown field "ticket"`).WithHint("To make a repeat apply once, give a request_id.")
	}
	return req, err
}
