package service

import (
	"context"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// RunSource is a service, or a client of one.
type RunSource interface {
	Runs(ctx context.Context, name string, q RunsQuery) ([]Run, error)
	Run(ctx context.Context, name string, number int64, q RunQuery) (RunDetail, error)
}

// ChangesOf is [Service.Run], but takes zero for the newest run whose changes to files still
// stand. An agent includes its threads. If none of the last 500 has any, that is the newest run.
func ChangesOf(ctx context.Context, source RunSource, name string, number int64, q RunQuery) (RunDetail, error) {
	const searched = 500
	if number != 0 {
		return source.Run(ctx, name, number, q)
	}
	detailOf := func(run Run) (RunDetail, error) {
		if name == Project {
			return source.Run(ctx, name, run.Number, q)
		}
		return source.Run(ctx, record.Within(name, run.Thread), run.Number, q)
	}
	runs, err := source.Runs(ctx, name, RunsQuery{Limit: searched, AllThreads: name != Project && !record.IsThread(name)})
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
		detail, err := detailOf(run)
		if err != nil || slices.ContainsFunc(detail.Changes, func(c Change) bool { return !c.Undone }) {
			return detail, err
		}
	}
	return detailOf(runs[len(runs)-1])
}
