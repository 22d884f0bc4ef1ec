package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

// followEvery is how often a followed journal is asked for more.
const followEvery = 200 * time.Millisecond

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
			entries, err := newest(view.lines, func(e host.Entry) int64 { return e.Seq }, func(before int64, limit int) ([]host.Entry, error) {
				return l.Journal(ctx, view.name, host.JournalQuery{Type: view.kind, Before: before, Limit: limit})
			})
			if err != nil {
				return err
			}
			if follow {
				return a.follow(ctx, l, view, entries)
			}
			return a.print(map[string][]host.Entry{"entries": entries}, func() {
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

func (v logView) gist(e host.Entry) string {
	if v.full {
		return render.Whole(render.Gist(e))
	}
	return render.Brief(render.Gist(e))
}

// follow prints entries, and then all that come after them, until it is interrupted.
func (a *app) follow(ctx context.Context, l *link, view logView, entries []host.Entry) (err error) {
	a.printed = true
	for seen, behind := int64(0), false; ctx.Err() == nil && a.out.Err() == nil; {
		for _, e := range entries {
			if seen = max(seen, e.Seq); !a.json {
				a.out.Entry(e, view.gist(e))
			} else if err := jsonEncoder().Encode(e); err != nil {
				return err
			}
		}
		if !behind && pause(ctx, followEvery) != nil {
			break
		}
		entries, seen, behind, err = view.after(ctx, l, seen)
		// The host may have gone, or come back on another port. The journal stays.
		if fault.Is(err, fault.Unavailable) && a.url == "" && ctx.Err() == nil {
			if err = a.close(); err == nil {
				l, err = a.connect(ctx, false)
			}
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// after returns the next page, the seq that it reaches, and whether more is there. A
// page is the newest that match, so it leaves no gap only if it is bounded on both sides.
func (v logView) after(ctx context.Context, l *link, seen int64) (entries []host.Entry, reached int64, behind bool, err error) {
	s, err := l.Status(ctx, v.name)
	if err != nil || s.LastSeq <= seen {
		return nil, seen, false, err
	}
	reached = min(s.LastSeq, seen+pageSize)
	if entries, err = l.Journal(ctx, v.name, host.JournalQuery{Type: v.kind, After: seen, Before: reached + 1, Limit: pageSize}); err != nil {
		return nil, seen, false, err
	}
	return entries, reached, reached < s.LastSeq, nil
}
