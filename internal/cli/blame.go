package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/record"
)

func (a *app) blameCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "blame NAME KEY-OR-PATH",
		Short: "Show which run wrote a key or a file, and how to revert it",
		Example: `  unstitch blame pricing discount_pct
  unstitch blame coder src/cart.py`,
		Args: takes(2, 2),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			b, err := l.Blame(ctx, args[0], a.pathsIn(args[0], args[1:])[0])
			if err != nil {
				return err
			}
			return a.print(b, func() {
				if b.Kind == "key" {
					a.out.Linef("%s = %s", render.Whole(b.Name), render.Brief(render.Value(b.Value)))
				} else {
					a.out.Linef("%s", render.Whole(b.Name))
				}
				if b.Thread != "" {
					a.fields([][]string{{"thread", render.Whole(b.Thread)}})
				}
				switch {
				case b.Entry == nil:
					a.fields([][]string{{"written by", "the manifest's world"}})
				case b.Run == nil:
					a.fields([][]string{{"written by", "entry " + render.ID(b.Entry.ID)}, {"at", render.Time(b.Entry.Timestamp)}, {"entry", render.Brief(render.Gist(*b.Entry))}})
				default:
					a.fields([][]string{{"written by", render.Run(b.Run.Number)}, {"at", render.Time(b.Entry.Timestamp)}, {b.Run.Trigger + " event", render.Brief(b.Run.Input)}})
				}
				if b.Revert != "" {
					a.out.Linef("Take it out with: %s", a.suggest("revert %s %s", record.Within(args[0], b.Thread), b.Revert))
				}
			})
		}),
	}
}
