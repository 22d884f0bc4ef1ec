package attach

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// identityOf returns what stays with a directory when it is renamed, and no copy has, or "".
// An inode's number alone is used again after a delete, and a device's changes between boots.
func identityOf(dir string) string {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, dir, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_INO|unix.STATX_BTIME, &stat)
	if err != nil || stat.Mask&unix.STATX_BTIME == 0 || stat.Btime.Sec == 0 {
		return ""
	}
	return fmt.Sprintf("%d-%d.%09d", stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
