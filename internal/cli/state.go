package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) stateCommand() *cobra.Command {
	var at string
	cmd := &cobra.Command{
		Use:   "state NAME",
		Short: "Show the state, now or as it was",
		Example: `  unstitch state pricing
  unstitch state pricing --at run:2`,
		Args: takes(1, 1),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			state, err := l.State(ctx, args[0], at)
			if err != nil {
				return err
			}
			a.noteThreads(ctx, l, args[0], "a state")
			return a.print(state, func() { a.out.State(state.Values) })
		}),
	}
	cmd.Flags().StringVar(&at, "at", "", "show the state just before this `target`")
	return cmd
}
