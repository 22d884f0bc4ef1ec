package cli

import (
	"context"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

func (a *app) sendCommand() *cobra.Command {
	var eventID string
	var noWait bool
	cmd := &cobra.Command{
		Use:   "send NAME TEXT",
		Short: "Send one message, and print the reply",
		Long:  "Send one message, and print the reply. The text - is read from standard input.",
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

func (a *app) awaitReply(ctx context.Context, l *link, name, eventID string) error {
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { a.explainWait(watching, l, name) })
	run, err := l.Wait(ctx, name, eventID)
	stop()
	watcher.Wait()
	if err != nil {
		return err
	}
	failed := run.Status == "failed"
	if err := a.print(run, func() {
		if !failed {
			a.out.Linef("%s", strings.TrimSuffix(run.Response, "\n"))
		}
	}); err != nil || !failed {
		return err
	}
	return fault.New(fault.InvalidState, "run %d of %s failed: %s", run.Number, name, run.Error).
		WithHint("Queue its event again with: %s", a.suggest("retry %s run:%d", name, run.Number))
}

// explainWait tells the user when the reply waits for a person.
func (a *app) explainWait(ctx context.Context, l *link, name string) {
	told := ""
	for pause(ctx, time.Second) == nil {
		switch s, err := l.Status(ctx, name); {
		case err != nil:
		case s.Approval != nil && told != s.Approval.ID:
			told = s.Approval.ID
			a.printApproval(a.notes, name, s.Approval)
		case s.Approval == nil && s.State == record.Suspended && told != s.State:
			told = s.State
			a.notes.Linef("%s is suspended, so the message waits for: %s", name, a.suggest("resume %s", name))
		}
	}
}
