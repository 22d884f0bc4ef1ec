package rewind

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bounds on the paths of a request.
const (
	maxPaths      = 200
	maxPathLength = 4 << 10
)

// CheckPaths reports names that cannot pick anything in a workspace.
func CheckPaths(names []string) error {
	if len(names) > maxPaths {
		return fault.New(fault.TooLarge, "there are over %d paths", maxPaths).WithHint("Name their directory.")
	}
	for _, name := range names {
		if name == "" || len(name) > maxPathLength || strings.HasPrefix(path.Clean(name)+"/", "../") {
			return fault.New(fault.InvalidField, "%.80q is not a path in the workspace", name).
				WithHint("Name a file or a directory, relative to the workspace.")
		}
	}
	return nil
}

func checkPaths(req wire.Request) error {
	switch {
	case req.Paths != nil && len(req.Paths) == 0:
		// Taken for none, it would undo everything.
		return fault.New(fault.InvalidField, "the list of paths is empty").WithHint("Name a path, or leave the list out.")
	case len(req.Paths) > 0 && Mode(req) != FilesOnly:
		return fault.New(fault.InvalidField, "paths restore files alone, so they cannot take the mode %.40q", req.Mode).WithHint("Leave the mode out.")
	}
	return CheckPaths(req.Paths)
}

// Select returns what some names pick in a process's workspace.
func Select(tx *journal.Snapshot, names []string) tree.Selection {
	if len(names) == 0 {
		return nil
	}
	var root string
	if w := DeploymentOf(tx).Manifest.Workspace; w != nil {
		root = w.Path
	}
	return tree.Select(root, names)
}

// narrow leaves the operation only the changes to the request's paths. The runs and
// operations that made them stay live, so the rest can be taken out later.
func (p *planner) narrow() {
	if len(p.paths) == 0 {
		return
	}
	undid, revived := p.onPaths(p.undid()[record.Files]), p.onPaths(p.revived()[record.Files])
	p.next[record.Files] = p.tx.Dead()[record.Files].Union(undid).Minus(revived)
	p.affected, p.reverses = undid.Union(revived), 0
}

// onPaths returns those of some entries that changed one of the request's paths.
func (p *planner) onPaths(entries span.Set) span.Set {
	var picked []span.Range
	for _, e := range p.tx.Within(entries, record.TypeFileChange) {
		if p.paths.Has(journal.Data[record.FileChange](p.tx, e).Path) {
			picked = append(picked, span.Range{e.Seq, e.Seq})
		}
	}
	return span.Merge(picked)
}

// checkPicked refuses an operation none of whose paths has a change to undo, and warns if
// only some have none.
func (p *planner) checkPicked(parts []*Part) error {
	var idle []string
	part := parts[0]
	for i := range p.paths {
		if !slices.ContainsFunc(Merge(parts), func(h tree.History) bool { return p.paths[i : i+1].Has(h.Path) }) {
			idle = append(idle, p.req.Paths[i])
		}
	}
	switch len(idle) {
	case 0:
	case len(p.paths):
		return fault.New(fault.NothingToUndo, "the target has no saved change to %s that still stands", listPaths(idle, maxWarned)).
			WithHint("A path is relative to the workspace, and is not a pattern. See what a run changed with: unstitch diff %s run:N", p.tx.P.Name)
	default:
		part.plan.Warnings = append(part.plan.Warnings, fmt.Sprintf("The target has no saved change to %s that still stands.", listPaths(idle, maxWarned)))
	}
	return nil
}

// listPaths quotes the first of some paths, and counts the rest.
func listPaths(paths []string, most int) string {
	var names []string
	for _, path := range paths[:min(len(paths), most)] {
		names = append(names, fmt.Sprintf("%.*q", maxPath, path))
	}
	if more := len(paths) - most; more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(names, ", ")
}
