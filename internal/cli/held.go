package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

func (a *app) releaseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release NAME ID",
		Short: "Make a held call now",
		Example: `  unstitch effects orders --status held
  unstitch release orders 5db0c2a1`,
		Args: takes(2, 2),
	}
	var by service.Settlement
	settlementFlags(cmd, &by)
	cmd.RunE = a.linked(func(ctx context.Context, l *link, args []string) error {
		return a.release(ctx, l, args[0], args[1], by)
	})
	return cmd
}

// release needs a host, and fails unless the effect is then done.
func (a *app) release(ctx context.Context, l *link, name, id string, by service.Settlement) error {
	drive, err := a.driverFor(ctx, l, name)
	if err != nil {
		return err
	}
	live, err := drive()
	if err != nil {
		return err
	}
	released, err := live.Release(ctx, name, []string{id}, by)
	if err != nil {
		return err
	}
	e := released[0]
	if err := a.printEffect(e); err != nil || e.Outcome == record.Done {
		return err
	}
	if e.Outcome == record.Held {
		return fault.New(fault.InvalidState, "the call is released, and has not been made yet").
			WithHint("It waits while the agent is suspended, or its program is not connected. See: %s", a.suggest("status %s", name))
	}
	return fault.New(fault.InvalidState, "the call is released, and is %s: %s", e.Outcome, cmp.Or(render.Brief(e.Error), "it has no outcome yet")).
		WithHint("See: %s", a.suggest("effects %s --tool %s", name, e.Tool))
}

func (a *app) cancelCommand() *cobra.Command {
	return a.effectCommand(backend.Cancel, &cobra.Command{
		Use:     "cancel NAME ID",
		Short:   "Drop a held call, so that it is never made",
		Example: `  unstitch cancel orders 5db0c2a1 --note "the wrong address"`,
	})
}

func (a *app) allowCommand() *cobra.Command {
	return a.effectCommand(backend.Allow, &cobra.Command{
		Use:   "allow NAME ID",
		Short: "Let a tool be called again for the once_per value of an effect that was taken back",
		Example: `  unstitch compensate orders 5db0c2a1
  unstitch allow orders 5db0c2a1 --note "the amount was wrong"`,
	})
}

type effectCall func(b backend, ctx context.Context, name string, ids []string, by service.Settlement) ([]journal.Effect, error)

// effectCommand completes a command that acts on one effect.
func (a *app) effectCommand(call effectCall, cmd *cobra.Command) *cobra.Command {
	var by service.Settlement
	settlementFlags(cmd, &by)
	cmd.Args = takes(2, 2)
	cmd.RunE = a.linked(func(ctx context.Context, l *link, args []string) error {
		effects, err := call(l, ctx, args[0], args[1:], by)
		if err != nil {
			return err
		}
		return a.printEffect(effects[0])
	})
	return cmd
}

func (a *app) printEffect(e journal.Effect) error {
	return a.print(e, func() { a.printSettled([]journal.Effect{e}) })
}
