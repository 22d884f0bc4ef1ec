package rewind

import (
	"fmt"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// sites returns the different places at which the changes to undo were made.
func (p *planner) sites() []tree.Site {
	if !slices.Contains(p.planes(), record.Files) {
		return nil
	}
	var sites []tree.Site
	for _, e := range p.undoneChanges() {
		sites = append(sites, journal.Data[record.FileChange](p.tx, e).Site)
	}
	return slices.Compact(sites)
}

// SetSite says where the part's files are now. It warns if that is not where they were
// changed, and names those that are already as they should be.
func (p *Part) SetSite(now tree.Site, already []string) {
	p.plan.Workspace = now.Workspace
	warn := func(format string, args ...any) {
		p.plan.Warnings = append(p.plan.Warnings, fmt.Sprintf(format, args...))
	}
	elsewhere := slices.IndexFunc(p.sites, func(s tree.Site) bool { return s.Workspace != "" && s.Workspace != now.Workspace })
	if elsewhere >= 0 && !p.attached {
		warn("Files were changed in %s, which is left as it is. The workspace is now %s.", p.sites[elsewhere].Workspace, now.Workspace)
	}
	moved := slices.IndexFunc(p.sites, func(s tree.Site) bool { return s.Head != "" && s.Head != now.Head })
	if moved >= 0 && now.Head != "" && len(p.plan.Git) == 0 {
		warn("Git's HEAD has moved: the files were changed on %s, and %s is checked out now.", p.sites[moved].Head, now.Head)
	}
	if len(already) > 0 {
		warn("Already as before, so left alone: %s.", listPaths(already, maxWarned))
	}
}
