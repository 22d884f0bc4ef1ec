package cli

import (
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

// exitStatus ends the program with another's status, and says nothing.
type exitStatus int

func (exitStatus) Error() string { return "the command failed" }

func (a *app) recordCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "record -- COMMAND...",
		Short: "Run any command as one run, so that its changes can be undone",
		Long: `Run a command, and journal what it changes in the project as one run. The project is the
attached one that holds this directory, or else this directory. The command keeps its
input, its output and its exit status.`,
		Example: `  unstitch record -- npx prettier --write .
  unstitch record -- ./migrate.sh && unstitch undo --plan`,
		Args: takes(1, many),
		RunE: func(cmd *cobra.Command, args []string) error {
			// Standard output is the command's.
			a.printed = true
			if _, err := exec.LookPath(args[0]); err != nil {
				return fault.New(fault.NotFound, "cannot run %.200q: %v", args[0], errors.Unwrap(err)).WithHint("For a shell's syntax, use: unstitch record -- sh -c '...'")
			}
			place, err := attach.Enclosing(".", a.namedData)
			if err != nil {
				return err
			}
			project, err := a.openProject(cmd.Context(), place)
			if err != nil {
				return err
			}
			words := make([]string, len(args))
			for i, arg := range args {
				words[i] = render.ShellWord(arg)
			}
			var failure error
			run, err := project.Record(cmd.Context(), strings.Join(words, " "), a.showSaved, func() error {
				failure = runInForeground(args)
				return failure
			})
			switch {
			case err != nil:
				return err
			case run.Changed:
				a.notes.Linef("Recorded as %s. Take it back with: %s", render.Run(run.Turn), a.suggest("undo"))
			default:
				a.notes.Linef("Recorded as %s. It changed no file that is saved.", render.Run(run.Turn))
			}
			return statusOf(failure)
		},
	}
	cmd.Flags().SetInterspersed(false)
	return localOnly(cmd)
}

// runInForeground runs a command, and outlives the signals that are meant for it.
func runInForeground(args []string) error {
	child := exec.Command(args[0], args[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	for {
		select {
		case err := <-ended:
			return err
		case received := <-signals:
			// A terminal has sent its Ctrl-C to the command too.
			if received != os.Interrupt || !isTerminal(os.Stdin) {
				// It may just have ended.
				_ = child.Process.Signal(received)
			}
		}
	}
}

// statusOf returns a command's failure as a shell would report it.
func statusOf(failure error) error {
	const bySignal = 128
	exit, ok := errors.AsType[*exec.ExitError](failure)
	if !ok {
		return failure
	}
	if status, ok := exit.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return exitStatus(bySignal + int(status.Signal()))
	}
	return exitStatus(exit.ExitCode())
}
