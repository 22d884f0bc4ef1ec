package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/daemon/hostconfig"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) pruneCommand() *cobra.Command {
	var age duration
	var keep count
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "prune NAME",
		Short: "Archive old history, and let go of it",
		Long: `Archive old history in the data directory, and let go of it. A run goes once it is past
every bound that is given, in the agent and in each of its threads. The view and the
effects do not change.`,
		Example: `  unstitch prune pricing --older-than 30d --dry-run
  unstitch prune pricing --keep-runs 1000`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// The archive needs a data directory, which a PostgreSQL journal may lack.
			l, err := a.connectFor(cmd.Context(), args[0], hostconfig.Shared(a.journal) && !dryRun)
			if err != nil {
				return err
			}
			stop := a.showProgress(cmd.Context(), l, "prune", args[0])
			p, err := l.Prune(cmd.Context(), args[0], service.PruneOptions{OlderThan: time.Duration(age), KeepRuns: int(keep), DryRun: dryRun})
			stop()
			if err != nil {
				return err
			}
			return a.print(p, func() {
				switch what := printable.Count(p.Runs, "run") + " and " + printable.Count(p.Entries, "entry"); {
				case p.Runs+p.Entries == 0:
					a.out.Linef("There is nothing to prune.")
				case dryRun:
					a.out.Linef("Would prune %s. Nothing is changed.", what)
				default:
					a.out.Linef("Pruned %s, and freed %s.", what, printable.Count(p.Blobs, "blob"))
					a.fields([][]string{{"archive", p.Archive}})
				}
				if p.Threads > 0 {
					a.out.Linef("That includes %s, each with an archive of its own.", printable.Count(p.Threads, "thread"))
				}
			})
		},
	}
	cmd.Flags().Var(&age, "older-than", "keep the runs that are younger than this, such as 30d")
	cmd.Flags().Var(&keep, "keep-runs", "keep this many of the newest runs")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "count, and change nothing")
	cmd.MarkFlagsOneRequired("older-than", "keep-runs")
	return cmd
}
