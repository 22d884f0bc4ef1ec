package server

import (
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// allThreads reports whether a listing is across threads, as an agent's is unless the query says "none".
func (c *call) allThreads() (bool, error) {
	switch c.query.Get("threads") {
	case wire.AllThreads:
		return true, nil
	case api.NoThreads:
		return false, nil
	case "":
		return c.host.ListsThreads(c.ctx, c.name, c.number("before"))
	}
	return false, fault.New(fault.InvalidField, `threads can only be "all" or "none"`).WithHint("One thread's routes are under /threads/{key}.")
}

func (c *call) threads() (api.ThreadsReply, error) {
	q := service.ThreadQuery{AwaitingApproval: c.flag("awaiting_approval"), Stuck: c.flag("stuck"), Before: c.number("before"), Limit: c.limit()}
	threads, err := c.host.Threads(c.ctx, c.name, q)
	return api.ThreadsReply{Threads: list(threads)}, err
}

func (c *call) deployments() (reply api.DeploymentsReply, err error) {
	reply.Deployments, err = c.host.Deployments(c.ctx, c.name)
	if err == nil && c.query.Has("diff") {
		reply.Diff, err = c.host.DiffDeployment(c.ctx, c.name, c.number("diff"))
	}
	return reply, err
}

func (c *call) rollback(body api.RollbackRequest) (service.Status, error) {
	if body.Deployment == 0 {
		return service.Status{}, missing("deployment").WithHint("Give the number of one that GET /deployments lists.")
	}
	return c.host.Rollback(c.ctx, c.name, body.Deployment, c.changing(body.Actor))
}

func (c *call) erase() (any, error) {
	return c.host.Delete(c.ctx, c.name, service.DeleteOptions{Force: c.flag("force"), Actor: c.as(c.query.Get("actor"))})
}
