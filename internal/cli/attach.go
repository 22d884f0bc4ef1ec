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
	var choices attachChoices
	var noGuard bool
	var maxAge duration
	var maxSize count
	cmd := &cobra.Command{
		Use:   "attach claude|codex|gemini|copilot|opencode",
		Short: "Record a coding agent's turns here, so that they can be undone",
		Long: `Record a coding agent's work in the project in this directory, and in its git
worktrees. Each turn is then a run, with all that it changed in the project. Prompts and
file contents are stored outside the project.

The first attach adds hooks to your own settings for that program. It shows the change,
and asks. The hooks do nothing outside attached projects.

A guard saves what a call would destroy outside the project, and asks before one that could
not be undone. A script gets round it, so consider the program's own sandbox too.`,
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
			if cmd.Flags().Changed("no-guard") {
				choices.noGuard = &noGuard
			}
			return a.attachProgram(cmd.Context(), program, place, choices)
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&choices.yes, "yes", "y", false, "change the settings without asking")
	flags.BoolVar(&noGuard, "no-guard", false, "only record; --no-guard=false turns the guard on again")
	flags.BoolVar(&choices.sandbox, "sandbox", false, "turn on the program's own sandbox for this project")
	flags.StringVar(&choices.database, "database", "", "the `URL` of a development database on PostgreSQL, to dump around commands")
	flags.Var(&maxAge, "max-age", "how long history is kept (30d at first)")
	flags.Var(&maxSize, "max-size", "how many `MiB` of history are kept (1024 at first)")
	return localOnly(cmd)
}

// attachChoices holds the flags of attach. NoGuard is nil to leave the guard as it is.
type attachChoices struct {
	yes     bool
	sandbox bool
	noGuard *bool
	// database is a URL, or empty.
	database string
}

// planAttach returns the change that the user has agreed to.
func (a *app) planAttach(ctx context.Context, program attach.Program, place *attach.Place, choices attachChoices) (*attach.Change, error) {
	executable, err := attach.Executable()
	if err != nil {
		return nil, err
	}
	change, err := program.PlanAttach(place, executable)
	if err != nil {
		return nil, err
	}
	if choices.noGuard != nil {
		change.NoGuard = *choices.noGuard
	}
	if !choices.sandbox && !choices.yes && !change.WasAttached && isTerminal(os.Stdin) && lacksSandbox(ctx, program, place) {
		choices.sandbox = confirm(ctx, "A script can do harm that no guard sees. Turn on the program's own sandbox here too?") == nil
	}
	if choices.sandbox {
		if err := change.WithSandbox(ctx); err != nil {
			return nil, err
		}
	}
	a.showEdits(change.Edits)
	if len(change.Edits) > 0 && !choices.yes {
		return change, confirm(ctx, "Make this change?")
	}
	return change, nil
}

// lacksSandbox reports whether a program's sandbox is off, and attach could turn it on.
func lacksSandbox(ctx context.Context, program attach.Program, place *attach.Place) bool {
	return program.Sandbox(place) == attach.SandboxOff && program.CheckSandbox(ctx) == nil
}

func (a *app) attachProgram(ctx context.Context, program attach.Program, place *attach.Place, choices attachChoices) error {
	change, err := a.planAttach(ctx, program, place, choices)
	if err != nil {
		return err
	}
	project, err := a.openProject(ctx, place)
	if err != nil {
		return err
	}
	if choices.database != "" {
		name, err := project.CoverDatabase(ctx, choices.database)
		if err != nil {
			return err
		}
		a.prose().Linef("The database %s is dumped, and will be again around each command at which it has changed.", name)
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
			a.out.Linef("%s is attached to %s.", program.Title(), place.Root)
		} else {
			a.out.Linef("%s is already attached to %s.", program.Title(), place.Root)
		}
		a.out.Coverage(saved)
		a.out.Linef("Its prompts, its commands and the project's files are stored in %s, %s.", place.Data, bounds(place.MaxAge, place.MaxBytes))
		if change.NoGuard {
			a.out.Linef("The guard is off, so nothing outside the project is saved, and nothing asks.")
		} else {
			a.out.Linef("The guard is on: it asks before a command that it sees could not be undone.")
		}
		if lacksSandbox(ctx, program, place) {
			a.out.Linef("To confine scripts too, turn on its sandbox with: %s", a.suggest("attach %s --sandbox", program.Name))
		}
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
		Use:   "detach claude|codex|gemini|copilot|opencode",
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
			a.out.Linef("%s is not attached to %s, so nothing is changed.", program.Title(), place.Root)
			return
		}
		a.out.Linef("%s is detached from %s.", program.Title(), place.Root)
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
