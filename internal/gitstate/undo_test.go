package gitstate

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

const threeStashes = `for n in 1 2 3; do echo s$n >b; git stash push -qm s$n; done`

func TestUndoAndRedo(t *testing.T) {
	cases := []struct {
		name    string
		setup   string
		turn    string
		actions []string
	}{
		{"commit", "", "save d 1", []string{"branch main", "index d"}},
		{"amend", "", "git commit -q --amend -m new", []string{"branch main"}},
		{"reset", "", "git reset -q --hard HEAD~1", []string{"branch main", "index a"}},
		{"mv", "", "git mv a z", []string{"index 2 files"}},
		{"file to directory", "", "git rm -q a; mkdir a; echo >a/x; git add a", []string{"index 2 files"}},
		{"odd names", `echo >"$(printf 'x\n\t\303\251')"; git add .`, "git rm -qf x*", []string{"index x\n\té"}},
		{"flags", "echo >n; git add -N n; git update-index --skip-worktree a; git update-index --assume-unchanged b",
			"git add n; git update-index --no-skip-worktree a; git update-index --no-assume-unchanged b", []string{"index 3 files"}},
		{"split index", "git update-index --index-version 4 --split-index", "git rm -q b", []string{"index b"}},
		{"sparse index", "mkdir in out; save in/x 1; save out/x 1; git sparse-checkout set --sparse-index in", "save in/x 2", []string{"branch main", "index in/x"}},
		{"delete branch", "git pack-refs --all", "git branch -qD other", []string{"branch other"}},
		{"rename branch", "", "git branch -m main main/x", []string{"head HEAD", "branch main", "branch main/x"}},
		{"checkout", "", "git checkout -q other", []string{"head HEAD", "index 2 files"}},
		{"new branch", "", "git checkout -qb new; save d 1", []string{"head HEAD", "branch new", "index d"}},
		{"detach", "", "git checkout -q --detach; save d 1", []string{"head HEAD", "index d"}},
		{"orphan", "", "git checkout -q --orphan new", []string{"head HEAD"}},
		{"tags", "git tag -am old old; git tag moved", "git tag -d old; git tag -f moved other; git tag -am new new", []string{"tag moved", "tag new", "tag old"}},
		{"drop middle stash", threeStashes, "git stash drop -q stash@{1}", []string{"stash On main: s2"}},
		{"clear stashes", threeStashes, "git stash clear", []string{"stash On main: s1", "stash On main: s2", "stash On main: s3"}},
		{"stash -u", "echo >n; echo 2 >b; git add b", "git stash push -qum all", []string{"stash On main: all", "index b"}},
		{"merge", "", "! git merge other", []string{"merge merge", "index 2 files"}},
		{"finish merge", "! git merge other", "git commit -qam done", []string{"branch main", "merge merge", "index a"}},
		{"rebase", "", "! git rebase other", []string{"head HEAD", "merge rebase", "index 2 files"}},
		{"rebase --apply", "", "! git rebase --apply other", []string{"head HEAD", "merge rebase", "index 2 files"}},
		{"rebase -r", "", "! git rebase -r other", []string{"head HEAD", "merge rebase", "index 2 files"}},
		{"cherry-pick", "", "! git cherry-pick main..other", []string{"merge cherry-pick", "index a"}},
		{"revert", "save a 3", "! git revert HEAD~1", []string{"merge revert", "index a"}},
		{"pull", withRemote + "; upstream u 1", "git pull -q", []string{"branch main", "index u"}},
		{"pull and merge", withRemote + "; upstream u 1", "save d 1; git pull -q --no-edit", []string{"branch main", "index 2 files"}},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, twoBranches+"\n"+c.setup)
			before := w.observe()
			step := w.turn(c.turn)
			after := w.observe()
			const files = "find . -name .git -prune -o -type f -exec cksum {} +"
			workTree := w.sh(files)

			plan := w.plan(false, step)
			equal(t, c.actions, subjects(plan.Actions))
			equal(t, nil, plan.Stays)
			undo := w.apply(plan)
			equal(t, before, w.observe())
			equal(t, workTree, w.sh(files))

			w.apply(w.plan(false, undo))
			equal(t, after, w.observe())
			w.sh("git fsck --no-dangling")
		})
	}
}

func TestFirstCommitGoesBackToUnborn(t *testing.T) {
	w := newWorld(t, "")
	undo := w.apply(w.plan(false, w.turn("save a 1")))
	equal(t, "## No commits yet on main\n?? a", w.sh("git status -sb"))
	w.apply(w.plan(false, undo))
	equal(t, "## main", w.sh("git status -sb"))
}

func TestRestoredRebaseCanBeFinished(t *testing.T) {
	w := newWorld(t, twoBranches+"; ! git rebase other")
	w.apply(w.plan(false, w.turn("git rebase --abort")))
	w.sh("echo both >a; git add a; git checkout -q c; git rebase --continue")
	equal(t, "## main\na 2\nc 1", w.sh("git status -sb; git log -2 --format=%s"))
}

func TestHousekeepingIsNoChange(t *testing.T) {
	w := newWorld(t, twoBranches+"; git tag -am v v;"+threeStashes)
	step := w.turn("touch a; git status -s; git gc -q; git pack-refs --all; git update-index --index-version 4")
	equal(t, step.Before.Encode(), step.After.Encode())
}

func TestDroppedCommitsSurviveGC(t *testing.T) {
	w := newWorld(t, twoBranches)
	step := w.turn(threeStashes + `; git branch new $(git commit-tree -m x HEAD^{tree}); git tag -am v v`)
	after := w.observe()
	undo := w.apply(w.plan(false, step))
	w.sh("git gc -q --prune=now")
	w.apply(w.plan(false, undo))
	equal(t, after, w.observe())
}

func TestSubmoduleIsItsOwnRepository(t *testing.T) {
	w := newWorld(t, "save a 1;"+withRemote+"; git submodule -q add \"$PWD/../origin\" sub; git commit -qm sub")
	sub := w.at("sub")
	before := []string{w.observe(), sub.observe()}
	inner := sub.turn("save s 1")
	outer := w.turn("git commit -qam bump")
	w.apply(w.plan(false, outer))
	sub.apply(sub.plan(false, inner))
	equal(t, before, []string{w.observe(), sub.observe()})
}

// randomCommands may fail, as an agent's do. # stands for a small number, and % for a unique one.
var randomCommands = []string{
	"save f# %", "save a %", "echo % >f#; git add f#", "echo % >n#; git add -N n#", "git rm -qf f#", "git mv f# g#",
	"git commit -qam %", "git commit -q --amend -m %", "git reset -q --hard HEAD~1", "git reset -q --soft HEAD~1",
	"git checkout -qb b#", "git checkout -q b#", "git checkout -q other", "git checkout -q main", "git checkout -q --detach",
	"git branch -D b#", "git branch -m b#", "git tag -f t#", "git tag -fam % t#", "git tag -d t#",
	"echo % >b; git stash -u", "git stash drop stash@{#}", "git stash pop",
	"git merge other", "git rebase other", "git cherry-pick other~1", "git revert HEAD~1",
	"git add -A; git rebase --continue", "git rebase --abort", "git merge --abort", "git pack-refs --all",
}

func TestRandomHistories(t *testing.T) {
	formats := [][]string{nil, nil, {"--object-format=sha256"}, {"--ref-format=reftable"}}
	for seed := range 12 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			w := newWorld(t, twoBranches+";"+threeStashes, formats[seed%len(formats)]...)
			var steps []Step
			var seen []string
			for range 4 {
				script := "set +e\n"
				for range 1 + random.IntN(5) {
					numbers := strings.NewReplacer("#", fmt.Sprint(random.IntN(2)), "%", fmt.Sprint(random.Int()))
					script += numbers.Replace(randomCommands[random.IntN(len(randomCommands))]) + "\n"
				}
				t.Log(script)
				seen = append(seen, w.observe())
				steps = append(steps, w.turn(script+"true"))
			}
			end := w.observe()
			for _, first := range random.Perm(len(steps))[:2] {
				plan := w.plan(false, steps[first:]...)
				equal(t, nil, plan.Stays)
				undo := w.apply(plan)
				equal(t, seen[first], w.observe())
				w.apply(w.plan(false, undo))
				equal(t, end, w.observe())
			}
			w.sh("git fsck --no-dangling")
		})
	}
}
