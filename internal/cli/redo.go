package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) redoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redo NAME",
		Short: "Take back the latest rewind, revert or undo",
		Example: `  unstitch redo pricing --plan
  unstitch redo pricing --yes`,
		Args: takes(1, 1),
	}
	o := a.newOperation(cmd)
	cmd.RunE = a.linked(func(ctx context.Context, l *link, args []string) error { return o.run(ctx, l, args[0]) })
	return cmd
}
