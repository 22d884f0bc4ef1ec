package workspace

import (
	"io/fs"
	"path"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// Where a file system ignores case, a file that a turn has renamed from a.txt to A.txt is found under
// both names. Undo would take the old one to be back already, and delete the new one.

// twinsIn returns the paths among some changes that differ from another only in case.
func twinsIn(changes []tree.Change) map[string]bool {
	twins, first := map[string]bool{}, map[string]string{}
	for _, c := range changes {
		if other, seen := first[canonical(c.Path)]; !seen {
			first[canonical(c.Path)] = c.Path
		} else if other != c.Path {
			twins[other] = true
			twins[c.Path] = true
		}
	}
	return twins
}

// isOnlyTwin reports whether what a path leads to is listed under its twin's name, and not its own.
func (w *Workspace) isOnlyTwin(name string) bool {
	if !w.twins[name] {
		return false
	}
	entries, err := fs.ReadDir(w.root.FS(), path.Dir(name))
	return err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == path.Base(name) })
}
