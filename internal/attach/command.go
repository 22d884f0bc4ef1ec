package attach

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// shell is a language in which a program takes its hooks' commands.
//
// A hook's status is always 0. A 2, which Go gives for a crash, would block the call, and Copilot
// denies it for a 1. The hooks run in every directory, so a missing executable is passed over in silence.
type shell struct {
	// format makes a hook's command from the executable's quoted path, and the program's name.
	format string
	// escapes doubles or escapes what would end a string in single quotes.
	escapes []string
}

var (
	posix = shell{
		format:  "test ! -x '%[1]s' || '%[1]s' hook %[2]s --user || exit 0",
		escapes: []string{"'", `'\''`},
	}
	// PowerShell 5.1 has no ||, and also takes curved quotes for quotes.
	powerShell = shell{
		format:  "if (Test-Path -LiteralPath '%[1]s') { & '%[1]s' hook %[2]s --user }; exit 0",
		escapes: []string{"'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛"},
	}
)

func (s shell) command(executable, program string) string {
	return fmt.Sprintf(s.format, strings.NewReplacer(s.escapes...).Replace(executable), program)
}

// executable returns the path in a command that [shell.command] has made, or "" for any other.
func (s shell) executable(command, program string) string {
	// The path is there twice, so its length follows from that of the whole.
	start := strings.Index(s.format, "%")
	length := (len(command) - len(s.command("", program))) / 2
	if length <= 0 {
		return ""
	}
	var back []string
	for i := 0; i < len(s.escapes); i += 2 {
		back = append(back, s.escapes[i+1], s.escapes[i])
	}
	path := strings.NewReplacer(back...).Replace(command[start : start+length])
	if s.command(path, program) != command {
		return ""
	}
	return path
}

// command returns what the user's settings run for each event.
func (p Program) command(executable string) string {
	if runtime.GOOS == "windows" {
		return p.onWindows.command(filepath.ToSlash(executable), p.Name)
	}
	return posix.command(executable, p.Name)
}

// usesPowerShell reports whether a tool of the program's runs its commands there.
func (p Program) usesPowerShell(tool string) bool {
	return strings.EqualFold(tool, "PowerShell") || runtime.GOOS == "windows" && p.onWindows.format == powerShell.format
}

// executableIn returns the path that a hook of the user's runs, or "" for any other command.
func (p Program) executableIn(command string) string {
	if path := posix.executable(command, p.Name); path != "" {
		return path
	}
	return powerShell.executable(command, p.Name)
}

var ownHook = regexp.MustCompile(` hook (\w+)( --data .*)? \|\| exit 1$`)

// isOwnHook recognises the command of a hook that was put in a project's own settings.
func (p Program) isOwnHook(command string) bool {
	match := ownHook.FindStringSubmatch(command)
	return match != nil && match[1] == p.Name
}

func (p Program) isHook(command string) bool {
	return p.executableIn(command) != "" || p.isOwnHook(command)
}

// Executable returns the path by which hooks should name this program, since an agent may have
// another PATH. A package manager keeps each version in a directory of its own, behind a link
// that lasts. So it prefers a path that goes through a link.
func Executable() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	// The small program starts faster than the host's, which may be the one that is running.
	name := "unstitch"
	if runtime.GOOS == "windows" {
		name += ".exe"
	}
	if small := filepath.Join(filepath.Dir(self), name); exists(small) {
		self = small
	}
	for _, candidate := range []string{name, os.Args[0], filepath.Join(filepath.Dir(os.Args[0]), name)} {
		path, err := exec.LookPath(candidate)
		if err == nil {
			path, err = filepath.Abs(path)
		}
		if err == nil && sameFile(path, self) && path != workspace.RealPath(path) {
			return path, nil
		}
	}
	return self, nil
}
