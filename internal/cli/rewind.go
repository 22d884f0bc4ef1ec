package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) rewindCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rewind NAME [TARGET]",
		Short: "Go back to just before a target",
		Long: `Go back to just before a target: run:N, run:N.K for that run's Kth call, an entry's id or
a prefix of it, or a time such as 2h, yesterday or "2026-03-02 09:15". It shows the plan, and
asks. Without a target, it lists the runs.`,
		Example: `  unstitch rewind pricing
  unstitch rewind pricing run:2 --plan
  unstitch rewind orders run:7 --compensate --yes`,
		Args: takes(1, 2),
	}
	o := a.newOperation(cmd)
	cmd.RunE = a.linked(func(ctx context.Context, l *link, args []string) error {
		switch {
		case len(args) == 2:
			o.req.TargetEntryID = exactTarget(args[1], time.Now())
			return o.run(ctx, l, args[0])
		case o.yes:
			return usagef("--yes needs a target")
		}
		across, err := listsThreads(ctx, l, args[0], 0)
		if err != nil {
			return err
		}
		list, next := a.listRuns, "rewind %s run:N"
		if across {
			list, next = a.listRunsAcross, "rewind %s/KEY run:N"
		}
		if err = list(ctx, l, args[0], service.RunsQuery{}, defaultRuns); err == nil && !a.json {
			a.out.Linef("Go back to just before one with: %s", a.suggest(next, args[0]))
		}
		return err
	})
	return cmd
}
