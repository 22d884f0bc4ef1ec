package manifest

import (
	"os"
	"path/filepath"
	"strings"
)

// Relocate follows a project that was copied or moved together with its data directory, so
// that the copy works on its own files and never on the original's.
//
// The project is the directory that held the data, the manifest and the workspace. It has
// been copied if the manifest lies at the same place relative to the new data directory.
func (d *Deployment) Relocate(dataDir string) {
	oldData := d.DataDir
	if oldData == "" {
		oldData = dataDirBeside(d.Manifest.Path, filepath.Base(dataDir))
	}
	if oldData == "" || oldData == dataDir {
		return
	}
	m := &d.Manifest
	from, to := oldData, dataDir
	for !m.liesIn(from) {
		if filepath.Base(from) != filepath.Base(to) || from == filepath.Dir(from) {
			break
		}
		from, to = filepath.Dir(from), filepath.Dir(to)
	}
	_, err := os.Stat(rebase(m.Path, from, to))
	if err != nil || !m.liesIn(from) {
		// Only the data has moved, and with it the workspace of a fork.
		from, to = oldData, dataDir
	}

	m.Path = rebase(m.Path, from, to)
	if m.Workspace != nil {
		m.Workspace.Path = rebase(m.Workspace.Path, from, to)
	}
	if m.Shell != nil {
		for i, path := range m.Shell.Read {
			m.Shell.Read[i] = rebase(path, from, to)
		}
	}
	for i := range m.Plugins {
		m.Plugins[i].Wasm = rebase(m.Plugins[i].Wasm, from, to)
		for at, dir := range m.Plugins[i].Mounts {
			m.Plugins[i].Mounts[at] = rebase(dir, from, to)
		}
	}
	for i := range m.Databases {
		db := &m.Databases[i]
		db.Dir = rebase(db.Dir, from, to)
		db.URL = rebase(db.URL, from, to)
	}
	for i := range m.Servers {
		server := &m.Servers[i]
		server.Dir, server.Command = rebase(server.Dir, from, to), rebase(server.Command, from, to)
		for n, arg := range server.Args {
			server.Args[n] = rebase(arg, from, to)
		}
	}
	if script, ok := m.Script(); ok {
		m.Model = "scripted:" + rebase(script, from, to)
	}
	d.DataDir = dataDir
}

// liesIn reports whether a directory holds both the manifest and its workspace.
func (m *Manifest) liesIn(dir string) bool {
	return holds(dir, m.Path) && (m.Workspace == nil || holds(dir, m.Workspace.Path))
}

// dataDirBeside serves the deployments of the first release, which did not record their data
// directory. It returns the nearest with the same name, beside the manifest or above it.
func dataDirBeside(manifest, name string) string {
	for dir := filepath.Dir(manifest); filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		_, err := os.Stat(filepath.Join(dir, name, "journal.db"))
		if err == nil {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

func holds(dir, path string) bool {
	const separator = string(filepath.Separator)
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, separator)+separator)
}

func rebase(path, from, to string) string {
	if !holds(from, path) {
		return path
	}
	return filepath.Join(to, path[len(from):])
}
