// Package releases gives tests the source of each release, from git.
package releases

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

// repository is the root, as the tests beside this package see it.
const repository = "../../.."

// Each runs a parallel subtest for each commit in .ci/releases.
func Each(t *testing.T, test func(t *testing.T, commit string)) {
	list, err := os.ReadFile(filepath.Join(repository, ".ci", "releases"))
	if err != nil {
		t.Fatal(err)
	}
	for commit := range strings.FieldsSeq(string(list)) {
		t.Run(commit[:7], func(t *testing.T) {
			t.Parallel()
			test(t, commit)
		})
	}
}

// Source returns a temporary directory that holds the files of a commit.
func Source(t *testing.T, commit string) string {
	if err := exec.Command("git", "-C", repository, "cat-file", "-e", commit+"^{commit}").Run(); err != nil {
		testwasm.Unavailable(t, "the release %s needs git, and a clone that has it: %v", commit, err)
	}
	archive := filepath.Join(t.TempDir(), "source.tar")
	source := t.TempDir()
	run(t, repository, "git", "archive", "--output", archive, commit)
	run(t, source, "tar", "-xf", archive)
	return source
}

// Program returns the path of the program of a commit that can host agents. It builds each
// commit once, and keeps the program in the user's cache.
func Program(t *testing.T, commit string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = t.TempDir()
	}
	cache = filepath.Join(cache, "unstitch-test", "release-"+commit)
	program := filepath.Join(cache, "unstitch")
	if _, err := os.Stat(program); err == nil {
		return program
	}

	source := Source(t, commit)
	command := "./cmd/unstitch-host"
	if _, err := os.Stat(filepath.Join(source, command)); err != nil {
		command = "./cmd/unstitch"
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		t.Fatal(err)
	}
	// Building beside the cache lets one rename put the whole program in it.
	staging, err := os.MkdirTemp(cache, "staging-")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(staging) }()
	built := filepath.Join(staging, "unstitch")
	run(t, source, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", built, command)
	if err := os.Rename(built, program); err != nil {
		t.Fatal(err)
	}
	return program
}

func run(t *testing.T, dir string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", strings.Join(args, " "), err, output)
	}
}
