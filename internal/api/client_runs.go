package api

import (
	"context"
	"strconv"

	"github.com/unstitch-dev/unstitch/internal/service"
)

// Run is [host.Host.Run].
func (c *Client) Run(ctx context.Context, name string, number int64, q service.RunQuery) (service.RunDetail, error) {
	wanted := query{"path": q.Paths}.text("diff", strconv.FormatBool(q.Diff)).number("after", q.After).number("before", q.Before)
	return fetch[service.RunDetail](ctx, c, wanted.on(of(name, "runs", strconv.FormatInt(number, 10))))
}
