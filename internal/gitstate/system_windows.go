package gitstate

import (
	"os"
	"os/exec"
	"syscall"
)

func statOf(path string) (fileStat, error) {
	info, err := os.Stat(path)
	if err != nil {
		return fileStat{}, err
	}
	return fileStat{isDir: info.IsDir(), size: info.Size(), modified: info.ModTime(), changed: info.ModTime()}, nil
}

// letFinish keeps Ctrl-C from git. It cannot be asked to stop, so it gets the command's WaitDelay to end.
func letFinish(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
	cmd.Cancel = func() error { return nil }
}
