package cli

import (
	"context"

	"github.com/spf13/cobra"
)

func (a *app) retryCommand() *cobra.Command {
	var actor string
	cmd := &cobra.Command{
		Use:     "retry NAME run:N",
		Short:   "Queue the event of a failed run again",
		Example: "  unstitch retry pricing run:7",
		Args:    takes(2, 2),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			id, err := l.Retry(ctx, args[0], args[1], actor)
			if err != nil {
				return err
			}
			return a.print(map[string]string{"event_id": id}, func() { a.out.Linef("Queued the event of %s again, as %s.", args[1], id) })
		}),
	}
	actorFlag(cmd, &actor)
	return cmd
}
