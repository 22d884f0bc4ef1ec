package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "history PATH",
		Short:   "List the versions of a file in an attached project",
		Example: "  unstitch history src/cart.py",
		Args:    takes(1, 1),
		RunE: a.inAttachedProject(func(ctx context.Context, project *service.Service, path string) error {
			versions, err := project.FileHistory(ctx, path)
			if err != nil {
				return err
			}
			return a.print(map[string][]service.FileVersion{"versions": versions}, func() {
				if len(versions) == 0 {
					a.out.Linef("No recorded turn has changed %s.", printable.Path(path))
					return
				}
				a.out.FileHistory(versions)
				a.notes.Linef("Print it as it was before one of these with: %s", a.suggest("show PATH --at TARGET"))
			})
		}),
	}
}

// inAttachedProject makes a command of a function about one path of the project that it is run in.
func (a *app) inAttachedProject(run func(ctx context.Context, project *service.Service, path string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if a.place == nil {
			return fault.New(fault.ProcessNotFound, "this directory is in no attached project").WithHint("Begin with: unstitch attach claude")
		}
		a.useProject()
		project, err := a.currentProject(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd.Context(), localLink(project.Core()).local, a.place.Path(args[0]))
	}
}
