package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) suspendCommand() *cobra.Command {
	return a.control(backend.Suspend, true, &cobra.Command{
		Use:   "suspend NAME",
		Short: "Keep runs from starting; events are still accepted, and wait",
		Example: `  unstitch suspend pricing
  unstitch suspend pricing --interrupt --reason "looks injected"`,
	})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.control(backend.Resume, false, &cobra.Command{
		Use:     "resume NAME",
		Short:   "Lift a suspension",
		Example: "  unstitch resume pricing",
	})
}

func (a *app) stopCommand() *cobra.Command {
	return a.control(backend.Stop, true, &cobra.Command{
		Use:   "stop NAME",
		Short: "Stop a process; it takes no events, but can be read and rewound",
		Example: `  unstitch stop pricing --interrupt
  unstitch start pricing`,
	})
}

type controlCall func(backend, context.Context, string, service.ControlOptions) (service.Status, error)

// control completes a command that moves a process's lifecycle.
func (a *app) control(call controlCall, interrupts bool, cmd *cobra.Command) *cobra.Command {
	var opts service.ControlOptions
	actorFlag(cmd, &opts.Actor)
	cmd.Flags().StringVar(&opts.Reason, "reason", "", "why, for the journal")
	if interrupts {
		cmd.Flags().BoolVar(&opts.Interrupt, "interrupt", false, "end the run in flight, rather than letting it finish")
	}
	cmd.Args = takes(1, 1)
	cmd.RunE = a.linked(func(ctx context.Context, l *link, args []string) error {
		s, err := call(l, ctx, args[0], opts)
		if err != nil {
			return err
		}
		return a.print(l.status(s), func() {
			a.out.Linef("%s is %s, with %s waiting.", s.Name, s.State, printable.Count(s.Queued+s.InThreads.Queued, "event"))
			if interrupts && s.OpenRun != 0 {
				a.out.Linef("Run %d is still in flight. To end it, add --interrupt.", s.OpenRun)
			}
		})
	})
	return cmd
}
