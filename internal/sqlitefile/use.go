package sqlitefile

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// InUse reports whether some program has a database open, or has left a log beside it. To replace
// the file would then leave that program with the old one, or the new one with the old log.
func InUse(path string) bool {
	if _, err := os.Lstat(path + "-wal"); err == nil || hasLog(path) {
		return true
	}
	switch runtime.GOOS {
	case "linux":
		descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // The pattern is well-formed.
		for _, descriptor := range descriptors {
			if target, _ := os.Readlink(descriptor); target == path {
				return true
			}
		}
		return false
	case "windows":
		// SQLite does not let a file that it has open be renamed.
		return os.Rename(path, path) != nil
	}
	return exec.CommandContext(context.Background(), "lsof", "-t", "--", path).Run() == nil
}
