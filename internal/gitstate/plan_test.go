package gitstate

import "testing"

func TestPlanIsInTheUsersWords(t *testing.T) {
	w := newWorld(t, twoBranches)
	step := w.turn("git commit -q --amend -m x; git checkout -q --detach")
	equal(t, []Action{
		{Kind: "head", Name: "HEAD", Text: "back on main"},
		{Kind: "branch", Name: "main", Text: "back to " + step.Before.Head.Commit[:7]},
	}, w.plan(false, step).Actions)
}

func TestWhatStays(t *testing.T) {
	const prune = "git reflog expire --expire=now --all; git gc -q --prune=now"
	cases := []struct {
		name    string
		setup   string
		turn    string
		person  string
		actions []string
		stays   []string
		keep    []string
	}{
		{name: "fetch", setup: withRemote + "; upstream u 1; cd ../theirs; git tag v1; git tag v0 HEAD~1; git push -q --tags", turn: "git fetch -q"},
		{name: "two fetches", setup: withRemote + "; upstream u 1; cd ../theirs; git tag v1; git push -q --tags", turn: "git fetch -q; git fetch -q"},
		{name: "push alone", setup: withRemote + "; save d 1", turn: "git push -q"},
		{name: "commit and push", setup: withRemote, turn: "save a 3; git push -q; git fetch -q", stays: []string{"branch main"}},
		{name: "pushed later", setup: withRemote, turn: "save a 3", person: "git push -q", stays: []string{"branch main"}},
		{name: "pushed without reflogs", setup: withRemote + "; git config core.logAllRefUpdates false; rm -r .git/logs",
			turn: "save a 3; git push -q", stays: []string{"branch main"}},
		{name: "pulled without reflogs", setup: withRemote + "; upstream u 1; git config core.logAllRefUpdates false; rm -r .git/logs",
			turn: "git pull -q", actions: []string{"branch main", "index u"}},
		{name: "pushed, then staged", setup: withRemote, turn: "save a 3; git push -q; echo 2 >b; git add b",
			actions: []string{"index b"}, stays: []string{"branch main"}},
		{name: "pushed a new branch", setup: withRemote, turn: "git checkout -qb new; save d 1; git push -q origin new",
			actions: []string{"head HEAD", "index d"}, stays: []string{"branch new"}},
		{name: "pull, commit, push", setup: withRemote + "; upstream u 1; upstream b 2", turn: "git pull -q; save b 3; git push -q",
			stays: []string{"branch main"}, keep: []string{"u"}},
		{name: "commit, merge, push", setup: withRemote + "; upstream u 1", turn: "save d 1; git pull -q --no-edit; git push -q",
			stays: []string{"branch main"}, keep: []string{"u"}},
		{name: "commit, rebase, push", setup: withRemote + "; upstream u 1", turn: "save d 1; git pull -q --rebase; git push -q",
			stays: []string{"branch main"}, keep: []string{"u"}},
		{name: "person committed", turn: "save a 3", person: "save d 1", stays: []string{"branch main"}},
		{name: "person committed on the new branch", turn: "git checkout -qb new; save a 3", person: "save d 1", stays: []string{"branch new", "head HEAD"}},
		{name: "person committed what was staged", turn: "git mv b z", person: "git commit -qm z"},
		{name: "person staged", turn: "echo 3 | tee a >b; git add a b", person: "echo 4 | tee a >n; git add a n",
			actions: []string{"index b"}, stays: []string{"index a"}},
		{name: "person staged in the way", turn: "git rm -q b", person: "mkdir b; echo >b/x; git add b", stays: []string{"index b"}},
		{name: "person's branch in the way", turn: "git branch -qD other", person: "git branch other/x", stays: []string{"branch other"}},
		{name: "person deleted the old branch", turn: "git checkout -qb new", person: "git branch -qD main", stays: []string{"head HEAD", "branch new"}},
		{name: "new worktree", turn: "git worktree add -qb new ../linked", stays: []string{"branch new"}},
		{name: "old branch is out elsewhere", turn: "git checkout -q other", person: "git worktree add -q ../linked main", stays: []string{"head HEAD"}, keep: []string{"a", "c"}},
		{name: "pruned", setup: "echo 5 >b; git stash push -qm s; echo unique >n; git add n",
			turn: "git branch -qD other; git stash drop -q; git rm -qf n", person: prune, stays: []string{"branch other", "stash On main: s", "index n"}},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t, twoBranches+"\n"+c.setup)
			step := w.turn(c.turn)
			w.sh(c.person)
			plan := w.plan(false, step)
			equal(t, c.actions, subjects(plan.Actions))
			equal(t, c.stays, subjects(plan.Stays))
			equal(t, c.keep, plan.KeepPaths)
			w.apply(plan)
			w.sh("git fsck --no-dangling")
		})
	}
}

func TestPushedEditComesBackUncommitted(t *testing.T) {
	w := newWorld(t, twoBranches+";"+withRemote)
	plan := w.plan(true, w.turn("save a 3; git push -q; git push -q origin main:copy"))
	equal(t, []Action{{Kind: "branch", Name: "main", Text: "stays: its commit was pushed to origin/main"}}, plan.Stays)
	w.apply(plan)
	equal(t, " M a", w.sh("echo 2 >a; git status -s"))
}

func TestPersonCheckedOutAnotherBranch(t *testing.T) {
	w := newWorld(t, twoBranches)
	before := w.observe()
	step := w.turn("git checkout -qb new; save d 1")
	w.sh("git checkout -q other")
	equal(t, []string{"head HEAD"}, subjects(w.plan(false, step).Conflicts))
	w.apply(w.plan(true, step))
	equal(t, before, w.observe())
}

func TestOverwriteLeavesAHeadThatTheTurnDidNotMove(t *testing.T) {
	w := newWorld(t, twoBranches)
	step := w.turn("save a 3")
	w.sh("git checkout -q other")
	equal(t, []string{"head HEAD"}, subjects(w.plan(false, step).Conflicts))
	plan := w.plan(true, step)
	equal(t, []string{"branch main"}, subjects(plan.Actions))
	w.apply(plan)
	equal(t, "## other", w.sh("git status -sb"))
}

func TestPersonsMergeIsAConflict(t *testing.T) {
	w := newWorld(t, twoBranches)
	step := w.turn("save d 1")
	w.sh("! git merge other")
	plan := w.plan(false, step)
	equal(t, []string{"merge merge"}, subjects(plan.Conflicts))
	equal(t, nil, plan.Actions)
}

func TestKeptTurnSurvives(t *testing.T) {
	w := newWorld(t, twoBranches+";"+threeStashes)
	first := w.turn("git stash drop -q stash@{1}; git tag first; save d 1")
	later := w.turn("echo 4 >b; git stash push -qm s4; git checkout -qb later; git mv b z")
	later.Keep = true
	plan := w.plan(true, first, later)
	equal(t, []string{"branch main", "tag first", "stash On main: s2"}, subjects(plan.Actions))
	w.apply(plan)
	equal(t, "## later\nR  b -> z", w.sh("git status -sb"))
	equal(t, "s4\ns3\ns2\ns1", w.sh("git stash list | cut -d' ' -f4"))
}

func TestOtherWorktreesChangesAreNotTheTurns(t *testing.T) {
	main := newWorld(t, twoBranches+"; git worktree add -q ../linked other")
	w := main.at("../linked")
	step := w.turn(`save d 1; cd ../work
		save e 1; git checkout -qb side; save f 1; git checkout -q main; echo 9 >b; git stash -q`)
	plan := w.plan(false, step)
	equal(t, []string{"branch other", "index d"}, subjects(plan.Actions))
	equal(t, nil, plan.Stays)
	w.apply(plan)
	equal(t, "## main", main.sh("git status -sb"))
}
