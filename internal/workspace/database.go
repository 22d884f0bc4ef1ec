package workspace

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/sqlitefile"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// A SQLite database is one file to the workspace, whose content is all that has been committed.
// Its log and its shared memory are no files of their own while it stands beside them.

// openContent is [Workspace.open] for reading what a file holds. The info is that of the file on disk.
func (w *Workspace) openContent(name string) (*os.File, fs.FileInfo, error) {
	file, info, err := w.open(name)
	if err != nil || info.IsDir() || !sqlitefile.NeedsImage(w.Abs(name), file) {
		return file, info, err
	}
	defer func() { _ = file.Close() }()
	image, err := sqlitefile.Image(w.Abs(name), file)
	return image, info, err
}

// withoutLogs takes the parts of databases out of a directory's entries, and notes their stamps.
func (d *scannedDir) withoutLogs(entries []fs.DirEntry) []fs.DirEntry {
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		owner := sqlitefile.Owner(entry.Name())
		if owner == "" || !sqlitefile.Is(d.w.Abs(d.join(owner))) {
			return false
		}
		// Even a reader writes to the shared memory.
		if info, err := entry.Info(); err == nil && info.Size() > 0 && !strings.HasSuffix(entry.Name(), "-shm") {
			if d.logs == nil {
				d.logs = map[string]stamp{}
			}
			d.logs[owner] = stampOf(info)
		}
		return true
	})
}

// with returns a stamp that moves when either does.
func (s stamp) with(log stamp) stamp {
	s.Size += log.Size
	s.Modified = max(s.Modified, log.Modified)
	s.Changed = max(s.Changed, log.Changed)
	return s
}

// content returns what a small file holds, or a symlink's target.
func (s *scanner) content(f walked) ([]byte, error) {
	content, err := f.content()
	if err != nil || !sqlitefile.NeedsImage(s.w.Abs(f.name), bytes.NewReader(content)) {
		return content, err
	}
	_, content, err = s.w.versionAt(f.name)
	return content, err
}

// holdsDatabase reports whether the file at a path is a saved database in all but its counters, as one
// is that was restored while in use.
func (w *Workspace) holdsDatabase(name string, saved tree.Version, blobs Blobs) bool {
	if !saved.IsFile() || saved.Hard || saved.Link || !sqlitefile.Is(w.Abs(name)) {
		return false
	}
	file, _, err := w.openContent(name)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	content, err := w.source(name, saved.Hash, blobs)
	if err != nil {
		return false
	}
	defer func() { _ = content.Close() }()
	return sqlitefile.Alike(file, content)
}

// restoreInUse puts a staged database into one that is in use, and reports false if there is none.
// What that held ends up where moveAside would put it.
func (s staging) restoreInUse(c tree.Change) (bool, error) {
	path, pending := s.Abs(c.Path), s.Abs(s.slot(c).pending())
	if !sqlitefile.Is(path) || !sqlitefile.Is(pending) || !sqlitefile.InUse(path) {
		return false, nil
	}
	old, _, err := s.nextOld(c)
	if err != nil {
		return true, err
	}
	content, info, err := s.openContent(c.Path)
	if err != nil {
		return true, err
	}
	kept := tree.Change{After: tree.Version{Mode: uint32(info.Mode().Perm())}}
	if err := errors.Join(s.write(old, content, kept), content.Close()); err != nil {
		return true, err
	}
	s.pause()
	if err := sqlitefile.Restore(path, pending); err != nil {
		return true, errors.Join(errors.New("it is a database in use; stop what has it open"), err, s.root.Remove(old))
	}
	return true, s.root.Chmod(c.Path, fs.FileMode(c.After.Mode).Perm())
}
