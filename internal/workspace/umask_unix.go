//go:build unix

package workspace

import (
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// umaskAtStart is read while packages initialize, because the system call that reads
// the umask also sets it, for every thread.
var umaskAtStart = func() fs.FileMode {
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return fs.FileMode(mask)
}()

// readUmask returns the present umask on Linux, and elsewhere the one at start.
func readUmask() fs.FileMode {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "\nUmask:\t")
	digits, _, _ := strings.Cut(rest, "\n")
	mask, err := strconv.ParseUint(digits, 8, 32)
	if err != nil {
		return umaskAtStart
	}
	return fs.FileMode(mask)
}
