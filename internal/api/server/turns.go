package server

import (
	"encoding/json"
	"strconv"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tools"
	"github.com/unstitch-dev/unstitch/journal"
)

// registration is what a client says of itself. Its rules are read as a manifest's are.
type registration struct {
	// Tools has each function's description, read_only, reverse, before, hold, approval, once_per,
	// max_per_day, max_total_per_day, alarm and timeout.
	Tools  map[string]map[string]json.RawMessage `json:"tools"`
	Notify json.RawMessage                       `json:"notify,omitempty"`
}

type registered struct {
	// Deployment is for this replica's turns to name.
	Deployment int64 `json:"deployment"`
}

type workRequest struct {
	// Functions names those that this replica has, with their NAME.before and NAME.reverse.
	Functions []string `json:"functions"`
}

type workReply struct {
	Work []journal.Work `json:"work"`
}

var acknowledged = api.StatusReply{Status: "ok"}

func (c *call) register(body registration) (reply registered, err error) {
	text, err := record.Encode(body)
	if err == nil {
		reply.Deployment, err = c.host.Clients().Register(c.ctx, c.name, text)
	}
	return reply, err
}

func (c *call) beginTurn(turn agent.Turn) (agent.BegunTurn, error) {
	return c.host.Clients().BeginTurn(c.ctx, c.name, turn)
}

// inTurn serves a route under a turn's number.
func inTurn[Body, Reply any](serve func(c *call, run int64, body Body) (Reply, error)) func(*call, Body) (Reply, error) {
	return func(c *call, body Body) (none Reply, err error) {
		run, err := strconv.ParseInt(c.r.PathValue("n"), 10, 64)
		if err != nil {
			return none, fault.New(fault.InvalidField, "%.40q is not the number of a turn", c.r.PathValue("n"))
		}
		return serve(c, run, body)
	}
}

func (c *call) renewTurn(run int64, _ struct{}) (api.StatusReply, error) {
	return acknowledged, c.host.Clients().RenewTurn(c.ctx, c.name, run)
}

func (c *call) beginCall(run int64, body agent.ReportedCall) (tools.Admission, error) {
	return c.host.Clients().BeginCall(c.ctx, c.name, run, body)
}

func (c *call) endCall(run int64, report tools.CallReport) (api.StatusReply, error) {
	return acknowledged, c.host.Clients().EndCall(c.ctx, c.name, run, c.r.PathValue("id"), report)
}

func (c *call) endTurn(run int64, end agent.TurnEnd) (api.StatusReply, error) {
	return acknowledged, c.host.Clients().EndTurn(c.ctx, c.name, run, end)
}

func (c *call) takeWork(body workRequest) (workReply, error) {
	ctx, cancel := UntilClosed(c.ctx, c.Closing)
	defer cancel()
	work, err := c.host.Clients().TakeWork(ctx, c.name, body.Functions)
	if ctx.Err() != nil {
		err = nil
	}
	return workReply{Work: list(work)}, err
}

func (c *call) answerWork(returned journal.Returned) (api.StatusReply, error) {
	id, err := uuid.Parse(c.r.PathValue("id"))
	if err != nil {
		return api.StatusReply{}, fault.New(fault.InvalidField, "%.60q is not the id of any work", c.r.PathValue("id"))
	}
	return acknowledged, c.host.Clients().AnswerWork(c.ctx, c.name, id, returned)
}
