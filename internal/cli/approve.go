package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) approveCommand() *cobra.Command {
	return a.decide(backend.Approve, record.Approved, &cobra.Command{
		Use:   "approve NAME ID",
		Short: "Let a tool call that waits go ahead, or a command that the guard stopped run once",
		Example: `  unstitch status orders
  unstitch approve orders 5db0c2a1 --actor alice
  unstitch approve 7c1e09b4f2a6`,
	})
}

// approveStopped has approve take an id of the guard's, which goes with no process.
func (a *app) approveStopped(cmd *cobra.Command) {
	ofProcess := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 || !attach.IsAskID(args[0]) {
			return ofProcess(cmd, args)
		}
		ask, err := attach.Approve(cmd.Context(), args[0])
		if fault.Is(err, fault.NotFound) && !a.inProject() && (a.url != "" || !missing(a.data)) {
			// It may be the start of a call's id.
			return ofProcess(cmd, args)
		}
		if err != nil {
			return err
		}
		return a.print(ask, func() {
			a.out.Linef("%s may run this once, in %s, within the next hour:", record.ProgramTitle(ask.Program), render.Whole(ask.Dir))
			a.out.Indented().Linef("%s", printable.Visible(ask.Command))
			a.out.Linef("It cannot be undone: %s. Now tell the agent to try again.", render.Whole(ask.Reason))
		})
	}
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
