package api

import (
	"context"
	"net/http"
	"strconv"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// across asks for a listing of all threads, or of the agent alone. A page that ends before one of the
// agent's own runs or entries is the agent's anyway.
func (q query) across(allThreads bool, before int64) query {
	switch {
	case allThreads:
		return q.text("threads", wire.AllThreads)
	case before == 0:
		return q.text("threads", NoThreads)
	}
	return q
}

// Threads is [host.Host.Threads].
func (c *Client) Threads(ctx context.Context, name string, q service.ThreadQuery) ([]service.Status, error) {
	filter := query{}.number("before", q.Before).limit(q.Limit).text("awaiting_approval", strconv.FormatBool(q.AwaitingApproval))
	filter = filter.text("stuck", strconv.FormatBool(q.Stuck))
	reply, err := fetch[ThreadsReply](ctx, c, filter.on(of(record.AgentOf(name), "threads")))
	return reply.Threads, err
}

// Deployments is [host.Host.Deployments].
func (c *Client) Deployments(ctx context.Context, name string) ([]service.Deployment, error) {
	reply, err := fetch[DeploymentsReply](ctx, c, of(name, "deployments"))
	return reply.Deployments, err
}

// DiffDeployment is [host.Host.DiffDeployment].
func (c *Client) DiffDeployment(ctx context.Context, name string, number int64) (string, error) {
	reply, err := fetch[DeploymentsReply](ctx, c, query{}.text("diff", strconv.FormatInt(number, 10)).on(of(name, "deployments")))
	return reply.Diff, err
}

// Rollback is [host.Host.Rollback].
func (c *Client) Rollback(ctx context.Context, name string, number int64, actor string) (service.Status, error) {
	return submit[service.Status](ctx, c, http.MethodPost, of(record.StoredName(name), "rollback"), RollbackRequest{Deployment: number, Actor: actor})
}

// Delete is [host.Host.Delete].
func (c *Client) Delete(ctx context.Context, name string, opts service.DeleteOptions) (service.Deleted, error) {
	path := query{}.text("actor", opts.Actor).text("force", strconv.FormatBool(opts.Force)).on(of(name))
	return exchange[service.Deleted](ctx, c, http.MethodDelete, path, "", nil)
}

// NoThreads is the value of the parameter threads that lists only an agent's own runs or matches.
const NoThreads = "none"
