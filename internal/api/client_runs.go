package api

import (
	"context"
	"slices"
	"strconv"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// Run is [host.Host.Run].
func (c *Client) Run(ctx context.Context, name string, number int64, q service.RunQuery) (service.RunDetail, error) {
	wanted := query{"path": q.Paths}.text("diff", strconv.FormatBool(q.Diff)).number("after", q.After).number("before", q.Before)
	return fetch[service.RunDetail](ctx, c, wanted.on(of(name, "runs", strconv.FormatInt(number, 10))))
}

// Changes is [Client.Run], but takes zero for the newest run whose changes to files still
// stand. If none of the last 500 has any, that is the newest run.
func (c *Client) Changes(ctx context.Context, name string, number int64, q service.RunQuery) (service.RunDetail, error) {
	const searched = 500
	if number != 0 {
		return c.Run(ctx, name, number, q)
	}
	runs, err := c.Runs(ctx, name, service.RunsQuery{Limit: searched})
	if err != nil {
		return service.RunDetail{}, err
	}
	if len(runs) == 0 {
		return service.RunDetail{}, fault.New(fault.EntryNotFound, "%s has no run to show", name)
	}
	for _, run := range slices.Backward(runs) {
		if len(run.Files) == 0 || slices.Contains(run.Undone, "files") {
			continue
		}
		detail, err := c.Run(ctx, name, run.Number, q)
		if err != nil || slices.ContainsFunc(detail.Changes, func(c service.Change) bool { return !c.Undone }) {
			return detail, err
		}
	}
	return c.Run(ctx, name, runs[len(runs)-1].Number, q)
}
