package workspace

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

const (
	stagePrefix = ".unstitch-stage-"
	// discarded ends the name of a staging directory that is being removed.
	discarded   = "~"
	maxIDLength = 200
)

// ErrNotStaged reports that the changes given to Place are not staged: their
// operation has ended, or never got that far.
var ErrNotStaged = errors.New("the changes are not staged")

// staging is an operation's directory, locked against other attempts at it.
type staging struct {
	*Workspace
	dir  string
	lock *flock.Flock
}

// slot is the stem of one change's files in a staging directory. Their names are
// all the progress there is, so each step of Place is one atomic call.
type slot string

// pending holds the new content, if any, until the change has been made.
func (s slot) pending() string { return string(s) + ".new" }

// done is the pending file's name afterwards.
func (s slot) done() string { return string(s) + ".done" }

// kept marks a change that was not made, since someone had changed its file.
func (s slot) kept() string { return string(s) + ".kept" }

// old is the nth file that was moved out of the way.
func (s slot) old(n int) string { return fmt.Sprintf("%s.old%d", s, n) }

// slot depends on the whole change, so that two attempts under one id that stage
// different changes do not disturb each other.
func (s staging) slot(c tree.Change) slot {
	key := fmt.Appendf(nil, "%q %q %o %t %q %o %t", c.Path,
		c.Before.Hash, c.Before.Mode, c.Before.Dir, c.After.Hash, c.After.Mode, c.After.Dir)
	return slot(s.dir + "/" + tree.Hash(key))
}

func stagingDir(id string) (string, error) {
	if id == "" || len(id) > maxIDLength || strings.ContainsAny(id, "/\\\x00"+discarded) {
		return "", fault.New(fault.Internal, "%q cannot name a staging directory", id)
	}
	return stagePrefix + id, nil
}

// enter waits until no other attempt works in dir. The lock ends with its process.
func (w *Workspace) enter(dir string) (staging, error) {
	s := staging{w, dir, flock.New(filepath.Join(w.root.Name(), dir, "lock"))}
	if err := s.present(); err != nil {
		return staging{}, err
	}
	if err := s.lock.Lock(); missing(err) {
		return staging{}, ErrNotStaged
	} else if err != nil {
		return staging{}, fmt.Errorf("lock %s: %w", dir, err)
	}
	if err := s.present(); err != nil {
		s.leave()
		return staging{}, err
	}
	return s, nil
}

func (s staging) leave() { _ = s.lock.Close() }

func (s staging) present() error {
	info, err := s.lstat(s.dir)
	if err == nil && (info == nil || !info.IsDir()) {
		return ErrNotStaged
	}
	return err
}

// names returns the set of paths in the staging directory.
func (s staging) names() (map[string]bool, error) {
	list, err := s.list(s.dir)
	names := make(map[string]bool, len(list))
	for _, name := range list {
		names[s.dir+"/"+name] = true
	}
	return names, err
}

// write makes the file or symlink that a change leads to appear whole under name, or not at all.
func (s staging) write(name string, content io.Reader, c tree.Change) error {
	partial := s.dir + "/" + rand.Text()
	var err error
	if c.After.Link {
		err = s.writeSymlink(partial, content)
	} else {
		err = s.writeFile(partial, content, c)
	}
	if err != nil {
		return err
	}
	return s.root.Rename(partial, name)
}

func (s staging) writeSymlink(name string, content io.Reader) error {
	target, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return s.root.Symlink(filepath.FromSlash(string(target)), name)
}

func (s staging) writeFile(name string, content io.Reader, c tree.Change) error {
	f, err := s.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	if err == nil && c.AfterTime != 0 {
		err = s.root.Chtimes(name, time.Time{}, time.Unix(0, c.AfterTime))
	}
	// Chmod, unlike the mode of a new file, is not subject to the umask.
	return errors.Join(err, f.Chmod(fs.FileMode(c.After.Mode).Perm()), f.Sync(), f.Close())
}

// relink gives a name to a file that was kept by a hard link.
func (s staging) relink(name string, version tree.Version) error {
	if s.large == nil {
		return ErrLost
	}
	saved, err := s.large.HardLink(version.Hash)
	if err != nil {
		return err
	}
	partial := s.dir + "/" + rand.Text()
	if err := os.Link(saved, filepath.Join(s.Path(), partial)); err != nil {
		return err
	}
	if err := s.root.Chmod(partial, fs.FileMode(version.Mode).Perm()); err != nil {
		return err
	}
	return s.root.Rename(partial, name)
}

// remove renames the directory first, so that a crash leaves all of it or none.
func (s staging) remove() error {
	if err := s.root.RemoveAll(s.dir + discarded); err != nil {
		return err
	}
	if runtime.GOOS == "windows" {
		// It cannot rename a directory in which a file is open. That still keeps other attempts out.
		s.leave()
	}
	if err := s.root.Rename(s.dir, s.dir+discarded); err != nil {
		return err
	}
	// NFS cannot delete a file that is open.
	s.leave()
	return s.root.RemoveAll(s.dir + discarded)
}

// Discard removes an operation's staging directory, if it has one. From then on
// Place fails for that operation.
func (w *Workspace) Discard(id string) error {
	dir, err := stagingDir(id)
	if err != nil {
		return err
	}
	s, err := w.enter(dir)
	if err == nil {
		defer s.leave()
		if err = s.discardSites(id); err == nil {
			err = s.remove()
		}
	} else if errors.Is(err, ErrNotStaged) {
		err = w.root.RemoveAll(dir + discarded)
	}
	if err != nil {
		return fmt.Errorf("remove %s: %w", dir, err)
	}
	return nil
}

// Sweep discards every staging directory whose id starts with prefix. Finish the
// operations that were committed first.
func (w *Workspace) Sweep(prefix string) error {
	names, err := w.list(".")
	for _, name := range names {
		if strings.HasPrefix(name, stagePrefix+prefix) {
			err = errors.Join(err, w.Discard(strings.TrimSuffix(name[len(stagePrefix):], discarded)))
		}
	}
	return err
}
