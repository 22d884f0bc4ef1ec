package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// The names of the two programs.
const (
	smallProgram = "unstitch"
	hostProgram  = "unstitch-host"
)

// callerVariable tells unstitch-host the version of the unstitch that it replaces.
const callerVariable = "UNSTITCH_CALLER_VERSION"

const howToInstall = "Install both programs from one checkout: go install ./cmd/..."

// errHandOver ends a command in the small program, so that unstitch-host runs it from the start.
// Nothing may have been printed, read from standard input or changed by then.
var errHandOver = errors.New("this needs " + hostProgram)

// needsHost is the annotation of a command that the small program always hands over.
const needsHost = "needs-host"

func hostOnly(cmd *cobra.Command) *cobra.Command {
	cmd.Annotations = map[string]string{needsHost: "yes"}
	return cmd
}

// handOver replaces this program with unstitch-host. It returns only a failure, or on Windows
// that program's status.
func handOver(ctx context.Context, args []string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	path, found := beside(hostProgram)
	if !found {
		var err error
		path, err = exec.LookPath(hostProgram)
		if err != nil {
			return fault.New(fault.NotFound, "this command needs %s, which is neither beside %s nor on the PATH", hostProgram, smallProgram).
				WithHint(howToInstall)
		}
	}
	if err := os.Setenv(callerVariable, buildVersion().build().String()); err != nil {
		return err
	}
	return become(path, args)
}

// checkCaller refuses to stand in for an unstitch of another version.
func (a *app) checkCaller() error {
	text := os.Getenv(callerVariable)
	if text == "" {
		return nil
	}
	// The programs that this one runs have callers of their own.
	if err := os.Unsetenv(callerVariable); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	if a.host == nil {
		return fault.New(fault.InvalidState, "%s is the small program, and not %s", self, hostProgram).WithHint(howToInstall)
	}
	caller := parseBuild(text)
	own := buildVersion().build()
	if !own.matches(caller) {
		return fault.New(fault.InvalidState, "%s is version %.100s, and %s is version %s", smallProgram, caller, self, own).WithHint(howToInstall)
	}
	return nil
}

// beside returns the path of a program in the directory of this one, once links are followed.
func beside(name string) (path string, found bool) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err == nil {
		path, err = exec.LookPath(filepath.Join(filepath.Dir(self), name))
	}
	return path, err == nil
}
