package workspace

import (
	"path"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// outcome is the workspace as it would be with some paths changed.
type outcome struct {
	w        *Workspace
	versions map[string]tree.Version
}

// fits returns an obstacle if there would be no room for name's new version.
func (o outcome) fits(name string) error {
	version := o.versions[name]
	if version.Absent() {
		return nil
	}
	for dir := range prefixes(path.Dir(name)) {
		above, changed := o.versions[dir]
		if above.IsFile() {
			return errNoParent
		}
		if changed {
			continue
		}
		info, err := o.w.lstat(dir)
		if err != nil {
			return err
		}
		if info != nil && !info.IsDir() {
			return errNoParent
		}
	}
	if version.Dir {
		return nil
	}
	return o.empties(name)
}

// empties returns errNotEmpty if anything that is in dir now would stay.
func (o outcome) empties(dir string) error {
	names, err := o.w.list(dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		name = path.Join(dir, name)
		if version, changed := o.versions[name]; !changed || !version.Absent() {
			return errNotEmpty
		}
		if err := o.empties(name); err != nil {
			return err
		}
	}
	return nil
}
