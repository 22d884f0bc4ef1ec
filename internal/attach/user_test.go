package attach

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unstitch-dev/unstitch/internal/workspace"
)

// user has a home of their own, with projects in it.
type user struct {
	t    *testing.T
	home string
}

var claude = programs[0]

func newUser(t *testing.T) user {
	u := user{t: t, home: workspace.RealPath(t.TempDir())}
	must(t, setHome(u.home, func(name, value string) error {
		t.Setenv(name, value)
		return nil
	}))
	save(t, u.path("bin/unstitch"), "")
	return u
}

func (u user) path(name string) string { return filepath.Join(u.home, name) }

func (u user) attach(program Program, name, data string) *Change {
	u.t.Helper()
	must(u.t, os.MkdirAll(u.path(name), 0o700))
	place, err := PlaceFor(u.path(name), data)
	must(u.t, err)
	change, err := program.PlanAttach(place, u.path("bin/unstitch"))
	must(u.t, err)
	project, err := place.Open(u.t.Context())
	must(u.t, err)
	defer func() { must(u.t, project.Close()) }()
	must(u.t, change.Attach(u.t.Context(), project, nil))
	return change
}

func (u user) detach(program Program, name string) {
	u.t.Helper()
	change, err := program.PlanDetach(u.find(name))
	must(u.t, err)
	must(u.t, change.Detach(u.t.Context()))
}

func (u user) find(name string) *Place {
	u.t.Helper()
	place, err := Find(u.path(name), "")
	must(u.t, err)
	return place
}

func (u user) event(dir, name string, fields object) *strings.Reader {
	all := object{"hook_event_name": name, "session_id": "s", "cwd": u.path(dir)}
	maps.Copy(all, fields)
	text, _ := json.Marshal(all)
	return strings.NewReader(string(text))
}

// send gives an event to Claude Code's hook in the user's settings.
func (u user) send(dir, name string, fields object) {
	u.t.Helper()
	must(u.t, claude.UserHook(u.t.Context(), u.event(dir, name, fields), &strings.Builder{}))
}

// turn plays a turn in a directory, whose command writes a file there.
func (u user) turn(dir, file string) {
	u.t.Helper()
	call := bash("make")
	u.send(dir, "UserPromptSubmit", object{"prompt": "go"})
	u.send(dir, "PreToolUse", call)
	save(u.t, filepath.Join(u.path(dir), file), file)
	u.send(dir, "PostToolUse", call)
	u.send(dir, "Stop", nil)
}

// wantRuns checks the session's runs in the project that holds a directory.
func (u user) wantRuns(dir, want string) {
	u.t.Helper()
	got := "no project"
	if place := u.find(dir); place != nil {
		project, err := place.Open(u.t.Context())
		must(u.t, err)
		defer func() { must(u.t, project.Close()) }()
		got = world{project, u.t}.session("claude", "s").runs()
	}
	if got != want {
		u.t.Errorf("the runs in %s are %q, and not %q", dir, got, want)
	}
}

// files returns the content of each file in a directory, and "/" for each directory.
func (u user) files(dir string) map[string]string {
	files := map[string]string{}
	must(u.t, filepath.WalkDir(u.path(dir), func(path string, entry fs.DirEntry, err error) error {
		if isMissing(err) {
			return nil
		}
		if err != nil || entry.IsDir() {
			files[path] = "/"
			return err
		}
		content, err := os.ReadFile(path)
		files[path] = string(content)
		return err
	}))
	return files
}

func (u user) git(dir string, args ...string) {
	u.t.Helper()
	cmd := exec.CommandContext(u.t.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Dir = u.path(dir)
	out, err := cmd.CombinedOutput()
	if err != nil {
		u.t.Fatalf("git %s: %v\n%s", args, err, out)
	}
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
