package gitstate

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

var (
	// ErrNoGit is in the chain of an error that says git is not on the PATH.
	ErrNoGit = errors.New("git is not on the PATH")
	// ErrLocked is in the chain of an error that says one of git's lock files is in the way.
	ErrLocked = errors.New("the repository is locked")
)

// maxOutput bounds what one git command may print. The index of a State that fits in
// MaxEncoded prints less.
const maxOutput = 256 << 20

// safeSettings turn off the programs that our commands could start. Filters, diff drivers
// and editors need no setting: no command here reads a work tree's file or a blob.
var safeSettings = []string{
	"core.hooksPath=" + os.DevNull,
	"core.fsmonitor=",
	"log.showSignature=false",
	"log.mailmap=false",
	"i18n.logOutputEncoding=UTF-8",
	// Otherwise the index's flags would depend on which files exist.
	"sparse.expectFilesOutsideOfPatterns=true",
}

var safeEnvironment = []string{
	"GIT_NO_LAZY_FETCH=1",
	"GIT_ALLOW_PROTOCOL=", // Stops a lazy fetch where git predates the variable above.
	"GIT_NO_REPLACE_OBJECTS=1",
	"GIT_OPTIONAL_LOCKS=0",
	"GIT_TERMINAL_PROMPT=0",
	"LC_ALL=C",
}

// command is one run of git.
type command struct {
	args  []string
	stdin string
	env   []string
}

// git runs a command that only reads, and returns what it printed.
func (r Repo) git(ctx context.Context, args ...string) (string, error) {
	return r.run(ctx, command{args: args})
}

// write runs a command that changes refs. Newer versions of git take hooks from the
// configuration as well as from a directory, and each must be turned off by its name.
func (r Repo) write(ctx context.Context, c command) error {
	keys, err := r.git(ctx, "config", "-z", "--name-only", "--list")
	if err != nil {
		return err
	}
	count := 0
	for _, key := range split(keys, "\x00") {
		hook, isEvent := strings.CutSuffix(key, ".event")
		if !isEvent || !strings.HasPrefix(hook, "hook.") {
			continue
		}
		c.env = append(c.env,
			fmt.Sprintf("GIT_CONFIG_KEY_%d=%s.enabled", count, hook),
			fmt.Sprintf("GIT_CONFIG_VALUE_%d=false", count))
		count++
	}
	c.env = append(c.env, fmt.Sprintf("GIT_CONFIG_COUNT=%d", count))
	_, err = r.run(ctx, c)
	return err
}

func (r Repo) run(ctx context.Context, c command) (string, error) {
	program, err := exec.LookPath("git")
	if err != nil {
		return "", fault.New(fault.NotFound, "git is not on the PATH").
			WithHint("Install git, so that branches, stashes and the index can be saved and restored.").
			Because(ErrNoGit)
	}
	args := []string{"--no-pager", "--git-dir=" + r.GitDir, "--work-tree=" + r.WorkTree}
	for _, setting := range safeSettings {
		args = append(args, "-c", setting)
	}
	var stdout, stderr boundedBuffer
	cmd := exec.CommandContext(ctx, program, append(args, c.args...)...)
	cmd.Dir = r.WorkTree
	cmd.Env = append(environment(), c.env...)
	cmd.Stdin = strings.NewReader(c.stdin)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	// Git must live to remove its lock files.
	letFinish(cmd)
	cmd.WaitDelay = 2 * time.Second

	err = cmd.Run()
	switch {
	case err == nil:
		return stdout.data.String(), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case stdout.full:
		return "", tooLarge()
	}
	return "", r.failure(c.args[0], strings.TrimSpace(stderr.data.String()), err)
}

var lockInMessage = regexp.MustCompile(`Unable to create '(.*\.lock)': File exists`)

// failure turns what a failed command printed into a cause and a hint.
func (r Repo) failure(name, message string, err error) error {
	match := lockInMessage.FindStringSubmatch(message)
	if match != nil {
		return locked(match[1])
	}
	if strings.Contains(message, "cannot lock references") || strings.Contains(message, "data is locked") {
		return locked(r.CommonDir + "/reftable/tables.list.lock")
	}
	if message == "" {
		message = err.Error()
	}
	return fault.New(fault.InvalidState, "git %s failed in %q: %.500q", name, r.WorkTree, message).
		WithHint("Check the repository with `git status` and `git fsck`, then try again.").
		Because(err)
}

// locked is for a lock that appears while changes are being made, which then wait for it.
func locked(path string) error { return lockedAs(fault.Unavailable, path) }

func lockedAs(code fault.Code, path string) error {
	return fault.New(code, "git's lock file %q is in the way", path).
		WithHint("Wait for the git command that is running. If none is, delete that file and try again.").
		Because(ErrLocked)
}

// answeredNo reports whether git exited with 1, which is how a query says "there is none".
func answeredNo(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// environment is ours without git's variables, except those that locate the user's settings.
func environment() []string {
	var env []string
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		locatesSettings := name == "GIT_CONFIG_GLOBAL" || name == "GIT_CONFIG_SYSTEM" || name == "GIT_CONFIG_NOSYSTEM"
		if locatesSettings || !strings.HasPrefix(name, "GIT_") {
			env = append(env, variable)
		}
	}
	return append(env, safeEnvironment...)
}

// boundedBuffer refuses to grow past maxOutput.
type boundedBuffer struct {
	data bytes.Buffer
	full bool
}

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.data.Len()+len(p) > maxOutput {
		b.full = true
		return 0, tooLarge()
	}
	return b.data.Write(p)
}

// split cuts output into the records that each end with terminator.
func split(output, terminator string) []string {
	if output == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(output, terminator), terminator)
}
