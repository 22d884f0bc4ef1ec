package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/unstitch-dev/unstitch/internal/sqlitefile"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

const readFlags = os.O_RDONLY

// Windows cannot sync a directory, and has no access(2), no umask and no owners by number.

func (*Workspace) syncDir(string) error { return nil }

func (*Workspace) inheritOwner(string, fs.FileInfo) {}

func readUmask() fs.FileMode { return 0 }

func mayWriteIn(string) bool { return true }

// refresh looks at each file of a listing. What the directory says of a file that is open or linked
// may be old, and outside NTFS it does not say which file that is.
func refresh(dir *os.Root, entries []fs.DirEntry) {
	for i, entry := range entries {
		if info, err := dir.Lstat(entry.Name()); err == nil {
			entries[i] = fs.FileInfoToDirEntry(info)
		}
	}
}

// mayReplace asks the system whether a change's path can be moved or removed, which it cannot while
// most programs have it open. Its info is nil if it does not exist yet.
func (w *Workspace) mayReplace(c tree.Change, _ string, _, info fs.FileInfo) error {
	staysInPlace := info == nil || info.IsDir() && c.After.Dir || c.After.IsFile() && sqlitefile.Is(w.Abs(c.Path))
	if staysInPlace {
		return nil
	}
	handle, err := openHandle(w.Abs(c.Path), windows.DELETE, windows.FILE_FLAG_OPEN_REPARSE_POINT)
	if errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
		return errOpen
	}
	if err != nil {
		return err
	}
	return windows.CloseHandle(handle)
}

// followLinks is [filepath.EvalSymlinks], which leaves junctions alone, but for them too.
func followLinks(abs string) (string, error) {
	handle, err := openHandle(abs, 0, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = windows.CloseHandle(handle) }()
	name := make([]uint16, windows.MAX_LONG_PATH)
	_, err = windows.GetFinalPathNameByHandle(handle, &name[0], windows.MAX_LONG_PATH, 0)
	final := strings.TrimPrefix(windows.UTF16ToString(name), `\\?\`)
	if err != nil || !filepath.IsAbs(final) {
		// A network's drive keeps its letter.
		return filepath.EvalSymlinks(abs)
	}
	return final, nil
}

// openHandle opens a file or a directory, and is in no other program's way.
func openHandle(abs string, access, flags uint32) (windows.Handle, error) {
	const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE
	if len(filepath.VolumeName(abs)) == len("C:") {
		// This lifts the limit on its length.
		abs = `\\?\` + filepath.Clean(abs)
	}
	name, err := windows.UTF16PtrFromString(abs)
	if err != nil {
		return 0, err
	}
	return windows.CreateFile(name, access, shareAll, nil, windows.OPEN_EXISTING, flags|windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
}
