package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
)

// attachment is the result of attach and detach.
type attachment struct {
	Program  string `json:"program"`
	Root     string `json:"root"`
	Data     string `json:"data,omitempty"`
	Settings string `json:"settings"`
	Changed  bool   `json:"changed"`
}

func (a *app) attachCommand() *cobra.Command {
	var yes bool
	var maxAge duration
	var maxSize count
	cmd := &cobra.Command{
		Use:   "attach claude|codex|gemini",
		Short: "Record a coding agent's turns here, so that they can be undone",
		Long: `Add hooks to the settings of Claude Code, Codex or Gemini CLI for the project in this
directory. It shows the change, and asks. From then on each turn is a run, with all
that it changed in the project. Prompts and file contents are stored outside the project.`,
		Example: `  unstitch attach claude
  unstitch attach codex --yes --max-age 7d --max-size 200`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			program, err := attach.ProgramNamed(args[0])
			if err != nil {
				return usageError{err}
			}
			place, err := attach.PlaceFor(".", a.namedData)
			if err != nil {
				return err
			}
			if maxAge > 0 {
				place.MaxAge = time.Duration(maxAge)
			}
			if maxSize > 0 {
				place.MaxBytes = min(int64(maxSize), 1<<30) << 20
			}
			return a.attachProgram(cmd.Context(), program, place, yes)
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&yes, "yes", "y", false, "change the settings without asking")
	flags.Var(&maxAge, "max-age", "how long history is kept (30d at first)")
	flags.Var(&maxSize, "max-size", "how many `MiB` of history are kept (1024 at first)")
	return localOnly(cmd)
}

func (a *app) attachProgram(ctx context.Context, program attach.Program, place *attach.Place, yes bool) error {
	command, err := a.hookCommandLine(program)
	if err != nil {
		return err
	}
	edit, err := program.AddHooks(place.Root, command)
	if err != nil {
		return err
	}
	if err := a.showEdit(ctx, edit, yes); err != nil {
		return err
	}
	project, err := a.openProject(ctx, place)
	if err != nil {
		return err
	}
	// The settings come last, so that a project that cannot be saved gets no hooks.
	if err := project.Attach(ctx, program.Name, a.showSaved); err != nil {
		return err
	}
	if err := edit.Apply(); err != nil {
		return err
	}
	return a.print(attachment{program.Name, place.Root, place.Data, edit.Path, edit.Changes()}, func() {
		if edit.Changes() {
			a.out.Linef("%s is attached to %s.", program.Title, place.Root)
		} else {
			a.out.Linef("%s is already attached to %s.", program.Title, place.Root)
		}
		a.out.Linef("Its prompts, its commands and the project's files are stored in %s, %s.", place.Data, bounds(place.MaxAge, place.MaxBytes))
		a.out.Linef("%s", program.Next)
		a.out.Linef("Take back its last turn with: %s", a.suggest("undo"))
	})
}

func (a *app) showSaved(files int) { a.notes.Linef("Saved %s so far.", printable.Count(files, "file")) }

// hookCommandLine names this program by its path, since an agent may have another PATH.
func (a *app) hookCommandLine(program attach.Program) (string, error) {
	self, err := os.Executable()
	command := render.ShellWord(filepath.ToSlash(self)) + " hook " + program.Name
	if err != nil || a.namedData == "" {
		return command, err
	}
	data, err := filepath.Abs(a.namedData)
	return command + " --data " + render.ShellWord(filepath.ToSlash(data)), err
}

// showEdit shows a change to a settings file, and asks unless the answer is given.
func (a *app) showEdit(ctx context.Context, edit attach.Edit, yes bool) error {
	if !edit.Changes() {
		return nil
	}
	a.prose().Linef("%s", strings.TrimSuffix(edit.Diff(), "\n"))
	if yes {
		return nil
	}
	return confirm(ctx, "Make this change?")
}

func (a *app) detachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "detach claude|codex|gemini",
		Short:   "Take out the hooks that attach added",
		Long:    "Take out the hooks that attach added, and nothing else. The history stays.",
		Example: "  unstitch detach claude",
		Args:    takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			program, err := attach.ProgramNamed(args[0])
			if err != nil {
				return usageError{err}
			}
			place, err := attach.Enclosing(".", a.namedData)
			if err != nil {
				return err
			}
			edit, err := program.RemoveHooks(place.Root)
			if err != nil {
				return err
			}
			if err := errors.Join(a.showEdit(cmd.Context(), edit, true), edit.Apply()); err != nil {
				return err
			}
			return a.print(attachment{program.Name, place.Root, place.Data, edit.Path, edit.Changes()}, func() {
				if !edit.Changes() {
					a.out.Linef("%s has no hooks of unstitch's, so nothing is changed.", edit.Path)
					return
				}
				a.out.Linef("%s is detached from %s.", program.Title, place.Root)
				if !missing(place.Data) {
					a.out.Linef("The history stays in %s. Remove that directory to erase it.", place.Data)
				}
			})
		},
	}
	// It never asks, and takes the flag so that a script can give attach and detach the same.
	cmd.Flags().BoolP("yes", "y", false, "")
	cmd.Flags().Lookup("yes").Hidden = true
	return localOnly(cmd)
}

func (a *app) hookCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "hook claude|codex|gemini",
		Short: "Journal one event of an attached agent",
		Long: `Journal one hook event, which is JSON on standard input. The hooks that attach adds run
this. It needs no host. It succeeds whatever happens, so that the agent goes on: trouble
goes to standard error, and shows in later plans.`,
		Example: `  echo '{"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": "Hi"}' | unstitch hook claude`,
		// A usage error has status 2, which would block the agent's call.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		Annotations:        map[string]string{findsOwnData: "yes"},
		RunE: func(cmd *cobra.Command, args []string) error {
			a.printed = true
			program, err := attach.ProgramNamed(strings.Join(args, " "))
			if err == nil {
				err = program.Hook(cmd.Context(), a.namedData, os.Stdin, os.Stdout)
			}
			if err != nil {
				a.report(explain(err, fault.Internal, ""))
			}
			return nil
		},
	}
}
