package attach

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// secret is in each of a checkout's private files, and nowhere else.
const secret = "3f9a1c77"

// firstCommit makes a repository with tracked, ignored, protected and rebuildable files.
const firstCommit = `git init -q -b main
mkdir src data node_modules
printf '.env\ndata/\nnode_modules/\n*.log\n*.db\n' >.gitignore
echo KEY=` + secret + ` >.env
echo rows ` + secret + ` >data/rows
echo module >node_modules/m
seq 9 >src/a
echo b >src/b
git add -A
git commit -qm first
`

// checkout is an attached git repository, in which a session of Claude Code's runs real commands.
type checkout struct {
	session
	service *service.Service
}

// newCheckout runs a script after the first commit, and then attaches.
func newCheckout(t *testing.T, setup string) checkout { return newCheckoutIn(t, ".", setup) }

// newCheckoutIn attaches a directory of the repository.
func newCheckoutIn(t *testing.T, dir, setup string) checkout {
	if runtime.GOOS == "windows" {
		t.Skip("the commands need a Unix shell")
	}
	top := filepath.Join(t.TempDir(), "work")
	must(t, os.Mkdir(top, 0o750))
	runScript(t, top, firstCommit+setup)
	place, err := PlaceFor(filepath.Join(top, dir), t.TempDir())
	must(t, err)
	project, err := place.Open(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, project.Close()) })
	must(t, project.Attach(t.Context(), claude.Name, nil))
	must(t, project.Attach(t.Context(), "codex", nil))
	// What a turn finds must be older than the turn by more than a file's times can lag.
	tick()
	return checkout{world{project, t}.session(claude.Name, "1"), service.New(project.core, service.NoHost{})}
}

// tick lets the file system's clock move on.
func tick() { time.Sleep(30 * time.Millisecond) }

func runScript(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "GIT_CONFIG_NOSYSTEM=1", "GIT_EDITOR=true",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.com", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.com")
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSuffix(string(out), "\n")
}

// sh runs a script of which no hook hears, and returns its output.
func (c checkout) sh(script string) string {
	c.t.Helper()
	return runScript(c.t, c.Root, script)
}

// in returns the checkout as another session sees it.
func (c checkout) in(program, id string) checkout {
	return checkout{c.world.session(program, id), c.service}
}

// command plays a call that runs a script.
func (c checkout) command(script string) {
	c.t.Helper()
	call := bash(script)
	c.pre(call)
	c.post(with(call, "tool_response", c.sh(script)))
}

// edit plays an editing tool's call, whose change a script makes.
func (c checkout) edit(name, script string) {
	c.t.Helper()
	call := tool("Edit", object{"file_path": filepath.Join(c.Root, name)})
	c.pre(call)
	c.sh(script)
	c.post(call)
}

// run plays a turn with a call for each script.
func (c checkout) run(scripts ...string) {
	c.t.Helper()
	c.prompt("go")
	for _, script := range scripts {
		c.command(script)
	}
	c.stop()
}

var (
	undoLast = wire.Request{Operation: wire.Undo}
	redoLast = wire.Request{Operation: wire.Redo}
)

func revertOf(target string, paths ...string) wire.Request {
	return wire.Request{Operation: wire.Revert, TargetEntryID: target, Paths: paths}
}

func rewindTo(target string, paths ...string) wire.Request {
	return wire.Request{Operation: wire.Rewind, TargetEntryID: target, Paths: paths}
}

func overwriting(req wire.Request) wire.Request {
	req.Conflicts = "overwrite"
	return req
}

func (c checkout) preview(req wire.Request) journal.Plan {
	c.t.Helper()
	req.Diff = true
	plan, err := c.service.Plan(c.t.Context(), service.Project, req)
	must(c.t, err)
	return plan
}

func (c checkout) apply(req wire.Request) journal.Result {
	c.t.Helper()
	result, err := c.service.Apply(c.t.Context(), service.Project, req)
	must(c.t, err)
	return result
}

// refuse checks that an operation is refused, and changes nothing.
func (c checkout) refuse(req wire.Request, code fault.Code) *fault.Error {
	c.t.Helper()
	before := c.look()
	_, err := c.service.Apply(c.t.Context(), service.Project, req)
	if !fault.Is(err, code) {
		c.t.Fatalf("got %v, and not %s", err, code)
	}
	equal(c.t, before, c.look())
	return fault.As(err)
}

// actions returns what a plan does to each file.
func actions(plan journal.Plan) map[string]string {
	all := map[string]string{}
	for _, file := range plan.Files {
		all[file.Path] = file.Action
	}
	return all
}

// look returns what the disk and git say of the project, apart from what can be rebuilt.
func (c checkout) look() map[string]string {
	c.t.Helper()
	seen := map[string]string{}
	must(c.t, filepath.WalkDir(c.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == c.Root {
			return err
		}
		name, _ := filepath.Rel(c.Root, path)
		if entry.Name() == ".git" {
			seen[name] = runScript(c.t, filepath.Dir(path), `git --no-optional-locks status --porcelain=2 --branch --show-stash
				git for-each-ref --format='%(refname) %(objectname) %(upstream)' refs/heads refs/tags
				 git stash list; git ls-files --stage; git fsck --no-dangling`)
		}
		if entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		seen[name] += describeFile(c.t, path)
		return nil
	}))
	return seen
}

func describeFile(t *testing.T, path string) string {
	info, err := os.Lstat(path)
	must(t, err)
	var content []byte
	if info.Mode().IsRegular() {
		content, err = os.ReadFile(path)
		must(t, err)
	}
	if len(content) > 100 {
		content = []byte(tree.Hash(content))
	}
	target, _ := os.Readlink(path)
	return fmt.Sprintf("%v %s%s", info.Mode(), content, target)
}
