package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) queueCommand() *cobra.Command {
	var drop []string
	var actor string
	var dropAll bool
	limit := count(50)
	cmd := &cobra.Command{
		Use:   "queue NAME",
		Short: "List the events that wait, or drop some",
		Example: `  unstitch queue pricing
  unstitch queue pricing --drop ticket-42 --drop ticket-43
  unstitch queue pricing --drop-all`,
		Args: takes(1, 1),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			name := args[0]
			for _, id := range drop {
				if err := l.Drop(ctx, name, id, actor); err != nil {
					return err
				}
				if !a.json {
					a.out.Linef("Dropped the event %s.", render.Whole(id))
				}
			}
			if dropAll {
				rest, err := a.dropAll(ctx, l, name, actor)
				if err != nil {
					return err
				}
				drop = append(drop, rest...)
			}
			s, err := l.Status(ctx, name)
			if err != nil {
				return err
			}
			events, err := l.Queue(ctx, name, min(int(limit), pageSize))
			if err != nil {
				return err
			}
			queued := s.Queued + s.InThreads.Queued
			return a.print(struct {
				Events  []service.Queued `json:"events"`
				Queued  int64            `json:"queued"`
				Dropped []string         `json:"dropped,omitempty"`
			}{events, queued, drop}, func() {
				var rows [][]string
				for _, e := range events {
					input := render.Brief(e.Input)
					if e.Thread != s.Thread {
						input = "[" + render.Whole(e.Thread) + "] " + input
					}
					rows = append(rows, []string{e.EventID, render.Time(e.Accepted), e.Trigger, input})
				}
				a.out.Table([]string{"EVENT", "ACCEPTED", "TRIGGER", "INPUT"}, rows)
				a.out.Linef("%s has %s waiting.", name, printable.Count(queued, "event"))
			})
		}),
	}
	cmd.Flags().StringArrayVar(&drop, "drop", nil, "take the event with this `id` out of the queue")
	cmd.Flags().BoolVar(&dropAll, "drop-all", false, "take every event that waits now out of the queue")
	cmd.Flags().VarP(&limit, "limit", "n", "how many events to show, up to 500")
	actorFlag(cmd, &actor)
	return cmd
}

// dropAll drops as many events as wait now, so that a flood cannot keep it going.
func (a *app) dropAll(ctx context.Context, l *link, name, actor string) (dropped []string, err error) {
	s, err := l.Status(ctx, name)
	for left := int(s.Queued + s.InThreads.Queued); left > 0 && err == nil; left -= pageSize {
		var events []service.Queued
		events, err = l.Queue(ctx, name, min(left, pageSize))
		for _, e := range events {
			failed := l.Drop(ctx, record.Within(name, e.Thread), e.EventID, actor)
			if failed == nil {
				dropped = append(dropped, e.EventID)
			} else if !fault.Is(failed, fault.EventNotFound) {
				return dropped, failed
			}
		}
	}
	if err == nil && !a.json {
		a.out.Linef("Dropped %s.", printable.Count(len(dropped), "event"))
	}
	return dropped, err
}
