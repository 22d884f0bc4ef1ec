package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
)

func (a *app) shutdownCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "shutdown",
		Short: "End the host, and leave the processes durable",
		Long: `End the host, and wait until it has gone. The processes stay as they are, and go on
at the next start.`,
		Example: "  unstitch shutdown",
		Args:    takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			l, err := a.running(cmd.Context())
			if l != nil {
				err = a.shutDown(cmd.Context(), l)
			}
			if err != nil {
				return err
			}
			return a.print(map[string]bool{"was_running": l != nil}, func() {
				if l == nil {
					a.out.Linef("No host is running.")
				} else {
					a.out.Linef("The host has shut down.")
				}
			})
		},
	}
}

func (a *app) shutDown(ctx context.Context, l *link) error {
	ctx, cancel := context.WithTimeout(ctx, hostPatience)
	defer cancel()
	err := l.remote.Shutdown(ctx)
	if err == nil && a.url == "" {
		err = hostfile.AwaitGone(ctx, a.data, l.info.PID)
	}
	for err == nil && a.url != "" && l.remote.Health(ctx) == nil {
		err = pause(ctx, 100*time.Millisecond)
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fault.New(fault.Unavailable, "the host is still running after %s", hostPatience).WithHint("Look at its log. It is safe to kill it.")
	}
	return err
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
