package gitstate

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// A git that stops working after n commands ends Apply at each point between two of them.
func TestApplyFinishesAfterStoppingAnywhere(t *testing.T) {
	w := newWorld(t, twoBranches+"; git tag old;"+threeStashes)
	before := w.observe()
	step := w.turn("git stash drop -q stash@{1}; echo 4 >b; git stash -q; git tag -d old; git branch new; save d 1; ! git rebase other")
	w.sh("cp -R .git ../saved")
	program, err := exec.LookPath("git")
	must(t, err)
	bin := t.TempDir()
	left := filepath.Join(bin, "left")
	script := fmt.Sprintf(`#!/bin/sh
case "$*" in *" config "*) exec '%[2]s' "$@";; esac
read n <'%[1]s'; [ "$n" -gt 0 ] || exit 9; echo $((n-1)) >'%[1]s'; exec '%[2]s' "$@"`, left, program)
	must(t, os.WriteFile(filepath.Join(bin, "git"), []byte(script), 0o700))
	path := os.Getenv("PATH")

	for n := 0; ; n++ {
		w.sh("rm -rf .git; cp -R ../saved .git")
		must(t, os.WriteFile(left, fmt.Appendln(nil, n), 0o600))
		t.Setenv("PATH", bin)
		stopped := w.Apply(t.Context(), step.After, step.Before)
		t.Setenv("PATH", path)
		must(t, w.Apply(t.Context(), step.After, step.Before))
		equal(t, before, w.observe())
		if stopped == nil {
			equal(t, true, n > 8)
			return
		}
	}
}

func TestApplyTakesOverItsOwnLock(t *testing.T) {
	w := newWorld(t, twoBranches)
	step := w.turn("save d 1")
	_, err := w.lockIndex() // Never released, as after a kill.
	must(t, err)
	w.apply(w.plan(false, step))
	equal(t, "", w.sh("ls .git | grep -e lock -e unstitch-new || true"))
}

func TestStaleLockHasAHint(t *testing.T) {
	for _, lock := range []string{"index.lock", "refs/heads/main.lock"} {
		w := newWorld(t, twoBranches)
		step := w.turn("save d 1")
		w.sh("touch .git/" + lock)
		err := w.Apply(t.Context(), step.After, step.Before)
		if !errors.Is(err, ErrLocked) || !strings.Contains(err.Error(), lock) || fault.As(err).Hint == "" {
			t.Fatalf("%s: got %v", lock, err)
		}
		equal(t, step.After, w.read())
		w.sh("rm .git/" + lock)
		w.apply(w.plan(false, step))
	}
}

func TestApplyLeavesWhatOthersMoved(t *testing.T) {
	w := newWorld(t, twoBranches)
	step := w.turn("git branch x; git branch y; echo 3 | tee a >b; git add a b")
	w.sh("git branch -f x other; echo 4 >a; git add a")
	must(t, w.Apply(t.Context(), step.After, step.Before))
	equal(t, "* main\n  other\n  x\nM  a\n M b", w.sh("git branch; git status -s"))
}

func TestApplyLeavesACheckoutThatSomeoneCommittedOn(t *testing.T) {
	w := newWorld(t, twoBranches)
	step := w.turn("git tag v; git checkout -qb new; save a 3")
	w.sh("save d 1")
	must(t, w.Apply(t.Context(), step.After, step.Before))
	equal(t, "## new\nd 1", w.sh("git status -sb; git tag; git log -1 --format=%s"))
}

func TestApplyWritesReflogs(t *testing.T) {
	w := newWorld(t, twoBranches)
	step := w.turn("save d 1")
	w.apply(w.plan(false, step))
	equal(t, reflogMessage+"\n"+step.After.Head.Commit, w.sh("git reflog -1 --format=%gs main; git rev-parse main@{1}"))
}

func TestUnchangedFilesKeepTheirStatData(t *testing.T) {
	w := newWorld(t, twoBranches+"; touch -t 202001010000 a b; git status -s")
	w.apply(w.plan(false, w.turn("save d 1")))
	equal(t, "", w.sh("git diff-files --name-only"))
}

func TestNoConfiguredProgramRuns(t *testing.T) {
	origin := newWorld(t, twoBranches+`; echo '* filter=x diff=x' >.gitattributes; save e 1; git add .; git commit -qm attributes
		git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$PWD" ../partial`)
	w := origin.at("../partial")
	w.sh(threeStashes + `; git cat-file commit stash | sed '/^committer/a\
gpgsig -----BEGIN PGP SIGNATURE-----\
 -----END PGP SIGNATURE-----' | git hash-object -t commit -w --stdin | xargs git stash store -m signed`)
	absent := origin.sh("git rev-parse other:a")
	step := w.turn("git stash drop -q stash@{2}; git branch new; save d 1; git push -q origin HEAD:refs/heads/pushed; git checkout -qb last; git mv b z")
	step.Before.Index[0].ID = absent // Looking for this blob would fetch it.
	w.sh(`printf '#!/bin/sh\necho "$0 $*" >>"%s/../ran"\nexit 1\n' "$PWD" >../program; chmod +x ../program; p="$PWD/../program"
		for hook in reference-transaction post-index-change post-checkout; do cp "$p" .git/hooks/$hook; done
		for key in core.fsmonitor core.pager core.sshCommand core.alternateRefsCommand filter.x.clean filter.x.smudge \
			diff.external diff.x.textconv gpg.program remote.origin.uploadpack hook.named.command; do git config $key "$p"; done
		git config hook.named.event reference-transaction; git config log.showSignature true
		touch a e`)
	program := filepath.Join(w.WorkTree, "../program")
	t.Run("inherited variables", func(t *testing.T) {
		t.Setenv("GIT_CONFIG_PARAMETERS", "'core.fsmonitor="+program+"'")
		t.Setenv("GIT_EXTERNAL_DIFF", program)
		t.Setenv("GIT_INDEX_FILE", filepath.Join(t.TempDir(), "index"))
		t.Setenv("GIT_TRACE", filepath.Join(w.WorkTree, "../ran"))
		w := world{t: t, Repo: w.Repo}
		plan := w.plan(false, step)
		equal(t, []string{"branch last", "branch main", "index .gitattributes"}, subjects(plan.Stays))
		w.apply(plan)
		tracked, err := w.Tracked(t.Context())
		must(t, err)
		equal(t, true, tracked.Has("b"))
	})
	equal(t, "", w.sh("cat ../ran 2>/dev/null || true"))
	// Git's own commands do run them.
	w.sh("git status >/dev/null 2>&1 || true; test -s ../ran")
}

func TestMissingTreeIsNotFetched(t *testing.T) {
	origin := newWorld(t, twoBranches+`; git config uploadpack.allowFilter true; git clone -q --filter=tree:0 "file://$PWD" ../partial`)
	w := origin.at("../partial")
	step := w.turn("git update-ref HEAD origin/other")
	w.sh(`git config remote.origin.uploadpack "touch '$PWD/../ran'; false"`)
	_, err := w.Plan(t.Context(), []Step{step}, w.read(), false)
	equal(t, true, fault.Is(err, fault.InvalidState))
	w.sh("test ! -e ../ran")
}
