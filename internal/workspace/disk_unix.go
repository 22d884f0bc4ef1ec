//go:build unix

package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// readFlags keeps an open from waiting on a pipe that took a file's place.
const readFlags = os.O_RDONLY | syscall.O_NONBLOCK

func (w *Workspace) syncDir(name string) error {
	f, err := w.root.OpenFile(name, readFlags, 0)
	if err != nil {
		return err
	}
	// Some network file systems cannot sync a directory.
	if err = f.Sync(); errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, f.Close())
}

// mayReplace asks the system whether a change's path, under dir, can be swapped with an entry of
// the staging directory. Its info is nil if it does not exist yet.
func (w *Workspace) mayReplace(c tree.Change, dir string, dirInfo, info fs.FileInfo) error {
	// A directory marked read-only stays so even for a host that runs as root.
	if dirInfo.Mode()&0o222 == 0 {
		return errors.New("its directory is read-only")
	}
	if err := syscall.Access(filepath.Join(w.root.Name(), dir), mayWrite|maySearch); err != nil {
		return err
	}
	rootInfo, err := w.root.Lstat(".")
	if err != nil {
		return err
	}
	// Linux compares mounts before it looks for the file, so renaming one that
	// does not exist finds a bind mount, which has the device of its source.
	err = w.root.Rename(stagePrefix, dir+"/"+stagePrefix)
	if errors.Is(err, syscall.EXDEV) || native(dirInfo).Dev != native(rootInfo).Dev {
		return errors.New("it is on another file system than the root of the workspace")
	}
	if info == nil {
		return nil
	}
	// The answer for an immutable file, where a read-only one gives EACCES.
	if err := syscall.Access(w.Abs(c.Path), mayWrite); errors.Is(err, syscall.EPERM) {
		return err
	}
	me := uint32(os.Geteuid())
	if dirInfo.Mode()&fs.ModeSticky != 0 && me != 0 && native(info).Uid != me && native(dirInfo).Uid != me {
		return syscall.EPERM
	}
	return nil
}

// inheritOwner gives name the owner of like where the host may, so that a host
// that runs as root does not take a person's files from them.
func (w *Workspace) inheritOwner(name string, like fs.FileInfo) {
	_ = w.root.Lchown(name, int(native(like).Uid), int(native(like).Gid))
}

func native(info fs.FileInfo) *syscall.Stat_t { return info.Sys().(*syscall.Stat_t) }

// The modes of access(2).
const (
	mayWrite  = 2
	maySearch = 1
)

// mayWriteIn reports whether this user can make and remove the entries of a directory.
func mayWriteIn(dir string) bool { return syscall.Access(dir, mayWrite|maySearch) == nil }

func followLinks(abs string) (string, error) { return filepath.EvalSymlinks(abs) }

// refresh has nothing to do, since a listing here looks at each file itself.
func refresh(*os.Root, []fs.DirEntry) {}
