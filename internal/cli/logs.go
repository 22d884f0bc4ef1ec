package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// logView is the part of a journal that logs shows.
type logView struct {
	name, kind string
	lines      count
	full       bool
}

func (a *app) logsCommand() *cobra.Command {
	view := logView{lines: 50}
	var follow bool
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Show the newest entries of a journal",
		Long: `Show the newest entries of a journal, oldest first. Those that are no longer live are
marked [undone]. With --follow, --json prints one entry a line.`,
		Example: `  unstitch logs pricing --lines 20
  unstitch logs pricing --follow --type tool_call`,
		Args: takes(1, 1),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			view.name = args[0]
			a.noteThreads(ctx, l, view.name, "a journal")
			if follow {
				return a.followLogs(ctx, l, view)
			}
			entries, err := view.newest(ctx, l)
			if err != nil {
				return err
			}
			return a.print(map[string][]journal.Entry{"entries": entries}, func() {
				for _, e := range entries {
					a.out.Entry(e, view.gist(e))
				}
			})
		}),
	}
	cmd.Flags().VarP(&view.lines, "lines", "n", "how many entries to show")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on to show each new entry")
	cmd.Flags().StringVar(&view.kind, "type", "", "show only this `type` of entry")
	cmd.Flags().BoolVar(&view.full, "full", false, "do not cut long lines")
	return cmd
}

func (v logView) gist(e journal.Entry) string {
	if v.full {
		return render.Whole(render.Gist(e))
	}
	return render.Brief(render.Gist(e))
}

func (v logView) newest(ctx context.Context, l *link) ([]journal.Entry, error) {
	return newest(v.lines, func(e journal.Entry) int64 { return e.Seq }, func(before int64, limit int) ([]journal.Entry, error) {
		return l.Journal(ctx, v.name, service.JournalQuery{Type: v.kind, Before: before, Limit: limit})
	})
}
