package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) deleteCommand() *cobra.Command {
	var opts service.DeleteOptions
	var yes bool
	cmd := &cobra.Command{
		Use:   "delete NAME[/KEY]",
		Short: "Erase a thread, or an agent with its threads, for good",
		Example: `  unstitch delete support/c_42
  unstitch delete scratch --yes --force`,
		Args: takes(1, 1),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			name := args[0]
			drive, err := a.eraserFor(ctx, l, record.AgentOf(name))
			if err != nil {
				return err
			}
			if !yes {
				if err := a.confirmDelete(ctx, l, name); err != nil {
					return err
				}
			}
			live, err := drive()
			if err != nil {
				return err
			}
			stop := a.showProgress(ctx, live, "delete", name)
			deleted, err := live.Delete(ctx, name, opts)
			stop()
			if err != nil {
				return err
			}
			return a.print(deleted, func() { a.printDeleted(name, deleted) })
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "erase without asking")
	cmd.Flags().BoolVar(&opts.Force, "force", false, "erase also while effects are held, in doubt or marked")
	actorFlag(cmd, &opts.Actor)
	return cmd
}

// eraserFor is driverFor, for deleting an agent or one of its threads.
func (a *app) eraserFor(ctx context.Context, l *link, agent string) (driver, error) {
	if l.local == nil {
		return a.hostFor(ctx, l, agent)
	}
	alone, err := l.local.CanDelete(ctx, agent)
	if err != nil {
		return nil, err
	}
	if alone {
		return already(l), nil
	}
	return a.hostFor(ctx, l, agent)
}

func (a *app) confirmDelete(ctx context.Context, l *link, name string) error {
	found, err := l.Status(ctx, name)
	if err != nil {
		return err
	}
	s, err := l.statusWithThreads(ctx, found)
	if err != nil {
		return err
	}
	what := printable.Count(s.Runs+s.Threads.Runs, "run")
	if s.Threads.Count > 0 {
		what = printable.Count(s.Threads.Count, "thread") + " and " + what
	}
	if s.Threads.More {
		what = "more than " + what
	}
	a.notes.Linef("%s, with %s, will be erased. No rewind brings that back.", render.Whole(name), what)
	return confirm(ctx, "Erase it?")
}

func (a *app) printDeleted(name string, d service.Deleted) {
	what := printable.Count(d.Runs, "run") + " and " + printable.Count(d.Workflows, "workflow")
	if d.Threads > 0 {
		what = printable.Count(d.Threads, "thread") + ", " + what
	}
	a.out.Linef("%s is erased: %s.", render.Whole(name), what)
	for _, dir := range d.Workspaces {
		a.out.Indented().Linef("removed %s", dir)
	}
	if d.KeptWorkspace != "" {
		a.out.Linef("The workspace %s is not its own alone, and stays as it is.", d.KeptWorkspace)
	}
}
