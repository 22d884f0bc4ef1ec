package cli

import (
	"context"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// attachment is the result of attach and detach.
type attachment struct {
	Program  string `json:"program"`
	Root     string `json:"root"`
	Data     string `json:"data,omitempty"`
	Settings string `json:"settings"`
	Changed  bool   `json:"changed"`
	// Saved is set by attach.
	Saved *workspace.Coverage `json:"saved,omitempty"`
}

func (a *app) attachCommand() *cobra.Command {
	var yes bool
	var maxAge duration
	var maxSize count
	cmd := &cobra.Command{
		Use:   "attach claude|codex|gemini",
		Short: "Record a coding agent's turns here, so that they can be undone",
		Long: `Record Claude Code, Codex or Gemini CLI in the project in this directory, and in its git
worktrees. Each turn is then a run, with all that it changed in the project. Prompts and
file contents are stored outside the project.

The first attach adds hooks to your own settings for that program. It shows the change,
and asks. The hooks do nothing outside attached projects.`,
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
	executable, err := attach.Executable()
	if err != nil {
		return err
	}
	change, err := program.PlanAttach(place, executable)
	if err != nil {
		return err
	}
	a.showEdits(change.Edits)
	if len(change.Edits) > 0 && !yes {
		if err := confirm(ctx, "Make this change?"); err != nil {
			return err
		}
	}
	project, err := a.openProject(ctx, place)
	if err != nil {
		return err
	}
	if err := change.Attach(ctx, project, a.showSaved); err != nil {
		return err
	}
	saved, err := project.Coverage(ctx)
	if err != nil {
		return err
	}
	changed := len(change.Edits) > 0 || !change.WasAttached
	return a.print(attachment{program.Name, place.Root, place.Data, change.Settings, changed, &saved}, func() {
		if changed {
			a.out.Linef("%s is attached to %s.", program.Title, place.Root)
		} else {
			a.out.Linef("%s is already attached to %s.", program.Title, place.Root)
		}
		a.out.Coverage(saved)
		a.out.Linef("Its prompts, its commands and the project's files are stored in %s, %s.", place.Data, bounds(place.MaxAge, place.MaxBytes))
		if len(change.Edits) > 0 {
			a.out.Linef("%s", program.Next)
		}
		a.out.Linef("Take back its last turn with: %s", a.suggest("undo"))
	})
}

func (a *app) showSaved(files int) { a.notes.Linef("Saved %s so far.", printable.Count(files, "file")) }

func (a *app) showEdits(edits []attach.Edit) {
	for _, edit := range edits {
		a.prose().Linef("%s", strings.TrimSuffix(edit.Diff(), "\n"))
	}
}

func (a *app) detachCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "detach claude|codex|gemini",
		Short: "Stop recording a coding agent here",
		Long: `Stop recording a program in this project and its worktrees. The history stays. With the
last project, the hooks are taken out of your settings, and nothing else is.`,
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
			return a.detachProgram(cmd.Context(), program, place)
		},
	}
	// It never asks, and takes the flag so that a script can give attach and detach the same.
	cmd.Flags().BoolP("yes", "y", false, "")
	cmd.Flags().Lookup("yes").Hidden = true
	return localOnly(cmd)
}

func (a *app) detachProgram(ctx context.Context, program attach.Program, place *attach.Place) error {
	change, err := program.PlanDetach(place)
	if err != nil {
		return err
	}
	a.showEdits(change.Edits)
	if err := change.Detach(ctx); err != nil {
		return err
	}
	changed := len(change.Edits) > 0 || change.WasAttached
	return a.print(attachment{program.Name, place.Root, place.Data, change.Settings, changed, nil}, func() {
		if !changed {
			a.out.Linef("%s is not attached to %s, so nothing is changed.", program.Title, place.Root)
			return
		}
		a.out.Linef("%s is detached from %s.", program.Title, place.Root)
		if change.Others > 0 {
			a.out.Linef("Its hooks stay for %s. See: unstitch projects", printable.Count(change.Others, "other project"))
		}
		if !missing(place.Data) {
			a.out.Linef("The history stays in %s. Remove that directory to erase it.", place.Data)
		}
	})
}

// checkHooks warns, before an operation's plan, if the project's newest turns may be missing. An
// undo that nobody reviews is refused if they certainly are, since it would take an older turn.
func (o *operation) checkHooks(name string) error {
	if !o.isAttached(name) || o.req.Operation == wire.Redo {
		return nil
	}
	o.prose().Warnings(o.place.HookGaps())
	unreviewed := o.yes && !o.plan && o.req.PlanID == ""
	if o.req.Operation == wire.Undo && unreviewed && len(o.place.MissedTurns()) > 0 {
		return fault.New(fault.InvalidState, "the last turn was not recorded, so undo would take back an earlier one").
			WithHint("Nothing is changed. To see that turn and decide, leave out --yes.")
	}
	return nil
}

func (a *app) hookCommand() *cobra.Command {
	var user bool
	cmd := &cobra.Command{
		Use:   "hook claude|codex|gemini",
		Short: "Journal one event of an attached agent",
		Long: `Journal one hook event, which is JSON on standard input. The hooks that attach adds run
this. It needs no host, and does nothing outside attached projects. It succeeds whatever
happens, so that the agent goes on: trouble goes to standard error, and shows in later plans.`,
		Example: `  echo '{"hook_event_name": "UserPromptSubmit", "session_id": "s1", "prompt": "Hi"}' | unstitch hook claude`,
		// A usage error has status 2, which would block the agent's call.
		FParseErrWhitelist: cobra.FParseErrWhitelist{UnknownFlags: true},
		Annotations:        map[string]string{findsOwnData: "yes"},
		RunE: func(cmd *cobra.Command, args []string) error {
			a.printed = true
			program, err := attach.ProgramNamed(strings.Join(args, " "))
			if err == nil && user {
				err = program.UserHook(cmd.Context(), os.Stdin, os.Stdout)
			} else if err == nil {
				err = program.Hook(cmd.Context(), a.namedData, os.Stdin, os.Stdout)
			}
			if err != nil {
				a.report(explain(err, fault.Internal, ""))
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&user, "user", false, "this is the hook in the user's own settings")
	return cmd
}
