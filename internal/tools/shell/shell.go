// Package shell owns how one command runs: within bubblewrap or not, with an environment of
// its own, and with nothing left running afterwards. It knows nothing of the journal.
package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/datadir"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// MaxScript is the length in bytes of the longest command. The system bounds one argument.
const MaxScript = 100 << 10

// grace is how long the output may stay open after a command was told to end.
const grace = 2 * time.Second

// killedStatus is what a shell reports of a child that got SIGKILL.
const killedStatus = 128 + 9

// supervisor runs the script in $1 under the limits that $2 sets, and writes its exit status to descriptor 4. It kills its
// process group when the script ends, or when descriptor 3 is closed, as it is if the host
// dies. Under bubblewrap it is process 1, so its end is also that of any process that has
// left the group.
const supervisor = `exec 5>&2 2>/dev/null
(read -r _ <&3; kill -9 0) >/dev/null 4>&- 5>&- &
echo started >&4
(eval "$2"; exec "$(command -v bash || echo /bin/sh)" -c -- "$1" sh 2>&5 3<&- 4>&- 5>&-)
echo $? >&4
kill -9 0`

// Command is a script with all that it may see.
type Command struct {
	Spec   *manifest.Shell
	Script string
	// Dir is the workspace, and Guards the paths in it that are off limits.
	Dir    string
	Guards []workspace.Guard
	// Home is kept from one command to the next. If it is empty, a temporary one is used.
	Home string
	// DataDir is hidden, wherever it lies.
	DataDir string
	// Env holds the manifest's variables as NAME=value, with their secrets.
	Env            []string
	Stdout, Stderr io.Writer
}

// Exit is how a command ended.
type Exit struct {
	// Status is the shell's, unless Killed.
	Status int
	Killed bool
	// Exceeded says which of its limits it passed, if that ended it.
	Exceeded string
}

// Run returns when the command and all that it started have ended. If ctx ends first, they are
// killed. An error means that the command did not start; the sandbox's reason is on Stderr.
func (c Command) Run(ctx context.Context) (Exit, error) {
	scratch, err := os.MkdirTemp("", "unstitch-shell-")
	if err != nil {
		return Exit{}, err
	}
	defer func() { _ = datadir.Remove(scratch) }()
	if c.Home == "" {
		c.Home = scratch + "/home"
	}
	if err := os.MkdirAll(c.Home, 0o700); err != nil {
		return Exit{}, err
	}
	argv, home := []string{"/bin/sh", "-c", supervisor, "sh", c.Script, c.backstops()}, c.Home
	if c.Spec.Sandbox == manifest.Bubblewrap {
		empty := scratch + "/empty"
		if err := os.WriteFile(empty, nil, 0o400); err != nil {
			return Exit{}, err
		}
		argv, home = append(c.bubblewrap(empty), argv...), sandboxHome
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, c.Stdout, c.Stderr
	cmd.Env = append([]string{"HOME=" + home, "PATH=" + c.searchPath(), "LANG=C.UTF-8", "TERM=dumb"}, c.Env...)
	exit, err := supervise(cmd, newMeter(c))
	if exit.Status == fileTooLargeStatus {
		exit.Exceeded = overDisk(c.Spec.Limits.OrDefault().Disk)
	}
	// As process 1 the supervisor survives the kill, and reports it.
	exit.Killed = exit.Killed || exit.Status == killedStatus && ctx.Err() != nil
	return exit, err
}

func supervise(cmd *exec.Cmd, m *meter) (Exit, error) {
	if err := ownSession(cmd); err != nil {
		return Exit{}, err
	}
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return Exit{}, err
	}
	defer closeAll(watched, lifeline)
	reports, reporter, err := os.Pipe()
	if err != nil {
		return Exit{}, err
	}
	defer closeAll(reports, reporter)
	cmd.ExtraFiles, cmd.Cancel, cmd.WaitDelay = []*os.File{watched, reporter}, lifeline.Close, grace

	// Bubblewrap dies with the thread that started it, which must therefore outlive it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	exceeded, failed := runWatched(cmd, m)
	closeAll(lifeline, reporter)
	report, err := io.ReadAll(io.LimitReader(reports, 64))
	status, started := strings.CutPrefix(string(report), "started\n")
	if !started {
		return Exit{}, fmt.Errorf("%s: %w", cmd.Args[0], errors.Join(failed, err))
	}
	code, err := strconv.Atoi(strings.TrimSpace(status))
	return Exit{Status: code, Killed: err != nil || exceeded != "", Exceeded: exceeded}, nil
}

// runWatched runs a command, and kills it if it passes a limit.
func runWatched(cmd *exec.Cmd, m *meter) (exceeded string, err error) {
	if err := cmd.Start(); err != nil {
		return "", err
	}
	m.follow(cmd.Process.Pid)
	running, ended := context.WithCancel(context.Background())
	verdict := make(chan string)
	go func() {
		limit := watch(running, m)
		if limit != "" && running.Err() == nil {
			// The supervisor could be slow to get its turn among all those processes.
			killGroup(cmd.Process.Pid)
		}
		verdict <- limit
	}()
	err = cmd.Wait()
	ended()
	return <-verdict, err
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // They are pipes, and some are closed already.
	}
}
