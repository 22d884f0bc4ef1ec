package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/journal"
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
					names = append(names, s.Name)
				}
			}
			return a.verify(ctx, l, names)
		}),
	}
}

// verified holds the reports on a process and its threads.
type verified struct {
	own     journal.Report
	threads []journal.Report
}

func (a *app) verify(ctx context.Context, l *link, names []string) error {
	var all []verified
	reports := []journal.Report{}
	for _, name := range names {
		v, err := a.verifyWithThreads(ctx, l, name)
		if err != nil {
			return err
		}
		all = append(all, v)
		reports = slices.Concat(reports, []journal.Report{v.own}, v.threads)
	}
	problems := 0
	for _, r := range reports {
		problems += len(r.Problems)
	}
	result := struct {
		OK      bool             `json:"ok"`
		Reports []journal.Report `json:"reports"`
	}{problems == 0, reports}
	if err := a.print(result, func() { a.printVerified(all) }); err != nil || problems == 0 {
		return err
	}
	return fault.New(fault.Corrupt, "the journal has %s", printable.Count(problems, "problem")).WithHint("Restore it from a backup, or import an earlier export.")
}

func (a *app) verifyWithThreads(ctx context.Context, l *link, name string) (verified, error) {
	stop := a.showProgress(ctx, l, "verify", name)
	defer stop()
	report, err := l.Verify(ctx, name)
	// The host gives a thread's stored name, which holds only a hash of its key.
	report.Name = name
	return verified{own: report.Own(), threads: report.Threads}, err
}

// printVerified gives a line to each process and each damaged thread, and sums up the sound threads.
func (a *app) printVerified(all []verified) {
	if len(all) == 0 {
		a.out.Linef("There are no processes.")
	}
	for _, v := range all {
		a.printReport(v.own)
		var sound, entries int64
		for _, r := range v.threads {
			if len(r.Problems) > 0 {
				a.printReport(r)
				continue
			}
			sound++
			entries += r.Entries
		}
		if sound > 0 {
			// Threads share blobs, so a sum of those would be too high.
			a.out.Linef("%s of %s: %s, 0 problems", printable.Count(sound, "thread"), v.own.Name, printable.Count(entries, "entry"))
		}
	}
}

func (a *app) printReport(r journal.Report) {
	a.out.Linef("%s: %s, %s, %s", r.Name, printable.Count(r.Entries, "entry"), printable.Count(r.Blobs, "blob"), printable.Count(len(r.Problems), "problem"))
	for _, problem := range r.Problems {
		a.out.Indented().Linef("%s", render.Whole(problem))
	}
}
