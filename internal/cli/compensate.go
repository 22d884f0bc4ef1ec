package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// compensation is one use of the command compensate.
type compensation struct {
	*app
	which     service.Selection
	by        service.Settlement
	plan, yes bool
}

func (a *app) compensateCommand() *cobra.Command {
	c := &compensation{app: a}
	var allThreads bool
	cmd := &cobra.Command{
		Use:   "compensate NAME [ID]...",
		Short: "Reverse effects, or all that are marked",
		Long: `Reverse the effects with some ids, or with none all that are marked and can be. An
operation's id stands for the effects that it marked. An agent includes its threads.
The last to leave goes first, and each at most once. One that fails stops the older ones of its
thread and of its record. At a terminal, it shows them and asks first.`,
		Example: `  unstitch compensate orders --plan
  unstitch compensate orders rewind-3f9a1c --tool charge
  unstitch compensate orders 5db0c2a1 --note "charged twice"`,
		Args: takes(1, many),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			c.which.IDs = args[1:]
			if allThreads {
				c.which.Threads = wire.AllThreads
			}
			return c.run(ctx, l, args[0])
		}),
	}
	settlementFlags(cmd, &c.by)
	flags := cmd.Flags()
	flags.StringVar(&c.which.Tool, "tool", "", "only the effects of this tool")
	flags.StringVar(&c.which.Conflicts, "conflicts", "", "overwrite, to send a reverse also where the record has changed since")
	allThreadsFlag(cmd, &allThreads)
	flags.BoolVar(&c.plan, "plan", false, "show what would be reversed, and change nothing")
	flags.StringVar(&c.which.PlanID, "plan-id", "", "act only if the effects are still those of the plan with this `id`")
	flags.BoolVarP(&c.yes, "yes", "y", false, "act without asking")
	return cmd
}

func (c *compensation) run(ctx context.Context, l *link, name string) error {
	if c.plan {
		plan, err := l.PlanCompensation(ctx, name, c.which)
		if err != nil {
			return err
		}
		return c.print(plan, func() {
			c.out.Review(reviewCompensation(name, plan))
			c.out.Linef("Nothing is changed. To reverse exactly these, replace --plan with: --yes --plan-id %s", plan.PlanID)
		})
	}
	drive, err := c.driverFor(ctx, l, name)
	if err != nil {
		return err
	}
	if !c.yes && isTerminal(os.Stdin) {
		plan, err := l.PlanCompensation(ctx, name, c.which)
		if err != nil {
			return err
		}
		if err := c.ask(ctx, name, plan); err != nil {
			return err
		}
	}
	live, err := drive()
	if err != nil {
		return err
	}
	effects, err := live.Compensate(ctx, name, c.which, c.by)
	if err != nil {
		return err
	}
	rest, err := live.PlanCompensation(ctx, name, c.which)
	if err != nil {
		return err
	}
	err = c.print(map[string][]journal.Effect{"effects": effects}, func() {
		reviewed := review.OfCompensation(name, effects, rest.Left+rest.Total)
		if len(reviewed.Sections) > 0 {
			c.out.Review(reviewed)
		}
		c.out.Verdict(reviewed)
		c.printSteps(reviewed)
	})
	return cmp.Or(err, compensationFailure(effects))
}

func reviewCompensation(name string, plan service.CompensationPlan) review.Review {
	return review.OfCompensationPlan(name, plan.Effects, plan.Total, plan.Left, plan.Warnings)
}

// ask shows a plan, and ties the request to it if the user agrees.
func (c *compensation) ask(ctx context.Context, name string, plan service.CompensationPlan) error {
	c.which.PlanID = cmp.Or(c.which.PlanID, plan.PlanID)
	if plan.Total == 0 {
		return nil
	}
	c.notes.Review(reviewCompensation(name, plan))
	return confirm(ctx, "Reverse "+printable.Count(plan.Total, "effect")+"?")
}

func (a *app) printSettled(effects []journal.Effect) {
	var rows [][]string
	for _, e := range effects {
		rows = append(rows, []string{render.ID(e.ID), render.Run(e.Run), render.Brief(e.Tool + " " + render.Value(e.Args)), e.Status})
	}
	a.out.Table(nil, rows)
}

// compensationFailure makes a command fail if any reverse has. The review has said what to do.
func compensationFailure(effects []journal.Effect) error {
	failed := slices.DeleteFunc(slices.Clone(effects), func(e journal.Effect) bool { return e.Status != record.CompensationFailed })
	if len(failed) == 0 {
		return nil
	}
	e := failed[0]
	message := fmt.Sprintf("the effect %s (%s) could not be compensated: %s", render.ID(e.ID), e.Tool, render.Whole(cmp.Or(e.Note, e.Error)))
	if len(failed) > 1 {
		message += fmt.Sprintf("; nor could %d more", len(failed)-1)
	}
	return fault.New(fault.EffectStands, "%s", message).WithHint("Older ones of the same thread or record stay marked.")
}
