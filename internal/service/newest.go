package service

import (
	"context"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// RunSource is a service, or a client of one.
type RunSource interface {
	Runs(ctx context.Context, name string, q RunsQuery) ([]Run, error)
	Run(ctx context.Context, name string, number int64, q RunQuery) (RunDetail, error)
}

// ChangesOf is [Service.Run], but takes zero for the newest run whose changes to files still
// stand. If none of the last 500 has any, that is the newest run.
func ChangesOf(ctx context.Context, source RunSource, name string, number int64, q RunQuery) (RunDetail, error) {
	const searched = 500
	if number != 0 {
		return source.Run(ctx, name, number, q)
	}
	runs, err := source.Runs(ctx, name, RunsQuery{Limit: searched})
	if err != nil {
		return RunDetail{}, err
	}
	if len(runs) == 0 {
		return RunDetail{}, fault.New(fault.EntryNotFound, "there is no run to show yet")
	}
	for _, run := range slices.Backward(runs) {
		if len(run.Files) == 0 || slices.Contains(run.Undone, "files") {
			continue
		}
		detail, err := source.Run(ctx, name, run.Number, q)
		if err != nil || slices.ContainsFunc(detail.Changes, func(c Change) bool { return !c.Undone }) {
			return detail, err
		}
	}
	return source.Run(ctx, name, runs[len(runs)-1].Number, q)
}
