package server

import (
	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// allThreads reads the query parameter that asks for a listing across threads.
func (c *call) allThreads() (bool, error) {
	value := c.query.Get("threads")
	if value != "" && value != wire.AllThreads {
		return false, fault.New(fault.InvalidField, `threads can only be "all"`).WithHint("One thread's routes are under /threads/{key}.")
	}
	return value != "", nil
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
