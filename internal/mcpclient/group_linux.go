package mcpclient

import "syscall"

// ownGroup also has the server killed if the host is.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
