package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/sqlitefile"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// Displaced is a file that was neither side of its change: someone saved it after the check.
type Displaced struct {
	Path string
	// Kept says that it was left where it is. Otherwise Place has moved it out of the way, to At.
	Kept bool
	At   string
	// Found is its version. Content is nil if it is large.
	Found   tree.Version
	Content []byte
}

// ownerAccess is what Place needs of a directory in which it works.
const ownerAccess = 0o700

// KeepingEdits returns the workspace for placing an operation. After a kill that may come much
// later, so a file that someone has changed meanwhile stays as it is.
func (w *Workspace) KeepingEdits() *Workspace {
	view := *w
	view.keepEdits = true
	return &view
}

// placeOwn is [Workspace.Place] for the files in the workspace.
func (w *Workspace) placeOwn(id string, changes []tree.Change, blobs Blobs) ([]Displaced, error) {
	dir, err := stagingDir(id)
	if err != nil || len(changes) == 0 {
		return nil, err
	}
	s, err := w.expecting(changes).enter(dir)
	if err != nil {
		return nil, err
	}
	defer s.leave()
	names, err := s.names()
	if err != nil {
		return nil, err
	}
	changes = slices.SortedFunc(slices.Values(changes), byPath)
	var remaining []tree.Change
	for _, c := range changes {
		switch slot := s.slot(c); {
		case names[slot.pending()]:
			remaining = append(remaining, c)
		case !names[slot.done()]:
			return nil, ErrNotStaged
		}
	}
	placeErr := s.place(remaining, blobs)
	displaced, err := s.displaced(changes)
	return displaced, cmp.Or(placeErr, err, s.sync(changes))
}

// byPath puts a directory before what is in it.
func byPath(a, b tree.Change) int { return cmp.Compare(a.Path, b.Path) }

// place removes from the leaves up, and then creates from the root down. Directories get their
// modes last, since a read-only one could not be filled.
func (s staging) place(changes []tree.Change, blobs Blobs) error {
	changes, err := s.withoutEdited(changes)
	if err != nil {
		return err
	}
	failures := make([]error, len(changes))
	for i, c := range changes {
		failures[i] = s.openUp(c)
	}
	for i, c := range slices.Backward(changes) {
		if failures[i] == nil {
			failures[i] = s.vacate(c)
		}
	}
	for i, c := range changes {
		if failures[i] == nil && !c.After.Absent() {
			failures[i] = s.create(c, blobs)
		}
	}
	for i, c := range slices.Backward(changes) {
		if failures[i] == nil && c.After.Dir {
			failures[i] = s.finishDir(c)
		}
	}
	for i, err := range failures {
		if err != nil {
			return cannotWrite(changes[i].Path, err)
		}
	}
	return nil
}

// withoutEdited gives up the changes whose files someone has changed since, if those are kept.
func (s staging) withoutEdited(changes []tree.Change) (remaining []tree.Change, err error) {
	if !s.keepEdits {
		return changes, nil
	}
	for _, c := range changes {
		// What cannot be read is reported when the change is made.
		found, _, _ := s.identify(c.Path)
		if !found.IsFile() || found == c.Before || found == c.After || s.linked(s.slot(c).pending(), c.Path) {
			remaining = append(remaining, c)
			continue
		}
		if err := s.root.WriteFile(s.slot(c).kept(), nil, 0o600); err != nil {
			return nil, cannotWrite(c.Path, err)
		}
		if err := s.finish(c); err != nil {
			return nil, cannotWrite(c.Path, err)
		}
	}
	return remaining, nil
}

// openUp lets Place work in a read-only directory that is itself to be changed.
func (s staging) openUp(c tree.Change) error {
	info, _ := s.lstat(c.Path)
	if info == nil || !info.IsDir() || info.Mode()&ownerAccess == ownerAccess {
		return nil
	}
	return s.root.Chmod(c.Path, info.Mode()|ownerAccess)
}

func (s staging) finishDir(c tree.Change) error {
	s.pause()
	// Chmod gets past the umask. It is skipped where it is not needed, since it would clear the
	// setgid bit that the directory may have inherited.
	if now, _, _ := s.identify(c.Path); now != c.After {
		if err := s.root.Chmod(c.Path, fs.FileMode(c.After.Mode).Perm()); err != nil {
			return err
		}
	}
	return s.finish(c)
}

// vacate removes a file or empty directory that is not to be replaced by its like.
func (s staging) vacate(c tree.Change) error {
	info, err := s.lstat(c.Path)
	switch {
	case err != nil:
		return err
	case info == nil:
	case info.IsDir() && (c.After.IsFile() || c.After.Absent() && c.Before.Dir):
		var names []string
		if names, err = s.list(c.Path); err == nil && len(names) == 0 {
			s.pause()
			// The slash keeps this from deleting a file that took the directory's place.
			err = s.root.Remove(c.Path + "/")
		}
	case !info.IsDir() && (c.After.Dir || c.After.Absent() && !c.Before.Dir):
		err = s.moveAside(c)
	}
	if err != nil || !c.After.Absent() {
		return err
	}
	return s.finish(c)
}

func (s staging) create(c tree.Change, blobs Blobs) error {
	for dir := range prefixes(path.Dir(c.Path)) {
		if err := s.makeDir(dir, newDirMode); err != nil {
			return err
		}
	}
	if c.After.Dir {
		return s.makeDir(c.Path, c.After.Mode|ownerAccess)
	}
	if err := s.swap(c, blobs); err != nil {
		return err
	}
	return s.finish(c)
}

func (s staging) makeDir(name string, mode uint32) error {
	switch info, err := s.lstat(name); {
	case err != nil:
		return err
	case info != nil && info.IsDir():
		return nil
	case info != nil:
		return errNoParent
	}
	_, parent, err := s.nearestDir(name)
	if err != nil {
		return err
	}
	s.pause()
	if err := s.root.Mkdir(name, fs.FileMode(mode).Perm()); err != nil {
		return err
	}
	s.inheritOwner(name, parent)
	return nil
}

// swap puts a change's file in place without ever writing over another.
func (s staging) swap(c tree.Change, blobs Blobs) error {
	if err := s.forgetExchange(c); err != nil {
		return err
	}
	pending := s.slot(c).pending()
	for range attempts {
		found, _, err := s.identify(c.Path)
		switch {
		case err != nil:
			return err
		case found == c.After, s.linked(pending, c.Path):
			return nil
		case found.Dir:
			return errNotEmpty
		}
		if staged, _, _ := s.identify(pending); staged != c.After {
			if err := s.prepare(pending, c, blobs); err != nil {
				return err
			}
		}
		owner, err := s.owner(c)
		if err != nil {
			return err
		}
		s.inheritOwner(pending, owner)
		if restored, err := s.restoreInUse(c); restored {
			return err
		}
		if err := sqlitefile.Detach(s.Abs(c.Path)); err != nil {
			return err
		}
		if found.IsFile() {
			exchanged, err := s.exchangeIn(c)
			if exchanged || err != nil {
				return err
			}
			if err := s.moveAside(c); err != nil {
				return err
			}
		}
		s.pause()
		// Unlike a rename, a link fails if someone has saved the file just now.
		switch err := s.root.Link(pending, c.Path); {
		case err == nil:
			return nil
		case !errors.Is(err, fs.ErrExist):
			return s.renameCopy(c, blobs)
		}
	}
	return errUnstable
}

// renameCopy serves file systems without hard links. It moves a copy, since the
// pending file must stay until the change is finished.
func (s staging) renameCopy(c tree.Change, blobs Blobs) error {
	spare := string(s.slot(c)) + ".copy"
	if err := s.prepare(spare, c, blobs); err != nil {
		return err
	}
	if info, err := s.lstat(c.Path); err != nil || info != nil {
		return cmp.Or[error](err, errUnstable)
	}
	return s.root.Rename(spare, c.Path)
}

// linked reports that an earlier attempt put the file in place, even if someone
// has edited it there since.
func (s staging) linked(pending, name string) bool {
	staged, stagedErr := s.root.Lstat(pending)
	placed, placedErr := s.root.Lstat(name)
	return stagedErr == nil && placedErr == nil && os.SameFile(staged, placed)
}

// owner returns the file that a change replaces, or else its directory.
func (s staging) owner(c tree.Change) (fs.FileInfo, error) {
	for _, name := range []string{c.Path, s.slot(c).old(0)} {
		if info, err := s.root.Lstat(name); err == nil {
			return info, nil
		}
	}
	return s.root.Lstat(path.Dir(c.Path))
}

// moveAside moves the file at a change's path into the staging directory.
func (s staging) moveAside(c tree.Change) error {
	old, _, err := s.nextOld(c)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.savable(c.Path), sqlitefile.Detach(s.Abs(c.Path))); err != nil {
		return err
	}
	s.pause()
	if err := s.root.Rename(c.Path, old); missing(err) {
		return nil
	} else if err != nil {
		return err
	}
	// Only what has been moved can be examined without a race.
	if err := s.savable(old); err != nil {
		return errors.Join(err, s.root.Rename(old, c.Path))
	}
	return nil
}

func (s staging) savable(name string) error {
	switch info, err := s.lstat(name); {
	case err != nil || info == nil:
		return err
	case info.IsDir():
		return errSpecial
	case info.Size() > MaxFileSize && s.large == nil:
		return errTooLarge
	}
	return nil
}

func (s staging) finish(c tree.Change) error {
	s.pause()
	return s.root.Rename(s.slot(c).pending(), s.slot(c).done())
}

func (s staging) displaced(changes []tree.Change) ([]Displaced, error) {
	s.pause()
	var all []Displaced
	for _, c := range changes {
		if _, err := s.root.Lstat(s.slot(c).kept()); err == nil {
			all = append(all, Displaced{Path: c.Path, Kept: true})
			continue
		}
		for n := 0; ; n++ {
			old := s.slot(c).old(n)
			found, content, err := s.identify(old)
			if err == nil && found.Dir {
				err = errSpecial
			}
			if err != nil {
				return all, cannotWrite(c.Path, fmt.Errorf("what stood there is now %s, and %w", old, err))
			}
			if found.Absent() {
				break
			}
			if found != c.Before && found != c.After {
				all = append(all, Displaced{Path: c.Path, At: old, Found: found, Content: content})
			}
		}
	}
	return all, nil
}

// sync makes the new names durable, also those that an earlier attempt made.
func (s staging) sync(changes []tree.Change) error {
	dirs := map[string]bool{".": true, s.dir: true}
	for _, c := range changes {
		for dir := range prefixes(path.Dir(c.Path)) {
			dirs[dir] = true
		}
	}
	for dir := range dirs {
		if info, _ := s.lstat(dir); info == nil || !info.IsDir() {
			continue
		}
		if err := s.syncDir(dir); err != nil {
			return fmt.Errorf("sync %s: %w", dir, err)
		}
	}
	return nil
}
