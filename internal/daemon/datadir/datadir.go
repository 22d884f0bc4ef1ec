// Package datadir owns the making of a data directory. It imports only fault.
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
