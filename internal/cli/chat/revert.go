package chat

import (
	"context"
	"fmt"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// revert takes out one run, or its changes to one path, and keeps what came after.
func (s *session) revert(ctx context.Context, argument string) (outcome, error) {
	if argument == "" {
		return s.listRuns(ctx)
	}
	run, paths, err := runAndPath(argument)
	if err != nil {
		return outcome{}, err
	}
	if run == 0 {
		return outcome{}, fault.New(fault.InvalidField, "/revert takes a run's number first").WithHint("/revert alone lists the runs.")
	}
	if err := s.idle(ctx); err != nil {
		return outcome{}, err
	}
	p, err := s.propose(ctx, wire.Request{Operation: wire.Revert, TargetEntryID: render.Run(run), Paths: paths, Diff: true})
	if err != nil {
		return outcome{}, err
	}
	return s.confirm(ctx, p, fmt.Sprintf("Revert run %d", run), nothingMore)
}

func (s *session) listRuns(ctx context.Context) (outcome, error) {
	runs, err := s.client.Runs(ctx, s.name, service.RunsQuery{Limit: listed})
	if err != nil {
		return outcome{}, err
	}
	if len(runs) == 0 {
		return outcome{}, fault.New(fault.NothingToUndo, "there is no run to revert")
	}
	var rows []string
	for _, run := range runs {
		row := fmt.Sprintf("%d  %s: %s", run.Number, render.Standing(run), printable.Line(run.Input, quoted))
		if len(run.Files) > 0 {
			row += " (" + printable.Line(strings.Join(run.Files, ", "), quoted) + ")"
		}
		rows = append(rows, row)
	}
	return noted("Name a run, as in /revert %d. The newest are:\n%s", runs[len(runs)-1].Number, strings.Join(rows, "\n")), nil
}
