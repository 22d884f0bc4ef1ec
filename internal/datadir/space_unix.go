//go:build unix

package datadir

import (
	"golang.org/x/sys/unix"
)

// FreeBytes returns how much a user may still write to a directory's file system.
func FreeBytes(dir string) (int64, error) {
	var stat unix.Statfs_t
	err := unix.Statfs(dir, &stat)
	return int64(stat.Bavail) * int64(stat.Bsize), err //nolint:unconvert // The types differ by system.
}
