package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/unstitch-dev/unstitch/internal/cli"
	"github.com/unstitch-dev/unstitch/internal/cli/full"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
)

// patience bounds a wait for something that should happen at once.
const patience = 2 * time.Minute

// The test binary stands in for unstitch-host, so that Temporal's server is linked only once.
// The small program is built beside it.
func TestMain(m *testing.M) {
	host := func() { os.Exit(cli.Main(os.Args[1:], full.Host{})) }
	testscript.Main(withSmallProgram{m}, map[string]func(){"unstitch-host": host})
}

type withSmallProgram struct{ *testing.M }

func (m withSmallProgram) Run() int {
	// These tests mostly wait for other programs, so more of them run at once than there are cores.
	if err := flag.Set("test.parallel", strconv.Itoa(max(runtime.GOMAXPROCS(0), 4))); err != nil {
		panic(err)
	}
	host, err := exec.LookPath("unstitch-host")
	if err == nil {
		err = installSmallProgram(filepath.Dir(host))
	}
	if err != nil {
		log.Print(err)
		return 1
	}
	return m.M.Run()
}

func installSmallProgram(dir string) error {
	if os.Getenv(sandboxed) != "" {
		return os.Symlink(programInSandbox, filepath.Join(dir, "unstitch"))
	}
	// A test binary has no version, so its partner gets none.
	out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir, ".").CombinedOutput()
	if err != nil {
		return fmt.Errorf("cannot build unstitch: %w\n%s", err, out)
	}
	return nil
}

// TestScripts runs the real program, as a user would. Besides testscript's own
// commands, the scripts have those listed in commands_test.go.
func TestScripts(t *testing.T) {
	if testing.Short() {
		t.Skip("the scripts start the program hundreds of times")
	}
	repo, err := filepath.Abs(filepath.Join("..", ".."))
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: commands,
		Setup: func(env *testscript.Env) error {
			env.Values[testKey{}] = env.T()
			env.Setenv("REPO", repo)
			for _, port := range []string{"API", "TEMPORAL", "UI"} {
				env.Setenv("UNSTITCH_"+port+"_PORT", "0")
			}
			// These find the caches of compiled plugins and of Go.
			for _, name := range []string{"HOME", "XDG_CACHE_HOME", "LocalAppData", "GOCACHE", "GOMODCACHE", "GOTOOLCHAIN"} {
				if value, set := os.LookupEnv(name); set {
					env.Setenv(name, value)
				}
			}
			// No script may give hooks to whoever runs the tests.
			for name, dir := range map[string]string{
				"CLAUDE_CONFIG_DIR": "home/.claude", "CODEX_HOME": "home/.codex", "GEMINI_CLI_HOME": "home", "XDG_STATE_HOME": "state",
			} {
				env.Setenv(name, filepath.Join(env.WorkDir, dir))
			}
			env.Defer(func() {
				if err := killHosts(env.WorkDir); err != nil {
					env.T().Log(err)
				}
			})
			return nil
		},
	})
}

type testKey struct{}

func testOf(ts *testscript.TestScript) testing.TB { return ts.Value(testKey{}).(testing.TB) }

// killHosts ends the hosts that a script left running under its own directory.
func killHosts(root string) error {
	return filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if dir, found := strings.CutSuffix(path, "host.json"); found && err == nil {
			return signalHost(dir, os.Kill)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// signalHost signals the host of a data directory, and waits until it has gone.
func signalHost(dir string, signal os.Signal) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	info, err := hostfile.Find(ctx, dir)
	if info == nil {
		return err
	}
	process, err := os.FindProcess(info.PID)
	if err == nil {
		err = process.Signal(signal)
	}
	return errors.Join(err, hostfile.AwaitGone(ctx, dir, info.PID))
}
