package attach

import (
	"fmt"
	"syscall"
)

// identityOf returns a directory's inode and time of birth, or "".
func identityOf(dir string) string {
	var stat syscall.Stat_t
	if err := syscall.Lstat(dir, &stat); err != nil || stat.Birthtimespec.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d.%09d", stat.Ino, stat.Birthtimespec.Sec, stat.Birthtimespec.Nsec)
}
