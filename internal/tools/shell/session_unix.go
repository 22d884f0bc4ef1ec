//go:build unix

package shell

import (
	"os/exec"
	"syscall"
)

// ownSession gives a command a process group of its own, and no terminal.
func ownSession(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return nil
}

func killGroup(leader int) {
	_ = syscall.Kill(-leader, syscall.SIGKILL) // It may have ended by itself.
}
