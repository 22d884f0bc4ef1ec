//go:build !unix

package shell

import (
	"errors"
	"os/exec"
)

func ownSession(*exec.Cmd) error {
	return errors.New("commands run only on Linux and other Unix systems")
}

func killGroup(int) {}
