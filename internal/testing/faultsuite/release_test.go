//go:build linux

package faultsuite

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

const repository = "../../.."

// releasedProgram returns the path of the program built from the commit that
// .ci/release names. It builds each commit once, and keeps it in the user's cache.
func releasedProgram(t *testing.T) string {
	skipIfShort(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	run := func(dir string, args ...string) {
		t.Helper()
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Dir = dir
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, output)
		}
	}

	line, err := os.ReadFile(filepath.Join(repository, ".ci", "release"))
	check(err)
	commit := strings.TrimSpace(string(line))
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = t.TempDir()
	}
	cache = filepath.Join(cache, "unstitch-test", "release-"+commit)
	program := filepath.Join(cache, "unstitch")
	_, err = os.Stat(program)
	if err == nil {
		return program
	}

	err = exec.Command("git", "-C", repository, "cat-file", "-e", commit+"^{commit}").Run()
	if err != nil {
		testwasm.Unavailable(t, "the released program is built from commit %s, which needs git and a clone that has it: %v", commit, err)
	}
	check(os.MkdirAll(cache, 0o755))
	// Building beside the cache lets one rename put the whole program in it.
	source, err := os.MkdirTemp(cache, "source-")
	check(err)
	defer func() { _ = os.RemoveAll(source) }()
	run(repository, "git", "archive", "--output", filepath.Join(source, "source.tar"), commit)
	run(source, "tar", "-xf", "source.tar")
	run(source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "unstitch", "./cmd/unstitch")
	check(os.Rename(filepath.Join(source, "unstitch"), program))
	return program
}
