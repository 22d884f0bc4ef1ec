//go:build unix

package cli

import "syscall"

// ownSession keeps the terminal's signals from a detached host.
func ownSession() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
