package cli

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// These match the arguments that can follow a name, and are not taken for one.
var (
	entryID = regexp.MustCompile(`^(rewind-)?[0-9a-f][0-9a-f-]{5,}$`)
	// A count, run:N or a time, or the name of a file.
	otherOperand = regexp.MustCompile(`^\d+[smhdw]?$|^(\d+[smh])+$|^(yesterday|today)$|^\d{4}-\d\d-\d\d$|^[^/]*[:. ]|^[/-]`)
)

// projectCommands cover all the sessions of an attached project when they are given no name.
var projectCommands = []string{"runs", "undo", "redo", "revert", "rewind", "search", "diff", "blame"}

// nameOptional lets a command that begins with NAME do without it where only one process can
// be meant. The command itself always gets a name.
func (a *app) nameOptional(cmd *cobra.Command) {
	words := strings.Fields(cmd.Use)
	// What delete erases must be named.
	if len(words) < 2 || !strings.HasPrefix(words[1], "NAME") || cmd.Name() == "delete" {
		return
	}
	check, run := cmd.Args, cmd.RunE
	fitsWithout := func(args []string) bool { return check(cmd, slices.Concat([]string{"NAME"}, args)) == nil }
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if fitsWithout(args) {
			return nil
		}
		return check(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		incomplete := check(cmd, args)
		operand := len(args) > 0 && words[1] == "NAME" && (entryID.MatchString(args[0]) || otherOperand.MatchString(args[0]))
		if fitsWithout(args) && (incomplete != nil || operand) {
			args, err = a.supplyName(cmd, args, incomplete)
		} else {
			args, err = a.followName(cmd, args)
		}
		if err != nil {
			return err
		}
		return run(cmd, args)
	}
}

// followName turns to the attached project if the first argument names one of its agents.
func (a *app) followName(cmd *cobra.Command, args []string) ([]string, error) {
	if a.place == nil || !attach.IsAgent(record.AgentOf(args[0])) {
		return args, nil
	}
	thread, rest, err := a.attachedThread(cmd, record.AgentOf(args[0]), args[1:])
	if err != nil || thread == "" {
		return args, err
	}
	a.useProject()
	if record.IsThread(args[0]) {
		thread = args[0]
	}
	return slices.Concat([]string{thread}, rest), nil
}

// supplyName puts a name before arguments that seem to lack one. Incomplete is the error for
// taking them as they are, if that is one.
func (a *app) supplyName(cmd *cobra.Command, args []string, incomplete error) ([]string, error) {
	ctx := cmd.Context()
	names, err := a.processNames(ctx)
	// A token that may only send cannot list the processes.
	if fault.Is(err, fault.WriteDenied) && incomplete == nil {
		return args, nil
	}
	if err != nil {
		return nil, err
	}
	if len(args) > 0 && slices.Contains(names, record.AgentOf(args[0])) {
		if incomplete != nil {
			return nil, usageError{incomplete}
		}
		return a.followName(cmd, args)
	}
	if a.place != nil && slices.Contains(projectCommands, cmd.Name()) {
		recorded, err := a.hasSessions(ctx)
		if err != nil {
			return nil, err
		}
		if recorded {
			a.useProject()
			return slices.Concat([]string{service.Project}, args), nil
		}
	}
	// An attached program takes no messages, and has no tools here.

	if a.place != nil && !slices.Contains([]string{"send", "chat", "mcp"}, cmd.Name()) {
		thread, rest, err := a.attachedThread(cmd, "", args)
		if err != nil {
			return nil, err
		}
		if thread != "" {
			a.useProject()
			// Fork names its source itself, and may yet be handed over.
			if !a.json && cmd.Name() != "fork" {
				a.notes.Linef("In %s:", render.Whole(thread))
			}
			return slices.Concat([]string{thread}, rest), nil
		}
	}
	if a.inProject() {
		names = slices.DeleteFunc(names, attach.IsAgent)
	}
	switch {
	case len(names) == 1:
		return slices.Concat(names, args), nil
	case len(names) == 0 && a.inProject():
		return nil, fault.New(fault.ProcessNotFound, "no turn has been recorded in %s yet", a.place.Root).
			WithHint("See whether hooks are arriving with: %s", a.suggest("status"))
	case incomplete == nil && len(names) == 0:
		return args, nil
	}
	lacking := fault.New(fault.InvalidField, "an argument is missing: %s", strings.TrimSuffix(cmd.UseLine(), " [flags]"))
	if len(names) > 0 {
		const most = 10
		lacking = lacking.WithHint("Name one of the %d processes, such as: %s.", len(names), strings.Join(names[:min(most, len(names))], ", "))
	} else if slices.Contains(projectCommands, cmd.Name()) {
		lacking = lacking.WithHint("This directory is in no attached project, and no agent is deployed. Begin with: unstitch attach claude")
	}
	return nil, usageError{lacking}
}

func (a *app) processNames(ctx context.Context) (names []string, err error) {
	l, err := a.connect(ctx, false)
	if err != nil {
		return nil, err
	}
	all, err := l.Processes(ctx)
	for _, s := range all {
		names = append(names, s.Name)
	}
	if a.inProject() {
		// The command goes on with the same open journal.
		return names, err
	}
	return names, errors.Join(err, a.close())
}

// attachedThread returns the thread of the attached project that a command means, or "". An
// agent limits it to that one's. It also returns the other arguments, as the thread takes them.
func (a *app) attachedThread(cmd *cobra.Command, agent string, args []string) (string, []string, error) {
	project, err := a.currentProject(cmd.Context())
	if err != nil {
		return "", nil, err
	}
	rank := attach.Ran
	switch {
	case cmd.Name() == "undo", cmd.Name() == "diff" && len(args) == 0:
		rank = attach.Changed
	case cmd.Name() == "redo":
		rank = attach.Undone
	case cmd.Name() == "blame":
		rank = attach.Wrote(a.place.Path(args[0]))
	case len(args) > 0 && entryID.MatchString(args[0]):
		rank = attach.Has(args[0])
	}
	thread, err := project.Thread(cmd.Context(), agent, rank)
	across, _ := cmd.Flags().GetBool("all-threads") // It is false for a command without the flag.
	if across || slices.Contains([]string{"threads", "deployments", "rollback", "usage"}, cmd.Name()) {
		thread = record.AgentOf(thread)
	}
	return thread, args, err
}

// hasSessions reports whether any turn has been recorded in the attached project.
func (a *app) hasSessions(ctx context.Context) (bool, error) {
	project, err := a.currentProject(ctx)
	if err != nil {
		return false, err
	}
	thread, err := project.Thread(ctx, "", attach.Ran)
	return thread != "", err
}
