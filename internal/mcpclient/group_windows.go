package mcpclient

import (
	"os"
	"syscall"
)

func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// killGroup kills only the server. What it started sees its input close.
func killGroup(leader *os.Process) {
	_ = leader.Kill() // It may be gone already.
}

func watchGroup(*os.Process) (await func()) { return func() {} }
