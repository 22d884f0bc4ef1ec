package cli

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) forkCommand() *cobra.Command {
	var opts service.ForkOptions
	cmd := &cobra.Command{
		Use:   "fork NAME TARGET NEW",
		Short: "Make a new process from the view just before a target",
		Long: `Make a new process from the view just before a target, or from the present view if
the target is "now". It gets its own copy of the workspace. Its triggers are off and
its effects are refused, unless they are asked for.`,
		Example: `  unstitch fork pricing run:2 trial
  unstitch fork coder now trial --manifest careful.agent --workspace ../trial`,
		Args: takes(3, 3),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) (err error) {
			opts.Name = args[2]
			if args[1] != "now" {
				opts.Target = args[1]
			}
			for _, path := range []*string{&opts.Manifest, &opts.Workspace} {
				if *path != "" && err == nil {
					*path, err = filepath.Abs(*path)
				}
			}
			if err != nil {
				return err
			}
			drive, err := a.hostFor(ctx, l, args[0])
			if err != nil {
				return err
			}
			live, err := drive()
			if err != nil {
				return err
			}
			stop := a.showProgress(ctx, live, "fork", opts.Name)
			s, err := live.remote.Fork(ctx, args[0], opts)
			stop()
			if err != nil {
				return err
			}
			return a.print(l.status(s), func() { a.printStatus(l.status(s)) })
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Manifest, "manifest", "", "run the fork with the manifest in this `file`")
	flags.StringVar(&opts.Workspace, "workspace", "", "the `directory` for its copy of the workspace (default forks/NEW in the data directory)")
	flags.BoolVar(&opts.Triggers, "triggers", false, "turn its triggers on")
	flags.BoolVar(&opts.Effects, "effects", false, "let it have effects, and reach other processes")
	return cmd
}
