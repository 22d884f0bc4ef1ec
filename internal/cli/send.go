package cli

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/engine/process"
)

func (a *app) sendCommand() *cobra.Command {
	var eventID string
	var noWait bool
	cmd := &cobra.Command{
		Use:   "send NAME TEXT",
		Short: "Send one message, and print the reply",
		Long: `Send one message, and print the reply. The text - is read from standard input.
A terminal shows the reply as it is written. A pipe gets it once it is whole.`,
		Example: `  unstitch send pricing "set discount_pct to 10"
  unstitch send pricing - --event-id ticket-42 --no-wait < ticket.txt`,
		Args: takes(2, many),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			name, text := args[0], strings.Join(args[1:], " ")
			if l.info == nil {
				return a.errNoHost("")
			}
			if text == "-" {
				// One byte more than fits, so that the host refuses it rather than getting a part.
				input, err := io.ReadAll(io.LimitReader(os.Stdin, process.MaxEvent+1))
				if text = string(input); err != nil {
					return err
				}
			}
			id, err := l.Send(ctx, name, text, eventID)
			if err != nil {
				return err
			}
			if noWait {
				return a.print(map[string]string{"event_id": id}, func() { a.out.Linef("Queued the event %s.", id) })
			}
			return a.awaitReply(ctx, l, name, id)
		}),
	}
	cmd.Flags().StringVar(&eventID, "event-id", "", "an `id` that makes it safe to send the message again")
	cmd.Flags().BoolVar(&noWait, "no-wait", false, "return once the message is durable")
	return cmd
}
