package api

import (
	"context"

	"github.com/unstitch-dev/unstitch/internal/service"
)

// Usage is [host.Host.Usage].
func (c *Client) Usage(ctx context.Context, name string, days int) ([]service.DayUsage, error) {
	reply, err := fetch[usageReply](ctx, c, query{}.number("days", int64(days)).on(of(name, "usage")))
	return reply.Days, err
}

// Jobs is [host.Host.Jobs].
func (c *Client) Jobs(ctx context.Context) ([]service.Job, error) {
	reply, err := fetch[jobsReply](ctx, c, "/jobs")
	return reply.Jobs, err
}
