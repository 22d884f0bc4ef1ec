// Package datadir owns the making and tidying of a data directory. It imports only fault.
package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// Make returns the absolute path of a data directory, which it creates if need be:
// private to its user, and ignoring itself in git.
func Make(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	ignore := filepath.Join(dir, ".gitignore")
	if _, missing := os.Stat(ignore); err == nil && errors.Is(missing, fs.ErrNotExist) {
		err = os.WriteFile(ignore, []byte("*\n"), 0o600)
	}
	if err != nil {
		return "", fault.New(fault.Unavailable, "cannot use the data directory: %v", err).
			WithHint("Name a directory that can be written, with --data or UNSTITCH_DATA.")
	}
	return dir, nil
}

// PartialPattern names an archive that is still being written.
const PartialPattern = ".partial-*"

// RemovePartial removes the archives that a killed prune left half written. A prune that
// is still writing one then fails, and removes nothing.
func RemovePartial(dir string) {
	if dir == "" {
		return
	}
	archives := filepath.Join(dir, "archive")
	names, _ := fs.Glob(os.DirFS(archives), PartialPattern) // The pattern is valid.
	for _, name := range names {
		// One that stays only takes up space.
		_ = os.Remove(filepath.Join(archives, name))
	}
}

// ShellHome returns the private directory of a process's commands, or nothing without a data directory.
func ShellHome(dataDir, processID string) string {
	if dataDir == "" {
		return ""
	}
	home, _ := filepath.Abs(filepath.Join(dataDir, "shell", processID))
	return home
}

// Remove deletes a directory in which commands have worked. They leave read-only directories,
// as Go's module cache does.
func Remove(dir string) error {
	// What this cannot open, RemoveAll reports.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
