package api

import (
	"context"
	"net/http"

	"github.com/unstitch-dev/unstitch/internal/service"
)

// Usage is [host.Host.Usage].
func (c *Client) Usage(ctx context.Context, name string, days int) ([]service.DayUsage, error) {
	reply, err := fetch[UsageReply](ctx, c, query{}.number("days", int64(days)).on(of(name, "usage")))
	return reply.Days, err
}

// Jobs is [host.Host.Jobs].
func (c *Client) Jobs(ctx context.Context) ([]service.Job, error) {
	reply, err := fetch[JobsReply](ctx, c, "/jobs")
	return reply.Jobs, err
}

// ConsoleLink returns an address that signs one browser in to the host's console.
func (c *Client) ConsoleLink(ctx context.Context) (string, error) {
	reply, err := submit[LinkReply](ctx, c, http.MethodPost, "/console/links", struct{}{})
	return reply.URL, err
}
