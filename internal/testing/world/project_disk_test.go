package world

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

// state is what a project holds: each file's content by its path, each directory as "name/", and
// git's state under gitPath. A path that is not there is absent, which is "".
type state map[string]string

const (
	gitPath = "(git)"
	absent  = ""
	// emptied stands for the content of a file that has none.
	emptied = "(empty)"
)

func isFile(path string) bool { return path != gitPath && !strings.HasSuffix(path, "/") }

// differing returns the paths at which two states differ, sorted.
func differing(a, b state) []string {
	all := maps.Clone(a)
	maps.Copy(all, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(path string) bool { return a[path] == b[path] })
}

func (s state) holds(content string) bool {
	return slices.Contains(slices.Collect(maps.Values(s)), content)
}

// disk is a real directory with a git repository.
type disk struct {
	t    check.T
	root string
}

func (d disk) path(name string) string { return filepath.Join(d.root, name) }

func (d disk) write(name, content string) {
	check.OK(d.t, os.MkdirAll(filepath.Dir(d.path(name)), 0o750))
	check.OK(d.t, os.WriteFile(d.path(name), []byte(strings.TrimPrefix(content, emptied)), 0o644))
}

func (d disk) remove(name string) { check.OK(d.t, os.RemoveAll(d.path(name))) }

// move fails as mv does, by changing nothing.
func (d disk) move(from, to string) {
	if _, err := os.Stat(d.path(from)); err != nil {
		return
	}
	check.OK(d.t, os.MkdirAll(filepath.Dir(d.path(to)), 0o750))
	_ = os.Rename(d.path(from), d.path(to))
}

// git returns a command's output. A random command may well fail, which is a history too.
func (d disk) git(args ...string) string {
	settings := []string{"-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"}
	command := exec.Command("git", append(settings, args...)...)
	command.Dir = d.root
	out, _ := command.Output()
	return string(out)
}

// files reads all but git's state.
func (d disk) files() state {
	found := state{}
	err := fs.WalkDir(os.DirFS(d.root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case name == ".git":
			return fs.SkipDir
		case entry.IsDir():
			found[name+"/"] = "directory"
			return nil
		}
		content, err := os.ReadFile(d.path(name))
		found[name] = string(content)
		if len(content) == 0 {
			found[name] = emptied
		}
		return err
	})
	check.OK(d.t, err)
	return found
}

// gitState reads HEAD, the branches, the stashes and the index.
func (d disk) gitState() string {
	text := string(check.Must(os.ReadFile(d.path(".git/HEAD")))(d.t))
	text += d.git("show-ref", "--heads")
	stashes, _ := os.ReadFile(d.path(".git/logs/refs/stash")) // It is there only while there are any.
	for line := range strings.Lines(string(stashes)) {
		text += "stash " + strings.Fields(line)[1] + "\n"
	}
	return text + d.git("ls-files", "--stage")
}

func (d disk) read() state {
	found := d.files()
	found[gitPath] = d.gitState()
	return found
}
