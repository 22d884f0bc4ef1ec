package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify [NAME]",
		Short: "Check entries, indexes and blobs against each other",
		Example: `  unstitch verify
  unstitch verify pricing --json`,
		Args: takes(0, 1),
		RunE: a.linked(func(ctx context.Context, l *link, names []string) error {
			if l.absent {
				return fault.New(fault.NotFound, "%s holds no journal", a.data).WithHint("Check --data and --journal.")
			}
			if len(names) == 0 {
				all, err := l.Processes(ctx)
				if err != nil {
					return err
				}
				for _, s := range all {
					threads, err := threadNames(ctx, l, s.Name)
					if err != nil {
						return err
					}
					names = append(append(names, s.Name), threads...)
				}
			}
			return a.verify(ctx, l, names)
		}),
	}
}

func (a *app) verify(ctx context.Context, l *link, names []string) error {
	reports, problems := []host.Report{}, 0
	for _, name := range names {
		stop := a.showProgress(ctx, l, "verify", name)
		report, err := l.Verify(ctx, name)
		stop()
		if err != nil {
			return err
		}
		reports, problems = append(reports, report), problems+len(report.Problems)
	}
	if err := a.print(struct {
		OK      bool          `json:"ok"`
		Reports []host.Report `json:"reports"`
	}{problems == 0, reports}, func() {
		if len(reports) == 0 {
			a.out.Linef("There are no processes.")
		}
		for _, r := range reports {
			a.out.Linef("%s: %s, %s, %s", r.Name, render.Count(r.Entries, "entry"), render.Count(r.Blobs, "blob"), render.Count(len(r.Problems), "problem"))
			for _, problem := range r.Problems {
				a.out.Indented().Linef("%s", render.Whole(problem))
			}
		}
	}); err != nil || problems == 0 {
		return err
	}
	return fault.New(fault.Corrupt, "the journal has %s", render.Count(problems, "problem")).WithHint("Restore it from a backup, or import an earlier export.")
}
