package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

func (a *app) revertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revert NAME [TARGET]...",
		Short: "Take out runs or a rewind, and keep what came after",
		Long: `Take out runs or a rewind, and keep what came after. A target may also be a range,
such as run:7..12. In place of targets, flags can pick the runs. It shows the plan, and asks.`,
		Example: `  unstitch revert pricing run:2
  unstitch revert pricing run:7..12 --with-dependents
  unstitch revert coder run:3 --path src/cart.py --diff
  unstitch revert support --all-threads --deployment 3 --compensate`,
		Args: takes(1, many),
	}
	o := a.newOperation(cmd)
	var allThreads bool
	var deployment count
	var since, until moment
	allThreadsFlag(cmd, &allThreads)
	flags := cmd.Flags()
	flags.Var(&deployment, "deployment", "pick the runs of the deployment with this number")
	flags.Var(&since, "since", "pick the runs from this time on, or from this long ago")
	flags.Var(&until, "until", "pick the runs before this time")
	flags.StringVar(&o.req.Matching, "matching", "", "pick the runs in which a search finds this `text`")
	flags.StringVar(&o.req.Tool, "tool", "", "pick the runs that called the tool with this `name`")
	cmd.RunE = a.linked(func(ctx context.Context, l *link, args []string) error {
		o.req.Deployment, o.req.Since, o.req.Until = int64(deployment), time.Time(since), time.Time(until)
		if allThreads && args[0] != service.Project {
			o.req.Threads = wire.AllThreads
		}
		if len(args) > 1 {
			o.req.TargetEntryID, o.req.Targets = args[1], args[2:]
		}
		return o.run(ctx, l, args[0])
	})
	return cmd
}
