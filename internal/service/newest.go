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

// NewestChanges returns the newest run whose changes to files still stand, or else the newest run. It looks
// through the last 500, and with allThreads through those of an agent's threads too.
func NewestChanges(ctx context.Context, source RunSource, name string, allThreads bool, q RunQuery) (RunDetail, error) {
	const searched = 500
	runs, err := source.Runs(ctx, name, RunsQuery{Limit: searched, AllThreads: allThreads})
	if err != nil {
		return RunDetail{}, err
	}
	if len(runs) == 0 {
		return RunDetail{}, fault.New(fault.EntryNotFound, "there is no run to show yet")
	}
	detailOf := func(run Run) (RunDetail, error) {
		if allThreads {
			return source.Run(ctx, record.Within(name, run.Thread), run.Number, q)
		}
		return source.Run(ctx, name, run.Number, q)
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
