package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

func (a *app) usageCommand() *cobra.Command {
	days := count(30)
	var runs count
	cmd := &cobra.Command{
		Use:   "usage NAME",
		Short: "Count tokens by day, or by run",
		Long: `Count tokens by day in UTC, as the model's provider reported them. An agent's days
include its threads'. Cached tokens are part of the input.`,
		Example: `  unstitch usage support --days 7
  unstitch usage support/c_42 --runs 20`,
		Args: takes(1, 1),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			if runs > 0 {
				return a.usageByRun(ctx, l, args[0], runs)
			}
			return a.usageByDay(ctx, l, args[0], days)
		}),
	}
	cmd.Flags().Var(&days, "days", "how many days to show")
	cmd.Flags().Var(&runs, "runs", "show this many of the newest runs instead")
	cmd.MarkFlagsMutuallyExclusive("days", "runs")
	return cmd
}

func (a *app) usageByDay(ctx context.Context, l *link, name string, days count) error {
	all, err := l.Usage(ctx, name, int(days))
	if err != nil {
		return err
	}
	return a.print(map[string][]service.DayUsage{"days": all}, func() {
		var rows [][]string
		var tokens int64
		for _, d := range all {
			rows = append(rows, append([]string{d.Day, fmt.Sprint(d.Runs), fmt.Sprint(d.Rewinds)}, tokenCells(d.Tokens)...))
			tokens += d.InputTokens + d.OutputTokens
		}
		a.out.Table([]string{"DAY", "RUNS", "REWINDS", "INPUT", "CACHED", "OUTPUT"}, rows)
		a.out.Linef("%s used %s in %s.", render.Whole(name), printable.Count(tokens, "token"), printable.Count(int(days), "day"))
	})
}

func (a *app) usageByRun(ctx context.Context, l *link, name string, n count) error {
	across, err := listsThreads(ctx, l, name, 0)
	if err != nil {
		return err
	}
	runs, err := newest(n, func(r journal.Run) int64 { return cmp.Or(r.Cursor, r.Number) }, func(before int64, limit int) ([]journal.Run, error) {
		return l.Runs(ctx, name, service.RunsQuery{AllThreads: across, Before: before, Limit: limit})
	})
	if err != nil {
		return err
	}
	return a.print(map[string][]journal.Run{"runs": runs}, func() {
		if len(runs) == 0 {
			a.out.Linef("%s has no runs.", render.Whole(name))
		}
		var rows [][]string
		for _, r := range runs {
			rows = append(rows, append([]string{runIn(r), render.Time(r.Timestamp)}, tokenCells(r.Tokens)...))
		}
		a.out.Table([]string{"RUN", "TIME", "INPUT", "CACHED", "OUTPUT"}, rows)
	})
}

func tokenCells(t journal.Tokens) []string {
	return []string{fmt.Sprint(t.InputTokens), fmt.Sprint(t.CachedTokens), fmt.Sprint(t.OutputTokens)}
}
