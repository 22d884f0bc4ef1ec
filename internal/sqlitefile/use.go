package sqlitefile

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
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

// ErrBusy says that a database cannot be written for now.
var ErrBusy = errors.New("another program is in a transaction in it")

// CheckIdle waits a few seconds for a database that is in use to be free of any other writer.
func CheckIdle(path string) error {
	if !Is(path) || !InUse(path) {
		return nil
	}
	db, err := sql.Open("sqlite", Address(path, "rw", lockPatience))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	_, err = db.ExecContext(context.Background(), "BEGIN EXCLUSIVE; ROLLBACK")
	if refusal, ok := errors.AsType[*sqlite.Error](err); ok && refusal.Code()&0xff == sqlite3.SQLITE_BUSY {
		return ErrBusy
	}
	// A database that is damaged can still be replaced.
	return nil
}
