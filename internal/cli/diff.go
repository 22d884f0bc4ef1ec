package cli

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/undo"
)

func (a *app) diffCommand() *cobra.Command {
	q := service.RunQuery{Diff: true}
	cmd := &cobra.Command{
		Use:   "diff NAME [run:N]",
		Short: "Show what a run changed in the files",
		Long: `Show what a run changed in the files, as a patch that git can apply. Without a run, it
shows the newest whose changes still stand.`,
		Example: `  unstitch diff coder
  unstitch diff coder run:3 --path src`,
		Args: takes(1, 2),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			var number int64
			if len(args) == 2 {
				var err error
				number, err = strconv.ParseInt(strings.TrimPrefix(args[1], "run:"), 10, 64)
				if err != nil || number < 1 {
					return usagef("%.60q is not a run, such as run:3", args[1])
				}
			}
			q.Paths = a.pathsIn(args[0], q.Paths)
			run, err := changesOf(ctx, l, args[0], number, q)
			if err != nil {
				return err
			}
			return a.print(run, func() { a.printDiff(run, len(q.Paths) > 0) })
		}),
	}
	cmd.Flags().StringArrayVar(&q.Paths, "path", nil, "show only this file or directory of the workspace; may be repeated")
	return cmd
}

// changesOf takes zero for the newest run whose changes stand.
func changesOf(ctx context.Context, l *link, name string, number int64, q service.RunQuery) (service.RunDetail, error) {
	if number != 0 {
		return l.Run(ctx, name, number, q)
	}
	across, err := listsThreads(ctx, l, name, 0)
	if err != nil {
		return service.RunDetail{}, err
	}
	return service.NewestChanges(ctx, l, name, across, q)
}

// printDiff gives the patch as the result, and all else as notes.
func (a *app) printDiff(run service.RunDetail, narrowed bool) {
	a.notes.Linef("%s (%s): %s", runIn(run.Run), render.Standing(run.Run), render.Brief(run.Input))
	for _, change := range run.Changes {
		a.out.Diff(change.Diff)
	}
	for _, note := range render.Gaps(run) {
		a.notes.Linef("%s", note)
	}
	switch {
	case len(run.Changes) == 0 && narrowed:
		a.notes.Linef("It changed no file at those paths.")
	case len(run.Changes) == 0:
		a.notes.Linef("It changed no file.")
	case len(run.Changes) < run.TotalChanges || slices.ContainsFunc(run.Changes, func(c service.Change) bool { return c.Omitted == undo.NoRoom }):
		a.notes.Linef("Ask for fewer files with --path.")
	}
}
