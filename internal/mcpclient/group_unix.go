//go:build unix

package mcpclient

import (
	"os"
	"syscall"
)

// killGroup kills a server and the processes that it started.
func killGroup(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL) // They may be gone already.
	_ = leader.Kill()                              // It may have left its group.
}
