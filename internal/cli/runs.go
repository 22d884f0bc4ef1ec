package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

const defaultRuns = 20

func (a *app) runsCommand() *cobra.Command {
	limit := count(defaultRuns)
	var before count
	var allThreads bool
	var tool string
	cmd := &cobra.Command{
		Use:   "runs NAME",
		Short: "List the newest runs, which are the usual targets",
		Example: `  unstitch runs pricing
  unstitch runs pricing --before 120 --limit 5`,
		Args: takes(1, 1),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			across, err := listsThreads(ctx, l, args[0], int64(before))
			if err != nil {
				return err
			}
			if across || allThreads && args[0] != service.Project {
				return a.listRunsAcross(ctx, l, args[0], service.RunsQuery{Tool: tool, Before: int64(before)}, limit)
			}
			return a.listRuns(ctx, l, args[0], service.RunsQuery{Tool: tool, Before: int64(before)}, limit)
		}),
	}
	cmd.Flags().VarP(&limit, "limit", "n", "how many runs to show")
	cmd.Flags().Var(&before, "before", "show only runs before this one, or across threads before this cursor")
	cmd.Flags().StringVar(&tool, "tool", "", "show only runs that called the tool with this `name`")
	allThreadsFlag(cmd, &allThreads)
	return cmd
}

func (a *app) listRuns(ctx context.Context, l *link, name string, q service.RunsQuery, limit count) error {
	runs, err := newest(limit, func(r journal.Run) int64 { return r.Number }, func(before int64, limit int) ([]journal.Run, error) {
		return l.Runs(ctx, name, service.RunsQuery{Tool: q.Tool, Before: cmp.Or(before, q.Before), Limit: limit})
	})
	if err != nil {
		return err
	}
	return a.print(map[string][]journal.Run{"runs": runs}, func() {
		switch {
		case len(runs) == 0 && name == service.Project:
			a.out.Linef("The project has no turns to show.")
		case len(runs) == 0:
			a.out.Linef("%s has no runs to show.", name)
		case name == service.Project:
			a.out.Turns(runs)
		default:
			a.out.Runs(runs)
		}
	})
}

func (a *app) listRunsAcross(ctx context.Context, l *link, name string, q service.RunsQuery, limit count) error {
	runs, err := newest(limit, func(r journal.Run) int64 { return r.Cursor }, func(before int64, limit int) ([]journal.Run, error) {
		return l.Runs(ctx, name, service.RunsQuery{AllThreads: true, Tool: q.Tool, Before: cmp.Or(before, q.Before), Limit: limit})
	})
	if err != nil {
		return err
	}
	return a.print(map[string][]journal.Run{"runs": runs}, func() {
		a.out.RunsAcross(runs)
		if len(runs) == 0 {
			a.out.Linef("%s has no runs to show.", name)
		} else if len(runs) >= int(limit) {
			a.notes.Linef("For older ones, add: --before %d", runs[0].Cursor)
		}
	})
}

// runIn names a run, with the key of its thread if it has one.
func runIn(r journal.Run) string {
	if r.Thread == "" || r.Turn != 0 {
		return render.Run(r.Number)
	}
	return render.Run(r.Number) + " of " + render.Brief(r.Thread)
}
