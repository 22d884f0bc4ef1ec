//go:build unix

package cli

import (
	"fmt"
	"os"
	"syscall"
)

// become replaces this process with a program, which so gets its id, its signals and its terminal.
func become(path string, args []string) error {
	err := syscall.Exec(path, append([]string{path}, args...), os.Environ())
	return fmt.Errorf("cannot run %s: %w", path, err)
}
