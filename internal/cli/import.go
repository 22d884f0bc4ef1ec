package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
)

func (a *app) importCommand() *cobra.Command {
	var name string
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Create a process from an export",
		Long: `Create a process from an export, whole or not at all. Without a file it reads standard
input. If events or held calls wait, also in a thread, the process arrives suspended.`,
		Example: `  unstitch import pricing.jsonl --name pricing-copy
  unstitch export pricing | unstitch import --journal postgres://localhost/unstitch --data other`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			source := os.Stdin
			if len(args) == 1 && args[0] != "-" {
				if source, err = os.Open(args[0]); err != nil {
					return err
				}
				a.onClose(source.Close)
			} else if isTerminal(source) {
				return usagef("name a file, or pipe an export in")
			}
			l, err := a.connect(cmd.Context(), true)
			if err != nil {
				return err
			}
			if l.info == nil && a.journal == "memory" {
				return a.errNoHost(", so a journal in memory would end with this command")
			}
			stop := a.showProgress(cmd.Context(), l, "import", name)
			s, err := l.Import(cmd.Context(), source, name)
			stop()
			if err != nil {
				return err
			}
			whole, err := l.statusWithThreads(cmd.Context(), s)
			if err != nil {
				return err
			}
			return a.print(whole, func() {
				what := printable.Count(s.Runs+whole.Threads.Runs, "run")
				if s.HasThreads {
					what = printable.Count(whole.Threads.Count, "thread") + " and " + what
				}
				if whole.Threads.More {
					what = "over " + what
				}
				a.out.Linef("Imported %s, with %s. It is %s.", s.Name, what, s.State)
				if name != "" {
					a.out.Linef("Its effects are the original's, so compensate them in only one of the two.")
				}
				if s.State == record.Suspended {
					a.out.Linef("Its held calls leave when you resume it. If the original has them too, first cancel them in one of the two.")
				}
			})
		},
	}
	cmd.Flags().StringVar(&name, "name", "", "give the process another name")
	return cmd
}
