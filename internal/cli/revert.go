package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) revertCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revert NAME TARGET...",
		Short: "Take out runs or a rewind, and keep what came after",
		Long: `Take out runs or a rewind, and keep what came after. A target may also be a range,
such as run:7..12. It shows the plan, and asks.`,
		Example: `  unstitch revert pricing run:2
  unstitch revert pricing run:7..12 --with-dependents
  unstitch revert coder run:3 --mode files_only --diff`,
		Args: takes(2, many),
	}
	o := a.newOperation(cmd)
	cmd.RunE = a.linked(func(ctx context.Context, l *link, args []string) error {
		o.req.TargetEntryID, o.req.Targets = args[1], args[2:]
		return o.run(ctx, l, args[0])
	})
	return cmd
}
