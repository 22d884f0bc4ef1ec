package gitstate

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// TestMain gives git a home of its own.
func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "gitstate")
	if err != nil {
		panic(err)
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "GIT_") || name == "XDG_CONFIG_HOME" {
			_ = os.Unsetenv(name)
		}
	}
	_ = os.Setenv("HOME", home)
	_ = os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	config := `[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
[core]
editor = true
fsync = none
[advice]
sparseIndexExpanded = false
[pull]
rebase = false
[maintenance]
auto = false
[protocol "file"]
allow = always
`
	if err := os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(config), 0o600); err != nil {
		panic(err)
	}
	code := m.Run()
	_ = os.RemoveAll(home)
	os.Exit(code)
}

// prelude defines `save FILE TEXT`, which commits a file, and `upstream FILE TEXT`, by which
// someone else pushes one.
const prelude = `set -e
save() { echo "$2" >"$1"; git add "$1"; git commit -qm "$1 $2"; }
upstream() (cd ../theirs; git pull -q; save "$@"; git push -q)
`

const (
	// twoBranches leaves main and other with different versions of a.
	twoBranches = `save a 1; save b 1; git checkout -qb other; save a other; save c 1; git checkout -q main; save a 2`
	withRemote  = `git init -q --bare ../origin; git remote add origin ../origin; git push -qu origin main
		git clone -q -c user.email=other@example.com ../origin ../theirs`
)

// world is a real repository, in which scripts play the agent and the person.
type world struct {
	t *testing.T
	Repo
}

func newWorld(t *testing.T, setup string, initOptions ...string) world {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	w := world{t: t, Repo: Repo{WorkTree: root}}
	output, err := w.try("git init -q " + strings.Join(initOptions, " ") + " work")
	if err != nil && len(initOptions) > 0 {
		t.Skipf("this git lacks %v: %s", initOptions, output)
	}
	must(t, err)
	w = w.at("work")
	w.sh(setup)
	return w
}

// at returns the repository at a path relative to this one.
func (w world) at(path string) world {
	w.t.Helper()
	repo, ok := Find(filepath.Join(w.WorkTree, path))
	if !ok {
		w.t.Fatalf("no repository at %s", path)
	}
	return world{t: w.t, Repo: repo}
}

func (w world) try(script string) (string, error) {
	cmd := exec.Command("sh", "-c", prelude+script)
	cmd.Dir = w.WorkTree
	output, err := cmd.CombinedOutput()
	return strings.TrimRight(string(output), "\n"), err
}

func (w world) sh(script string) string {
	w.t.Helper()
	output, err := w.try(script)
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return output
}

// read returns the state as it comes back from storage.
func (w world) read() State {
	w.t.Helper()
	state, err := w.Read(w.t.Context())
	must(w.t, err)
	stored, err := Decode(state.Encode())
	must(w.t, err)
	equal(w.t, state, stored)
	return stored
}

func (w world) turn(script string) Step {
	w.t.Helper()
	before := w.read()
	w.sh(script)
	return Step{Before: before, After: w.read()}
}

func (w world) plan(overwrite bool, steps ...Step) Plan {
	w.t.Helper()
	plan, err := w.Plan(w.t.Context(), steps, w.read(), overwrite)
	must(w.t, err)
	return plan
}

// apply carries out a plan, checks that it foretold the result, and returns the step made.
func (w world) apply(plan Plan) Step {
	w.t.Helper()
	equal(w.t, nil, plan.Conflicts)
	from := w.read()
	must(w.t, w.Apply(w.t.Context(), from, plan.Want))
	equal(w.t, plan.Want, w.read())
	return Step{Before: from, After: plan.Want}
}

// observe describes the repository by git's own commands, and none of this package's code.
func (w world) observe() string {
	w.t.Helper()
	return w.sh(`git symbolic-ref -q HEAD || git rev-parse HEAD
		git for-each-ref refs/heads refs/tags refs/stash refs/rewritten
		git ls-files -s -v
		git stash list --date=raw --format='%H %gd %gn %gs'
		git rev-parse -q --verify CHERRY_PICK_HEAD || git rev-parse -q --verify REVERT_HEAD || true
		cd "$(git rev-parse --git-dir)"
		ls -d rebase-* sequencer 2>/dev/null || true
		cat MERGE_HEAD MERGE_MSG rebase-*/* sequencer/* 2>/dev/null || true`)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

// subjects returns each action's kind and name.
func subjects(actions []Action) []string {
	var names []string
	for _, action := range actions {
		names = append(names, action.Kind+" "+action.Name)
	}
	return names
}
