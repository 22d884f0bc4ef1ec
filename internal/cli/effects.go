package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

func (a *app) effectsCommand() *cobra.Command {
	var q service.EffectQuery
	var since, until moment
	var full bool
	limit := count(50)
	cmd := &cobra.Command{
		Use:   "effects NAME",
		Short: "List the requests that changed the world",
		Long:  "List the requests that changed the world, oldest first. The statuses are:\n" + strings.Join(record.Statuses, ", ") + ".",
		Example: `  unstitch effects orders --status needs_compensation
  unstitch effects orders --tool charge --since 2h`,
		Args: takes(1, 1),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			q.Since, q.Until = time.Time(since), time.Time(until)
			effects, err := newest(limit, func(e journal.Effect) int64 { return cmp.Or(e.Cursor, e.Seq) }, func(before int64, limit int) ([]journal.Effect, error) {
				q.Before, q.Limit = before, limit
				return l.Effects(ctx, args[0], q)
			})
			if err != nil {
				return err
			}
			if len(effects) == int(limit) {
				a.notes.Linef("These are the newest %d. For older ones, raise --limit.", limit)
			}
			return a.print(map[string][]journal.Effect{"effects": effects}, func() {
				if len(effects) == 0 {
					a.out.Linef("No effect matches.")
				}
				a.out.Effects(effects, full)
			})
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&q.Status, "status", "", "only effects with this status")
	flags.StringVar(&q.Tool, "tool", "", "only effects of this tool")
	flags.Var(&since, "since", "only effects from this time on, or from this long ago")
	flags.Var(&until, "until", "only effects before this time")
	flags.VarP(&limit, "limit", "n", "how many effects to show")
	flags.BoolVar(&full, "full", false, "do not cut long arguments and responses")
	allThreadsFlag(cmd, &q.AllThreads)
	return cmd
}
