package shell

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/printable"
)

const unconfined = "Or set `sandbox: none` under shell: commands then have all the host's rights, and each needs approval."

// Check runs an empty command, and names the cure if this machine cannot.
func Check(ctx context.Context, spec *manifest.Shell, dataDir string) error {
	const patience = 30 * time.Second
	for _, path := range spec.Read {
		switch resolved := realPath(path); {
		case resolved == "":
			return fault.New(fault.InvalidManifest, "shell.read names %s, which does not exist", path).WithHint("Paths are relative to the manifest.")
		case resolved == "/" || within(resolved, "/proc") || within(resolved, realPath(dataDir)):
			return fault.New(fault.InvalidManifest, "shell.read names %s, which would show the host's own data", path).WithHint("Name the directories that commands need.")
		}
	}
	dir, err := os.MkdirTemp("", "unstitch-check-")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(dir) }()
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var output printable.Ends
	_, err = Command{Spec: spec, Script: ":", Dir: realPath(dir), Stderr: &output}.Run(limited)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return Explain(spec, err, output.Excerpt())
}

// Explain says why a command did not start, given the error of Run and what was on Stderr.
func Explain(spec *manifest.Shell, err error, stderr string) error {
	refuse := func(format string, args ...any) *fault.Error {
		return fault.New(fault.InvalidManifest, format, args...)
	}
	switch {
	case spec.Sandbox == manifest.NoSandbox:
		return refuse("the shell cannot start: %v", err)
	case runtime.GOOS != "linux":
		return refuse("the shell needs bubblewrap, which runs only on Linux").WithHint("Run the host there. %s", unconfined)
	case errors.Is(err, exec.ErrNotFound):
		return refuse("the shell needs bubblewrap, and bwrap is not on the host's PATH").
			WithHint("Install it, as with `apt install bubblewrap` or `dnf install bubblewrap`. %s", unconfined)
	}
	return refuse("bubblewrap cannot start the shell: %s", printable.Line(stderr+" ("+err.Error()+")", 500)).
		WithHint("It needs user namespaces. On Ubuntu 24.04 and later, give bwrap an AppArmor profile with `userns`, or run "+
			"`sysctl kernel.apparmor_restrict_unprivileged_userns=0`. In a container, its seccomp profile must allow them. %s", unconfined)
}
