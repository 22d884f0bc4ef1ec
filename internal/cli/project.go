package cli

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/undo/placing"
	"github.com/unstitch-dev/unstitch/journal"
)

// findsOwnData is the annotation of a command that findProject leaves alone.
const findsOwnData = "finds-own-data"

// localOnly is for a command that writes an attached project's journal itself.
func localOnly(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{findsOwnData: "yes"}
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("url") || cmd.Flags().Changed("journal") {
			return usagef("%s keeps a SQLite journal on this machine, so it takes neither --url nor --journal", cmd.Name())
		}
		return nil
	}
	return cmd
}

// findProject looks for the attached project that a command is run in. Its data becomes the
// command's, unless there is a host or a journal besides. Then the process's name decides.
func (a *app) findProject(cmd *cobra.Command) (err error) {
	flags := cmd.Flags()
	if flags.Changed("data") || os.Getenv("UNSTITCH_DATA") != "" {
		a.namedData = a.data
	}
	if cmd.Annotations[findsOwnData] != "" || flags.Changed("url") || flags.Changed("journal") && a.journal != "sqlite" {
		return nil
	}
	a.place, err = attach.Find(".", a.namedData)
	if a.place != nil && a.url == "" && a.journal == "sqlite" && (a.namedData != "" || missing(a.data)) {
		a.useProject()
	}
	return err
}

func (a *app) useProject() { a.data, a.journal, a.url = a.place.Data, "sqlite", "" }

// inProject reports whether the command works on an attached project's journal.
func (a *app) inProject() bool {
	return a.place != nil && a.data == a.place.Data && a.url == "" && a.journal == "sqlite"
}

// isAttached reports whether a name is that of an attached project, of one of its programs, or of a session.
func (a *app) isAttached(name string) bool {
	return a.inProject() && (name == service.Project || attach.IsAgent(record.AgentOf(name)))
}

// pathsIn returns the paths that the user has given, as a process's workspace names them.
func (a *app) pathsIn(name string, given []string) []string {
	if !a.isAttached(name) {
		return given
	}
	var paths []string
	for _, path := range given {
		paths = append(paths, a.place.Path(path))
	}
	return paths
}

// openProject opens a project until the command ends.
func (a *app) openProject(ctx context.Context, place *attach.Place) (*attach.Project, error) {
	if a.project != nil {
		return a.project, nil
	}
	project, err := place.Open(ctx)
	if err != nil {
		return nil, err
	}
	a.project = project
	a.onClose(func() error {
		a.project = nil
		return project.Close()
	})
	return project, nil
}

// currentProject opens the project that the command is run in, and brings its journal up to date.
func (a *app) currentProject(ctx context.Context) (*attach.Project, error) {
	project, err := a.openProject(ctx, a.place)
	if err != nil {
		return nil, err
	}
	return project, project.CatchUp(ctx)
}

// projectStatus returns nil outside an attached project.
func (a *app) projectStatus(ctx context.Context) (*attach.Status, error) {
	if a.place == nil {
		return nil, nil
	}
	project, err := a.currentProject(ctx)
	if err != nil {
		return nil, err
	}
	status, err := project.Status(ctx)
	return &status, err
}

func (a *app) printProject(s *attach.Status) {
	a.out.Linef("The project %s is attached.", s.Root)
	var rows [][]string
	for _, p := range s.Programs {
		rows = append(rows, []string{p.Name, a.arrival(p)}, []string{"", protection(p)}, []string{"", p.Problem})
	}
	age := time.Duration(s.MaxAgeSeconds * float64(time.Second))
	a.fields(append(rows,
		[]string{"data", s.Data},
		[]string{"disk", fmt.Sprintf("%s, of which %s is history, kept %s", mebibytes(s.DiskBytes), mebibytes(s.HistoryBytes), bounds(age, s.MaxBytes))}))
	a.out.Warnings(s.MissedTurns)
	if s.RulesProblem != "" {
		a.out.Warnings([]string{"The guard uses only its built-in rules: " + s.RulesProblem})
	}
	if s.DiskFull {
		a.out.Warnings([]string{placing.DiskFullWarning})
	}
}

// protection says what stands between a program and the world.
func protection(p attach.ProgramStatus) string {
	if !p.Installed {
		return ""
	}
	guard := "the guard is off"
	if p.Guard {
		guard = "the guard is on"
	}
	if p.Sandbox == "" {
		return guard + ", and no sandbox is known"
	}
	return guard + ", and its settings have its sandbox " + p.Sandbox
}

// arrival says whether a program's hooks are arriving.
func (a *app) arrival(p attach.ProgramStatus) string {
	program, err := attach.ProgramNamed(p.Name)
	hasHooks := err == nil
	last := fmt.Sprintf("%s (%s ago), in %s", render.Time(p.LastHook), time.Since(p.LastHook).Round(time.Second), p.Thread)
	switch {
	case !hasHooks && p.LastHook.IsZero():
		return "no command is recorded"
	case !hasHooks:
		return "the last command was at " + last
	case !p.Installed && p.LastHook.IsZero():
		return p.Missing
	case !p.Installed:
		return fmt.Sprintf("the last hook arrived at %s. %s", last, p.Missing)
	case p.LastHook.IsZero():
		return "no hook has arrived yet. " + program.Next
	}
	return "the last hook arrived at " + last
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20)) }

func bounds(age time.Duration, size int64) string {
	const day = 24 * time.Hour
	long := age.String()
	if age%day == 0 {
		long = printable.Count(int64(age/day), "day")
	}
	return fmt.Sprintf("for %s and up to %d MiB", long, size>>20)
}

// printCut says what the attached programs know of an operation on their sessions.
func (a *app) printCut(ctx context.Context, r journal.Result) {
	for _, session := range r.Plan.Sessions {
		program, err := attach.ProgramNamed(record.AgentOf(session))
		if a.project == nil || err != nil {
			continue
		}
		if r.Plan.Totals.Files > 0 {
			a.out.Linef("%s keeps its conversation. With your next prompt it is told which files changed.", program.Title())
		}
		advice, command, err := a.project.Cut(ctx, session, r.RewindEntryID)
		if err != nil {
			a.notes.Warnings([]string{"cannot tell how to cut the conversation: " + err.Error()})
		}
		if advice != "" {
			a.out.Linef("%s", advice)
		}
		if command != "" {
			a.out.Indented().Linef("%s", command)
		}
	}
}
