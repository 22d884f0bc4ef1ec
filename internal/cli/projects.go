package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
)

func (a *app) projectsCommand() *cobra.Command {
	return localOnly(&cobra.Command{
		Use:   "projects",
		Short: "List attached projects, also those whose directory is gone",
		Long: `List your attached projects and their worktrees, with the programs that are recorded in
each and the disk that its history uses. For one whose directory is gone, it shows how to
get that back.`,
		Example: "  unstitch projects",
		Args:    takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			projects, err := attach.List()
			if err != nil {
				return err
			}
			return a.print(map[string][]attach.Listed{"projects": projects}, func() { a.printProjects(projects) })
		},
	})
}

func (a *app) printProjects(projects []attach.Listed) {
	if len(projects) == 0 {
		a.out.Linef("No project is attached. In its directory, run: unstitch attach claude")
	}
	var rows [][]string
	for _, p := range projects {
		var note string
		switch {
		case p.Gone:
			note = "gone"
		case p.WorktreeOf != "":
			note = "a worktree of " + p.WorktreeOf
		}
		rows = append(rows, []string{p.Root, cmp.Or(strings.Join(p.Programs, ", "), "none"), mebibytes(p.DiskBytes), note})
	}
	a.out.Table([]string{"PROJECT", "PROGRAMS", "DISK", "NOTE"}, rows)
	for _, p := range projects {
		if !p.Gone {
			continue
		}
		a.out.Linef("")
		a.out.Linef("%s is gone. If a turn removed it, get it back with:", render.Whole(p.Root))
		a.out.Indented().Linef("mkdir -p %[1]s && cd %[1]s && unstitch undo", render.ShellWord(p.Root))
		a.out.Linef("If you moved it, run unstitch status there. To erase its history, remove %s.", render.Whole(p.Data))
	}
}
