package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) undoCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo NAME [N]",
		Short: "Take out the last turn, or the last N",
		Long: `Take out the last turn, or the last N. In an attached project it needs no NAME, and counts
only the turns that changed files.`,
		Example: `  unstitch undo
  unstitch undo pricing
  unstitch undo pricing 3 --mode conversation_only --yes`,
		Args: takes(1, 2),
	}
	o := a.newOperation(cmd)
	cmd.RunE = a.linked(func(ctx context.Context, l *link, args []string) error {
		turns := count(1)
		if len(args) == 2 {
			if err := turns.Set(args[1]); err != nil {
				return usagef("cannot undo %.40q turns: %w", args[1], err)
			}
		}
		o.req.Count = new(int(turns))
		return o.run(ctx, l, args[0])
	})
	return cmd
}
