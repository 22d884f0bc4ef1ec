package workspace

import (
	"syscall"
	"time"
)

func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctimespec.Nano() }

func birthTime(path string) (born time.Time, known bool) {
	var stat syscall.Stat_t
	err := syscall.Lstat(path, &stat)
	return time.Unix(stat.Birthtimespec.Unix()), err == nil
}
