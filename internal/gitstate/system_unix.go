//go:build unix

package gitstate

import (
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func statOf(path string) (fileStat, error) {
	var stat unix.Stat_t
	err := unix.Stat(path, &stat)
	return fileStat{
		isDir:    stat.Mode&unix.S_IFMT == unix.S_IFDIR,
		inode:    stat.Ino,
		size:     stat.Size,
		modified: time.Unix(stat.Mtim.Unix()),
		changed:  time.Unix(stat.Ctim.Unix()),
	}, err
}

// letFinish has git asked to stop, and keeps a kill of our process group from reaching it.
func letFinish(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
}
