package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/service"
)

func (a *app) searchCommand() *cobra.Command {
	var q service.SearchQuery
	limit := count(50)
	cmd := &cobra.Command{
		Use:   "search NAME TEXT",
		Short: "Find the messages and tool results that hold some words",
		Example: `  unstitch search pricing "ignore previous"
  unstitch search pricing discount --include-undone`,
		Args: takes(2, many),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			q.Text, q.Limit = strings.Join(args[1:], " "), min(int(limit), pageSize)
			across, err := listsThreads(ctx, l, args[0], q.Before)
			if err != nil {
				return err
			}
			q.AllThreads = q.AllThreads || across
			matches, err := l.Search(ctx, args[0], q)
			if err != nil {
				return err
			}
			return a.print(map[string][]service.Match{"matches": matches}, func() {
				for _, m := range matches {
					text := render.Brief(excerpt(m.Text, q.Text))
					if m.Thread != "" {
						text = "[" + render.Whole(m.Thread) + "] " + text
					}
					a.out.Entry(m.Entry, text)
				}
				switch {
				case len(matches) == 0:
					a.out.Linef("Nothing matches.")
				case len(matches) == q.Limit:
					a.notes.Linef("There may be older ones. To see them, add: --before %d", cmp.Or(matches[0].Cursor, matches[0].Seq))
				}
			})
		}),
	}
	cmd.Flags().BoolVar(&q.IncludeUndone, "include-undone", false, "also search what is no longer live")
	cmd.Flags().VarP(&limit, "limit", "n", "how many matches to show, up to 500")
	allThreadsFlag(cmd, &q.AllThreads)
	cmd.Flags().Int64Var(&q.Before, "before", 0, "the `cursor` at which the previous page ended")
	return cmd
}

// excerpt starts a long text shortly before the first word of a query.
func excerpt(text, query string) string {
	const lead = 60
	word, _, _ := strings.Cut(strings.ToLower(strings.TrimSpace(query)), " ")
	// Lower case keeps the number of runes, though not of bytes.
	before, _, found := strings.Cut(strings.ToLower(text), word)
	if skip := len([]rune(before)) - lead; found && skip > lead {
		return "…" + string([]rune(text)[skip:])
	}
	return text
}
