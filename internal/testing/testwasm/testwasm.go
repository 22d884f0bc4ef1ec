// Package testwasm builds real guests for tests. It imports nothing of ours.
package testwasm

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// T is the part of [testing.TB] that a property test has too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// startDir is the directory of the package under test, before any t.Chdir.
var startDir, _ = os.Getwd()

// builds holds a func() (string, error) for each guest, so that a test binary
// builds it once.
var builds sync.Map

// Build compiles the Go plugin in dir, and returns the path of a module named
// after dir. Tests share the file, so copy it before changing it.
func Build(t T, dir string) string {
	t.Helper()
	return once(t, dir, func(dir string) (string, error) { return buildGo(dir, "-buildmode=c-shared") })
}

// BuildCommand is like [Build] for a WASI command.
func BuildCommand(t testing.TB, dir string) string {
	t.Helper()
	return once(t, dir, func(dir string) (string, error) { return buildGo(dir, "-buildmode=exe") })
}

// Conformance returns the path of conformance.wasm, whose tools use every host
// call and fail in every way. Its source, beside this package, lists them.
func Conformance(t T) string {
	t.Helper()
	return Build(t, filepath.Join(moduleRoot(t), "internal", "testing", "testwasm", "conformance"))
}

// CacheDir returns a directory for compiled modules that outlasts the test, which
// saves seconds for each Go guest that a test binary loads.
func CacheDir() string { return filepath.Join(cacheRoot(), "compiled") }

// Unavailable skips a test that needs more than Go. With UNSTITCH_TEST_ALL=1 it
// fails the test instead.
func Unavailable(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if testAll() {
		t.Fatalf("UNSTITCH_TEST_ALL=1, but %s", reason)
	}
	t.Skipf("skipped because %s", reason)
}

func testAll() bool { return os.Getenv("UNSTITCH_TEST_ALL") == "1" }

func cacheRoot() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		dir = os.TempDir()
	}
	return filepath.Join(dir, "unstitch-test")
}

func moduleRoot(t T) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "testing", "testwasm")); err == nil {
			return dir
		}
	}
	t.Fatalf("%s is not inside the repository", startDir)
	return ""
}

func once(t T, dir string, build func(dir string) (string, error)) string {
	t.Helper()
	dir, err := filepath.Abs(dir)
	if err != nil {
		t.Fatalf("%v", err)
	}
	result, _ := builds.LoadOrStore(dir, sync.OnceValues(func() (string, error) {
		// go test keys its cached results by the files that a test looks at itself.
		_, _ = os.ReadDir(dir)
		return build(dir)
	}))
	path, err := result.(func() (string, error))()
	if err != nil {
		t.Fatalf("building %s: %v", dir, err)
	}
	return path
}

func buildGo(dir, mode string) (string, error) {
	scratch, err := os.MkdirTemp("", "testwasm")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	out := filepath.Join(scratch, "guest.wasm")
	env := []string{"GOOS=wasip1", "GOARCH=wasm", "GOFLAGS=", "GOWORK=off"}
	if _, err := run(dir, env, "go", "build", mode, "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", out); err != nil {
		return "", err
	}
	return keep(out, filepath.Base(dir))
}

// keep copies a module to a path made from its content, where test binaries that
// run side by side cannot disturb each other.
func keep(built, name string) (string, error) {
	wasm, err := os.ReadFile(built)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cacheRoot(), fmt.Sprintf("%.8x", sha256.Sum256(wasm)))
	path := filepath.Join(dir, name+".wasm")
	if kept, _ := os.ReadFile(path); bytes.Equal(kept, wasm) {
		return path, nil
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	draft := fmt.Sprintf("%s.%d", path, os.Getpid())
	if err := os.WriteFile(draft, wasm, 0o644); err != nil {
		return "", err
	}
	return path, os.Rename(draft, path)
}

// run returns a program's standard output, without its last line end.
func run(dir string, env []string, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", program, args[0], err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
