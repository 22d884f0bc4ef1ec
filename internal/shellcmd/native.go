package shellcmd

import (
	"os"
	"runtime"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/lazy"
)

var drivePath = lazy.Regexp(`^(?:/cygdrive)?/([a-zA-Z])(?:/|$)`)

// native returns a path of the shell's as the system knows it. On Windows, Git Bash has a root of its own.
func native(path string) string {
	if runtime.GOOS != "windows" || !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") {
		return path
	}
	top, _, _ := strings.Cut(path[1:], "/")
	switch drive := drivePath().FindStringSubmatch(path); {
	case drive != nil:
		return strings.ToUpper(drive[1]) + ":/" + path[len(drive[0]):]
	case top == "tmp" || top == "dev":
		// Nothing in either is worth saving.
		return os.TempDir() + path[len("/tmp"):]
	}
	return unknown + path
}
