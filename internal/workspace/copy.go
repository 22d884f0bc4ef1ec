package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// CopyTo copies all that a tool can see of the workspace to dir, which must be
// absent or empty. The copy appears whole or not at all. Symlinks are copied as
// they are and not followed; pipes, sockets and devices are left out.
func (w *Workspace) CopyTo(dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	dir = RealPath(dir)
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fault.New(fault.InvalidField, "the workspace cannot be copied to %s, which is not an empty directory", dir).
			WithHint("Remove it, or choose another path.")
	}
	if err := w.copyTo(dir); err != nil {
		return fault.New(fault.WriteDenied, "the workspace cannot be copied to %s: %v", dir, err).
			WithHint("Check the permissions of both, and the free space.")
	}
	return nil
}

func (w *Workspace) copyTo(dir string) error {
	if err := os.MkdirAll(filepath.Dir(dir), newDirMode); err != nil {
		return err
	}
	// The name is a protected one, so a copy inside the workspace skips itself.
	partial := filepath.Join(filepath.Dir(dir), stagePrefix+"copy-"+filepath.Base(dir))
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(partial) }()
	if err := os.Remove(dir); err != nil && !missing(err) {
		return err
	}
	if err := w.copyPath(".", partial); err != nil {
		return err
	}
	return os.Rename(partial, dir)
}

func (w *Workspace) copyPath(name, to string) error {
	info, err := w.root.Lstat(name)
	switch {
	case missing(err):
		return nil
	case err != nil:
		return err
	case info.IsDir():
		return w.copyDir(name, to, info.Mode().Perm())
	case info.Mode().IsRegular():
		return w.copyFile(name, to)
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := w.root.Readlink(name)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	}
	return nil
}

func (w *Workspace) copyDir(dir, to string, mode fs.FileMode) error {
	names, err := w.list(dir)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	for _, name := range names {
		if child := path.Join(dir, name); !w.policy.hides(child) {
			if err := w.copyPath(child, filepath.Join(to, name)); err != nil {
				return err
			}
		}
	}
	return os.Chmod(to, mode)
}

func (w *Workspace) copyFile(name, to string) error {
	source, info, err := w.open(name)
	if err != nil {
		return fmt.Errorf("%s: %w", name, cause(err))
	}
	defer func() { _ = source.Close() }()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(info.Mode().Perm()), target.Close())
}
