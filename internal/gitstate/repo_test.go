package gitstate

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

func TestFind(t *testing.T) {
	w := newWorld(t, "save a 1;"+withRemote+`; git submodule -q add "$PWD/../origin" sub
		git worktree add -q ../linked; git -C sub worktree add -q ../../sublinked; git -C ../origin worktree add -q ../ofbare
		git init -q nested; mkdir -p nested/x/y empty/.git broken; echo 'gitdir: nowhere' >broken/.git`)
	path := func(name string) string { return filepath.Join(w.WorkTree, name) }
	for dir, want := range map[string][3]string{
		".":            {".git", ".git", "."},
		"../linked":    {".git/worktrees/linked", ".git", "."},
		"sub":          {".git/modules/sub", ".git/modules/sub", "sub"},
		"../sublinked": {".git/modules/sub/worktrees/sublinked", ".git/modules/sub", "sub"},
		"../ofbare":    {"../origin/worktrees/ofbare", "../origin", "../ofbare"},
		"nested":       {"nested/.git", "nested/.git", "nested"},
	} {
		repo := w.at(dir).Repo
		equal(t, Repo{WorkTree: path(dir), GitDir: path(want[0]), CommonDir: path(want[1])}, repo)
		equal(t, path(want[2]), repo.MainWorkTree())
	}
	for dir, want := range map[string]string{"nested/x/y": "nested", "empty": ".", "broken": "."} {
		_, found := Find(path(dir))
		equal(t, false, found)
		repo, _ := Enclosing(path(dir))
		equal(t, path(want), repo.WorkTree)
	}
}

// settledStamp waits until the last write is too old to hide another.
func (w world) settledStamp() string {
	w.t.Helper()
	for range 500 {
		stamp := w.Stamp()
		if stamp == w.Stamp() {
			return stamp
		}
		time.Sleep(20 * time.Millisecond)
	}
	w.t.Fatal("the stamp never settles")
	return ""
}

func TestStampFollowsTheState(t *testing.T) {
	for _, options := range [][]string{nil, {"--ref-format=reftable"}} {
		t.Run(fmt.Sprint(options), func(t *testing.T) {
			w := newWorld(t, twoBranches+";"+threeStashes, options...)
			stamp := w.settledStamp()
			w.read()
			w.sh("echo >untracked; git log")
			equal(t, stamp, w.Stamp())
			for _, script := range []string{
				"git branch x/y", "git branch -f x/y other", "git tag v", "git pack-refs --all", "git tag -d v",
				"git stash drop stash@{1}", "git add untracked", "git symbolic-ref HEAD refs/heads/other",
				"git worktree add ../linked main", "git -C ../linked checkout x/y", "git rev-parse main >.git/MERGE_HEAD",
			} {
				w.sh(script)
				next := w.settledStamp()
				if next == stamp {
					t.Errorf("%s left the stamp as it was", script)
				}
				stamp = next
			}
		})
	}
}

func TestReadWithoutGit(t *testing.T) {
	w := newWorld(t, "")
	t.Setenv("PATH", t.TempDir())
	_, err := w.Read(t.Context())
	equal(t, true, errors.Is(err, ErrNoGit))
}

func TestLimitAndDamage(t *testing.T) {
	w := newWorld(t, twoBranches+";"+threeStashes+"; ! git merge other")
	state := w.read()
	data := state.Encode()
	for size := range data {
		_, err := Decode(data[:size])
		equal(t, true, err != nil)
	}
	state.Unfinished["rebase-merge/../config"] = "x"
	_, err := Decode(state.Encode())
	equal(t, true, fault.Is(err, fault.Corrupt))
	_, err = Decode([]byte(formatName + "2\n"))
	equal(t, true, fault.Is(err, fault.NewerFormat))
	_, err = Decode(make([]byte, MaxEncoded+1))
	equal(t, true, fault.Is(err, fault.TooLarge))

	must(t, os.Truncate(filepath.Join(w.GitDir, "MERGE_MSG"), MaxEncoded-100))
	_, err = w.Read(t.Context())
	equal(t, true, fault.Is(err, fault.TooLarge))
}

func TestTracked(t *testing.T) {
	w := newWorld(t, "mkdir -p src/deep src2; touch src/deep/x src.go src2/y; git add src src.go")
	fromGit, err := w.Tracked(t.Context())
	must(t, err)
	for _, tracked := range []Tracked{fromGit, w.read().Tracked()} {
		for path, want := range map[string][2]bool{
			"src.go": {true, false}, "src/deep/x": {true, false}, "src": {false, true},
			"src/de": {false, false}, "src2": {false, false}, ".": {false, true},
		} {
			equal(t, want, [2]bool{tracked.Has(path), tracked.HasUnder(path)})
		}
	}
}

func TestExcludeFiles(t *testing.T) {
	w := newWorld(t, "save a 1; git worktree add -q ../linked").at("../linked")
	home := t.TempDir()
	t.Setenv("HOME", home)
	exclude := filepath.Join(w.CommonDir, "info/exclude")
	equal(t, []string{filepath.Join(home, ".config/git/ignore"), exclude}, w.ExcludeFiles(t.Context()))
	t.Run("with only Windows' name for the home", func(t *testing.T) {
		t.Setenv("HOME", "")
		t.Setenv("USERPROFILE", home)
		equal(t, []string{filepath.Join(home, ".config/git/ignore"), exclude}, w.ExcludeFiles(t.Context()))
	})
	w.sh(`git config -f ~/more core.excludesFile '~/my ignores'; git config --global include.path more`)
	equal(t, []string{filepath.Join(home, "my ignores"), exclude}, w.ExcludeFiles(t.Context()))
	w.sh(`git config core.excludesFile ''`)
	equal(t, []string{exclude}, w.ExcludeFiles(t.Context()))
}
