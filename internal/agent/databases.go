package agent

import (
	"context"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// pinDatabases checks each of a manifest's databases, and reads its tables.
func (r *Runner) pinDatabases(ctx context.Context, m *manifest.Manifest) (all []manifest.PinnedDatabase, errs []error) {
	for _, spec := range m.Databases {
		var pinned manifest.PinnedDatabase
		db, err := r.tools.Database(spec)
		if err == nil && m.Workspace != nil && db.LiesIn(m.Workspace.Path) {
			err = fault.New(fault.InvalidManifest, "the database %s lies in the workspace, where a rewind would take it back twice", spec.Name).WithHint("Keep it outside.")
		}
		if err == nil {
			pinned, err = db.Pin(ctx)
		}
		all = append(all, pinned)
		errs = append(errs, err)
	}
	return all, errs
}

// databaseClashes returns an error for each tool of a database whose name another has too.
func databaseClashes(d *manifest.Deployment) (errs []error) {
	for _, db := range d.Manifest.Databases {
		for _, name := range []string{db.QueryTool(), db.ExecuteTool()} {
			if other, taken := d.Find(name); taken && other.Database == nil {
				errs = append(errs, fault.New(fault.InvalidManifest, "the database %s and the plugin %s both have a tool %s", db.Name, other.Plugin.Name, name).
					WithHint("Give the database another name."))
			}
		}
	}
	return errs
}
