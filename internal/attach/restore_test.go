package attach

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
)

const (
	otherBranch       = "git checkout -qb other; echo other >src/b; echo c >src/c; git add src; git commit -qm other; git checkout -q main\n"
	secondOnMain      = "echo second >src/b; git commit -qam second\n"
	aStash            = "echo stashed >src/b; git stash -q\n"
	aRemote           = "git init -q --bare -b main ../remote; git remote add origin ../remote; git push -qu origin main\n"
	aNestedRepository = "git init -q -b main lib; (cd lib; echo l >l; git add l; git commit -qm lib)\n"
	aSubmodule        = `git init -q -b main ../lib; (cd ../lib; echo l >l; git add l; git commit -qm lib)
		git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm sub` + "\n"
)

func TestUndoAndRedoGiveWhatWasThere(t *testing.T) {
	for name, test := range map[string]struct{ setup, turn string }{
		"a secret is moved":             {turn: "mkdir conf; mv .env conf/app.env"},
		"a secret is overwritten":       {turn: "echo none >.env"},
		"an ignored directory is moved": {turn: "mv data datasets"},
		"git clean":                     {setup: "echo notes >notes", turn: "git clean -qfdx"},
		"a large file is emptied":       {setup: "seq 3000000 >data/big", turn: ": >data/big"},
		"a tracked file is ignored":     {setup: "echo kept >a.log; git add -f a.log; git commit -qm log", turn: "rm a.log"},
		"modes and links":               {setup: "ln -s src/a link; mkdir empty", turn: "chmod 755 src/a; ln -sf src/b link; rmdir empty"},
		"a file becomes a directory":    {turn: "rm -r src/a data; mkdir src/a; echo x >src/a/x; echo y >data"},
		"odd names":                     {setup: `echo 1 >'a b'; echo 2 >./-f; echo 3 >"$(printf 'x\ny')"; echo 4 >é`, turn: "git clean -qf"},
		"a read-only tree":              {setup: "mkdir -p ro/deep; echo x >ro/deep/x; chmod 555 ro/deep ro", turn: "chmod -R u+w ro; rm -r ro"},
		"a tracked node_modules":        {setup: "mkdir __pycache__; echo x >__pycache__/x; git add -f __pycache__", turn: "rm -r __pycache__"},
		"target is no build's":          {setup: "mkdir target; echo x >target/x", turn: "rm -r target"},
		"the turn writes a marker":      {turn: "touch data/CACHEDIR.TAG; rm data/rows"},
		"the turn writes a skip rule":   {turn: "echo '*' >.unstitchignore; rm -r data src/a"},
		"a stash is dropped":            {setup: aStash, turn: "git stash drop -q"},
		"a stash of untracked files":    {setup: "echo notes >notes; echo edit >src/b", turn: "git stash -qu"},
		"a branch is deleted":           {setup: otherBranch, turn: "git branch -qD other"},
		"a tracking branch is deleted":  {setup: otherBranch + aRemote + "git push -qu origin other", turn: "git branch -qD other"},
		"a tag is deleted":              {setup: "git tag -am one v1", turn: "git tag -d v1"},
		"a hard reset":                  {setup: secondOnMain + "echo edit >>src/a", turn: "git reset -q --hard HEAD~1"},
		"git mv":                        {turn: "git mv src/a src/z"},
		"a commit":                      {setup: "echo edit >>src/a", turn: "echo x >src/b; git commit -qam x"},
		"a checkout":                    {setup: otherBranch, turn: "git checkout -q other"},
		"a rebase that stops":           {setup: otherBranch + secondOnMain, turn: "! git rebase other"},
		"a merge that stops":            {setup: otherBranch + secondOnMain, turn: "! git merge other"},
		"git's store is removed":        {setup: otherBranch + aStash, turn: "rm -rf .git"},
		"git's store is made anew":      {setup: otherBranch, turn: "rm -rf .git; git init -q -b fresh; git add -A; git commit -qm fresh"},
		"all is removed":                {setup: aStash, turn: "rm -rf ./* .git .gitignore .env"},
		"a nested repository goes":      {setup: aNestedRepository, turn: "rm -rf lib"},
		"a nested repository is reset":  {setup: aNestedRepository, turn: "cd lib; echo m >l; git commit -qam m"},
		"a nested repository is moved":  {setup: aNestedRepository, turn: "mv lib vendor"},
		"a repository is made":          {turn: aNestedRepository},
		"a commit in a submodule":       {setup: aSubmodule, turn: "cd lib; echo m >l; git commit -qam m"},
		"a submodule is removed":        {setup: aSubmodule, turn: "git rm -q lib"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCheckout(t, test.setup)
			t.Cleanup(func() { _ = os.Chmod(c.Root+"/ro", 0o700); _ = os.Chmod(c.Root+"/ro/deep", 0o700) })
			c.run("echo good >good")
			before := c.look()
			c.run(test.turn)
			after := c.look()
			c.apply(undoLast)
			equal(t, before, c.look())
			c.apply(redoLast)
			equal(t, after, c.look())
			c.run()
			c.apply(undoLast)
			equal(t, before, c.look())
		})
	}
}

func TestARemovedStoreComesBackWithTheWorkBeforeItsTurn(t *testing.T) {
	c := newCheckout(t, "")
	c.run("echo x >src/b; git commit -qam agent")
	c.sh("echo y >src/b; git commit -qam person; git gc -q")
	before := c.look()
	c.run("echo z >src/b; git commit -qam doomed", "rm -rf .git")
	c.apply(undoLast)
	equal(t, before, c.look())
}

func TestARemovedRootComesBack(t *testing.T) {
	for name, hooks := range map[string]func(c checkout, call object){
		"the hooks go on":   func(c checkout, call object) { c.post(call); c.stop() },
		"no hook can start": func(checkout, object) {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCheckout(t, aStash)
			before := c.look()
			call := bash(`rm -rf "$PWD"`)
			c.prompt("go")
			c.pre(call)
			must(t, os.RemoveAll(c.Root))
			hooks(c, call)
			must(t, os.Mkdir(c.Root, 0o750))
			c.apply(undoLast)
			equal(t, before, c.look())
		})
	}
}

func TestARootThatAPersonRemovedComesBack(t *testing.T) {
	c := newCheckout(t, "")
	c.run("echo good >good")
	c.run("rm src/a")
	c.apply(undoLast)
	before := c.look()
	must(t, os.RemoveAll(c.Root))
	must(t, os.Mkdir(c.Root, 0o750))
	c.apply(undoLast)
	equal(t, before, c.look())
}

func TestAPushedCommitStaysAndItsEditsAreUndone(t *testing.T) {
	c := newCheckout(t, aRemote)
	c.run("echo x >src/b; git commit -qam pushed", "git push -q")
	plan := c.apply(undoLast).Plan
	equal(t, "pushed\n M src/b\nb", c.sh("git log -1 --format=%s; git status -s; cat src/b"))
	if len(plan.Git) != 1 || plan.Git[0].Action != "stay" {
		t.Errorf("the plan has %+v", plan.Git)
	}
}

func TestAStoreThatWasOnlyWorkedInIsUntouched(t *testing.T) {
	c := newCheckout(t, "mkdir -p .jj/repo/store .jj/repo/op; echo git >.jj/repo/store/type; echo 1 >.jj/repo/op/1")
	c.run("mv .jj/repo/op/1 .jj/repo/op/2; echo x >src/b")
	c.sh("echo 3 >.jj/repo/op/3")
	c.apply(undoLast)
	equal(t, "2\n3\nb", c.sh("ls .jj/repo/op; cat src/b"))
}

func TestOnlyAnIgnoredFileGetsItsTimeBack(t *testing.T) {
	c := newCheckout(t, "touch -t 200102030405 data/rows src/a")
	c.run("rm data/rows src/a")
	c.apply(undoLast)
	for name, year := range map[string]int{"data/rows": 2001, "src/a": time.Now().Year()} {
		info, err := os.Stat(c.Root + "/" + name)
		must(t, err)
		equal(t, year, info.ModTime().Year())
	}
}

func TestWhatIsSkippedIsNamed(t *testing.T) {
	c := newCheckout(t, `mkdir venv cache target scratch; touch venv/pyvenv.cfg cache/CACHEDIR.TAG target/x Cargo.toml scratch/x
		echo scratch >.unstitchignore`)
	c.run("rm -r node_modules venv cache target scratch src/b")
	var named []string
	for _, unsaved := range c.apply(undoLast).Plan.Unsaved {
		named = append(named, unsaved.Path)
	}
	equal(t, []string{"scratch/", "cache/", "node_modules/", "target/", "venv/"}, named)
	equal(t, "Cargo.toml\ndata\nsrc", c.sh("LC_ALL=C ls"))
}

func TestTheOnlyCopyOfWhatWasNotSavedIsKept(t *testing.T) {
	for name, turn := range map[string]string{
		"moved in from outside":       "sh ../script",
		"moved out of a skipped tree": "mv scratch/x x",
		"a skipped tree is renamed":   "mv scratch kept",
		"packed and removed":          "tar cf scratch.tar scratch; rm -r scratch",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCheckout(t, "echo notes >../notes; echo mv ../notes . >../script; mkdir scratch; echo x >scratch/x; echo scratch >.unstitchignore")
			c.run(turn)
			_ = c.refuse(undoLast, fault.FileConflict)
		})
	}
}

func TestTheSizeBoundSparesALastCopy(t *testing.T) {
	c := newCheckout(t, "mkdir photos; for i in 1 2 3; do head -c 400000 /dev/urandom >photos/$i; done")
	c.MaxBytes = 256 << 10
	must(t, c.save())
	before := c.look()
	c.run("rm -r photos")
	c.run()
	c.run("echo later >later")
	c.run()
	c.apply(undoLast)
	c.apply(undoLast)
	equal(t, before, c.look())
}

func TestAnOverwriteThatIsTakenBackConflictsAgain(t *testing.T) {
	c := newCheckout(t, "")
	c.run("echo agent >src/b")
	c.sh("echo person >src/b")
	_ = c.refuse(revertOf("run:1"), fault.FileConflict)
	c.apply(overwriting(revertOf("run:1")))
	equal(t, "b", c.sh("cat src/b"))
	c.apply(redoLast)
	equal(t, "person", c.sh("cat src/b"))
	_ = c.refuse(revertOf("run:1"), fault.FileConflict)
}

func TestUndoNamesATurnThatItWouldPassOver(t *testing.T) {
	c := newCheckout(t, "echo notes >../notes; echo rm ../notes >../script")
	c.run("echo good >good")
	c.run("sh ../script")
	c.run("git status; cat src/a | wc -l")
	c.run()
	refusal := c.refuse(undoLast, fault.InvalidState)
	if !strings.Contains(refusal.Message, "turn 2") || !strings.Contains(refusal.Hint, "unstitch revert run:1") {
		t.Errorf("the refusal is %q, with the hint %q", refusal.Message, refusal.Hint)
	}
	plan := c.preview(undoLast)
	equal(t, 1, len(plan.Passed))
	confirmed := undoLast
	confirmed.PlanID = plan.PlanID
	c.apply(confirmed)
	equal(t, "", c.sh("git status -s"))
}

// This tells most where TMPDIR ignores case, as on macOS and Windows.
func TestARenameThatChangesOnlyCaseIsTakenBack(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, "mkdir Lib; echo one >Lib/a; echo two >Notes")
	before := c.look()
	c.run("mv Lib x; mv x lib; mv Notes x; mv x notes")
	after := c.look()
	c.apply(rig.Undo(1))
	equal(t, before, c.look())
	c.apply(rig.Redo())
	equal(t, after, c.look())
}

func TestALockOfGitsRefusesBeforeAnythingChanges(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, "true")
	c.run("echo more >>src/a; git commit -qam second")
	for _, lock := range []string{".git/index.lock", ".git/refs/heads/main.lock"} {
		c.sh("touch " + lock)
		_, err := c.service.Apply(t.Context(), service.Project, rig.Undo(1))
		check.Contains(t, fmt.Sprint(err), lock)
		equal(t, "more", c.sh("rm "+lock+"; tail -n1 src/a"))
	}
	c.apply(rig.Undo(1))
	equal(t, "first", c.sh("git log --format=%s; git status --short"))
}

func TestWhatIsBlockedAfterTheCommitIsNoSuccess(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, "true")
	c.run("git branch -m main renamed")
	// Git cannot write the branch's log where a directory with files stands.
	c.sh("mkdir -p .git/logs/refs/heads/main; touch .git/logs/refs/heads/main/file")
	shown := review.OfResult(".", c.apply(rig.Undo(1)), time.Now())
	equal(t, review.Partial, shown.Outcome)
	equal(t, "some files", shown.Section(review.Left).Rows[0].Subject)
}

func TestALaterTurnThatPutsAChangeAsideDoesNotMakeItItsOwn(t *testing.T) {
	t.Parallel()
	for _, later := range [][]string{{"git stash -uq", "git stash pop -q"}, {"git stash -uq", "git stash pop -q; echo 0 >src/b"}} {
		c := newCheckout(t, "true")
		c.run("echo bad >>src/a; echo bad >src/new")
		c.run(later...)
		c.apply(revertOf("run:1"))
		equal(t, "9 a b", c.sh("echo $(tail -n1 src/a; ls src)"))
	}
}

func TestABranchThatStaysCheckedOutKeepsItsFiles(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, otherBranch)
	c.run("git checkout -q other; echo draft >src/draft")
	c.sh("echo mine >>src/a; git commit -qam mine")
	c.apply(rig.Undo(1))
	equal(t, "## other", c.sh("git status --short --branch"))
}

func TestAnUndoneChangeThatAPersonHasStagedIsNamed(t *testing.T) {
	t.Parallel()
	c := newCheckout(t, "true")
	c.run("echo bad >>src/a; echo bad >>src/b")
	c.sh("git add src/a")
	left := review.OfResult(".", c.apply(rig.Undo(1)), time.Now()).Section(review.Left).Rows
	equal(t, 1, len(left))
	equal(t, "index src/a", left[0].Verb+" "+left[0].Subject)
}
