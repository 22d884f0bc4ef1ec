package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

func (a *app) resolveCommand() *cobra.Command {
	var by service.Settlement
	cmd := &cobra.Command{
		Use:     "resolve NAME ID...",
		Short:   "Record that effects were settled by other means",
		Example: `  unstitch resolve orders 5db0c2a1 --actor alice --note "called the customer"`,
		Args:    takes(2, many),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			effects, err := l.Resolve(ctx, args[0], args[1:], by)
			if err != nil {
				return err
			}
			return a.print(map[string][]journal.Effect{"effects": effects}, func() { a.printSettled(effects) })
		}),
	}
	settlementFlags(cmd, &by)
	return cmd
}
