package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

func (a *app) compensateCommand() *cobra.Command {
	var by host.Settlement
	cmd := &cobra.Command{
		Use:   "compensate NAME [ID]...",
		Short: "Reverse effects, or all that are marked",
		Long: `Reverse the effects with some ids, or with none all that are marked and can be. They
go newest first and at most once. One that fails stops the older ones.`,
		Example: `  unstitch compensate orders
  unstitch compensate orders 5db0c2a1 --note "charged twice"`,
		Args: takes(1, many),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			name := args[0]
			live, err := a.online(ctx, l, name)
			if err != nil {
				return err
			}
			effects, err := live.Compensate(ctx, name, args[1:], by)
			if err != nil {
				return err
			}
			if err := a.print(map[string][]host.Effect{"effects": effects}, func() {
				if len(effects) == 0 {
					a.out.Linef("No marked effect can be compensated.")
				}
				a.printSettled(effects)
			}); err != nil {
				return err
			}
			return a.compensationFailure(name, effects)
		}),
	}
	settlementFlags(cmd, &by)
	return cmd
}

func (a *app) printSettled(effects []host.Effect) {
	var rows [][]string
	for _, e := range effects {
		rows = append(rows, []string{render.ID(e.ID), render.Run(e.Run), render.Brief(e.Tool + " " + render.Value(e.Args)), e.Status})
	}
	a.out.Table(nil, rows)
}

func (a *app) compensationFailure(name string, effects []host.Effect) error {
	i := slices.IndexFunc(effects, func(e host.Effect) bool { return e.Status == record.CompensationFailed })
	if i < 0 {
		return nil
	}
	e, id := effects[i], render.ID(effects[i].ID)
	return fault.New(fault.EffectStands, "the effect %s (%s) could not be compensated: %s", id, e.Tool, render.Brief(cmp.Or(e.Note, e.Error))).
		WithHint("Older ones stay marked. Try again with: %s\nOr settle it yourself, and then: %s", a.suggest("compensate %s", name), a.suggest("resolve %s %s", name, id))
}
