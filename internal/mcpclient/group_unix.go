//go:build unix

package mcpclient

import (
	"os"
	"os/exec"
	"syscall"
)

// killGroup kills a server and the processes that it started.
func killGroup(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL) // They may be gone already.
	_ = leader.Kill()                              // It may have left its group.
}

// watchGroup has a server's group killed if the host is, since a launcher such as npx would
// leave the real server behind. It adds a shell to the group, which waits for the end of a pipe
// that only the host holds. The function that it returns closes the pipe, and waits for the shell.
func watchGroup(leader *os.Process) (await func()) {
	watcher := exec.Command("/bin/sh", "-c", "read -r line; kill -s KILL 0")
	watcher.Env = []string{}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: leader.Pid}
	pipe, err := watcher.StdinPipe()
	if err == nil {
		err = watcher.Start()
	}
	if err != nil {
		// The server has exited already, or the system has no shell.
		return func() {}
	}
	return func() {
		_ = pipe.Close()
		_ = watcher.Wait() // It always ends by being killed.
	}
}
