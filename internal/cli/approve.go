package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) approveCommand() *cobra.Command {
	return a.decide(backend.Approve, record.Approved, &cobra.Command{
		Use:   "approve NAME ID",
		Short: "Let a tool call that waits go ahead",
		Example: `  unstitch status orders
  unstitch approve orders 5db0c2a1 --actor alice`,
	})
}

func (a *app) denyCommand() *cobra.Command {
	return a.decide(backend.Deny, record.Denied, &cobra.Command{
		Use:     "deny NAME ID",
		Short:   "Refuse a tool call that waits; the model gets the note",
		Example: `  unstitch deny orders 5db0c2a1 --note "the amount is wrong"`,
	})
}

type decideCall func(b backend, ctx context.Context, name, id string, by service.Settlement) error

func (a *app) decide(call decideCall, decision string, cmd *cobra.Command) *cobra.Command {
	var by service.Settlement
	settlementFlags(cmd, &by)
	cmd.Args = takes(2, 2)
	cmd.RunE = a.linked(func(ctx context.Context, l *link, args []string) error {
		if err := call(l, ctx, args[0], args[1], by); err != nil {
			return err
		}
		return a.print(map[string]string{"id": args[1], "decision": decision}, func() { a.out.Linef("The call %s is %s.", args[1], decision) })
	})
	return cmd
}
