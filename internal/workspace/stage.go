package workspace

import (
	"errors"
	"io/fs"
	"path"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/sqlitefile"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// stageOwn is [Workspace.Stage] for the files in the workspace.
func (w *Workspace) stageOwn(id string, changes []tree.Change, blobs Blobs) error {
	dir, err := stagingDir(id)
	if err != nil || len(changes) == 0 {
		return err
	}
	if err := w.root.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return cannotWrite("the workspace", err)
	}
	s, err := w.expecting(changes).enter(dir)
	if err != nil {
		return err
	}
	defer s.leave()
	names, err := s.names()
	if err != nil {
		return err
	}
	// What another attempt staged may belong to a commit, so it stays. A new
	// directory holds only its lock.
	if err = s.stage(changes, names, blobs); err != nil && len(names) == 1 {
		_ = s.remove()
	}
	return err
}

func (s staging) stage(changes []tree.Change, names map[string]bool, blobs Blobs) error {
	// Once Place has begun, the disk is no longer what the changes start from.
	if !slices.ContainsFunc(changes, func(c tree.Change) bool { return names[s.slot(c).done()] || names[s.slot(c).old(0)] }) {
		if err := s.check(changes); err != nil {
			return err
		}
	}
	if err := s.root.WriteFile(s.dir+"/.gitignore", []byte("*\n"), newFileMode); err != nil {
		return cannotWrite("the workspace", err)
	}
	for _, c := range changes {
		if slot := s.slot(c); !names[slot.pending()] && !names[slot.done()] {
			if err := s.prepare(slot.pending(), c, blobs); err != nil {
				return err
			}
		}
	}
	return errors.Join(s.syncDir(s.dir), s.syncDir("."))
}

// prepare writes what a change leads to under name: its file, or else a marker.
func (s staging) prepare(name string, c tree.Change, blobs Blobs) error {
	var err error
	switch {
	case !c.After.IsFile():
		err = s.root.WriteFile(name, nil, 0o600)
	case c.After.Hard:
		err = s.relink(name, c.After)
	default:
		content, unreadable := s.source(c.Path, c.After.Hash, blobs)
		if unreadable != nil {
			return unreadable
		}
		err = errors.Join(s.write(name, content, c), content.Close())
	}
	if err != nil {
		return cannotWrite(c.Path, err)
	}
	return nil
}

func (w *Workspace) check(changes []tree.Change) error {
	after := outcome{w, make(map[string]tree.Version, len(changes))}
	for _, c := range changes {
		if err := w.policy.permit(c.Path); err != nil {
			return err
		}
		if _, twice := after.versions[c.Path]; twice {
			return fault.New(fault.Internal, "%s is changed twice in one operation", c.Path)
		}
		after.versions[c.Path] = c.After
	}
	for _, c := range changes {
		if err := w.checkOne(c, after); err != nil {
			return cannotWrite(c.Path, err)
		}
	}
	return nil
}

func (w *Workspace) checkOne(c tree.Change, after outcome) error {
	info, err := w.lstat(c.Path)
	if err != nil {
		return err
	}
	if info != nil && !info.IsDir() {
		// Place must be able to save whatever it finds there.
		if _, _, err := w.identify(c.Path); err != nil {
			return err
		}
		if err := sqlitefile.CheckIdle(w.Abs(c.Path)); err != nil {
			return err
		}
	}
	if info == nil && c.After.Absent() {
		return nil
	}
	if err := after.fits(c.Path); err != nil {
		return err
	}
	dir, dirInfo, err := w.nearestDir(c.Path)
	if err != nil {
		return err
	}
	if _, changes := after.versions[dir]; changes && dirInfo.Mode()&ownerAccess != ownerAccess {
		// Place opens it up for as long as it works there.
		return nil
	}
	return w.mayReplace(c, dir, dirInfo, info)
}

// nearestDir returns the deepest directory above name that exists.
func (w *Workspace) nearestDir(name string) (string, fs.FileInfo, error) {
	for {
		name = path.Dir(name)
		if info, err := w.lstat(name); err != nil || info != nil && info.IsDir() {
			return name, info, err
		}
	}
}

func cannotWrite(name string, err error) error {
	if fault.As(err) != nil {
		return err
	}
	if errors.Is(err, errOpen) || errors.Is(err, sqlitefile.ErrBusy) {
		return fault.New(fault.FileConflict, "%s cannot be changed: %v", name, err).WithHint("Close it there, and try again.")
	}
	if isObstacle(err) {
		return fault.New(fault.FileConflict, "%s cannot be changed: %v", name, err).
			WithHint("Move what is in the way, and try again.")
	}
	return fault.New(fault.WriteDenied, "%s cannot be written: %v", name, cause(err)).
		WithHint("Check the permissions and the free space of the workspace, and try again.")
}
