package attach

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestAHookActsOnlyWhereItsProgramIsAttached(t *testing.T) {
	u := newUser(t)
	u.attach(claude, "p", "")
	u.attach(programs[1], "codex-only", "")
	save(t, u.path("other/a"), "")
	before := u.files(".")

	u.send("other", "UserPromptSubmit", nil)
	u.send("codex-only", "UserPromptSubmit", nil)
	u.send("p", "UserPromptSubmit", object{"timestamp": "2026-03-02T09:15:04Z"})
	u.send("p", "PostToolUse", object{"tool_result": object{}})
	u.send("p", "PreToolUse", object{"cursor_version": "2.0"})
	t.Chdir(u.path("other"))
	must(t, claude.UserHook(t.Context(), strings.NewReader("not JSON"), io.Discard))
	equal(t, before, u.files("."))

	save(t, u.path("p/src/old"), "")
	t.Setenv("CLAUDE_PROJECT_DIR", u.path("p/src"))
	u.turn("p/src", "a")
	u.wantRuns("p", "completed[src/a]")
}

func TestAProjectsOwnHooksFireOnce(t *testing.T) {
	u := newUser(t)
	s, err := userState()
	must(t, err)
	save(t, filepath.Join(s.path(projectsDir, u.path("p")), placeFile), fmt.Sprintf(`{"root":%q,"max_age":3600000000000,"max_bytes":1073741824}`, u.path("p")))
	own := u.path("p/.claude/settings.local.json")
	const hooks = `{"hooks": {"Stop": [{"hooks": [{"command": "/bin/unstitch hook claude || exit 1"}]}]}}`
	save(t, own, hooks)
	both := func() {
		for _, name := range []string{"UserPromptSubmit", "Stop"} {
			u.send("p", name, nil)
			must(t, claude.Hook(t.Context(), "", u.event("p", name, nil), io.Discard))
		}
	}
	both()
	u.wantRuns("p", "completed[]")
	equal(t, nil, u.find("p").HookGaps())

	u.attach(claude, "p", "")
	equal(t, map[string]string{}, u.files("p/.claude"))
	save(t, own, hooks)
	both()
	u.wantRuns("p", "completed[] completed[]")
}

func needIdentity(t *testing.T, dir string) {
	if identityOf(dir) == "" {
		t.Skip("this file system does not say when a directory was made")
	}
}

func TestHistoryFollowsTheDirectory(t *testing.T) {
	for _, data := range []string{"", "named", "p/.data"} {
		t.Run("data="+data, func(t *testing.T) {
			u := newUser(t)
			needIdentity(t, u.home)
			if data != "" {
				data = u.path(data)
			}
			u.attach(claude, "p", data)
			u.turn("p", "a")
			must(t, os.CopyFS(u.path("copy"), os.DirFS(u.path("p"))))
			must(t, os.Mkdir(u.path("deep"), 0o700))
			must(t, os.Rename(u.path("p"), u.path("deep/q")))

			u.turn("deep/q", "b")
			u.wantRuns("deep/q", "completed[a] completed[b]")
			u.wantRuns("copy", "no project")
			must(t, os.Mkdir(u.path("p"), 0o700))
			u.wantRuns("p", "no project")
			u.attach(claude, "p", "")
			u.wantRuns("p", "no thread")
			u.wantRuns("deep/q", "completed[a] completed[b]")
		})
	}
}

func TestANewDirectoryDoesNotTakeARenamedProjectsHistory(t *testing.T) {
	u := newUser(t)
	needIdentity(t, u.home)
	u.attach(claude, "p", "")
	u.turn("p", "a")
	must(t, os.Rename(u.path("p"), u.path("q")))
	must(t, os.Mkdir(u.path("p"), 0o700))
	u.wantRuns("p", "no project")
	u.wantRuns("q", "completed[a]")
}

func TestARemovedProjectIsStillFound(t *testing.T) {
	u := newUser(t)
	u.attach(claude, "p", "")
	u.turn("p", "a")
	data := u.find("p").Data
	must(t, os.RemoveAll(u.path("p")))

	places, err := hook{Program: claude, user: true}.route(event{Name: "PostToolUse", Session: "s", Dir: u.path("p/src")})
	if err != nil || len(places) != 1 || places[0].Data != data {
		t.Errorf("the event goes to %v, with the error %v", places, err)
	}
	listed, err := List()
	must(t, err)
	want := []Listed{{Root: u.path("p"), Data: data, Programs: []string{"claude"}, Gone: true}}
	if diff := cmp.Diff(want, listed, cmpopts.IgnoreFields(Listed{}, "DiskBytes")); diff != "" {
		t.Error(diff)
	}
	must(t, os.Mkdir(u.path("p"), 0o700))
	u.wantRuns("p", "completed[a]")
}

func (u user) repository(name string) {
	save(u.t, u.path(name+"/.gitignore"), ".claude/\n")
	save(u.t, u.path(name+"/web/index"), "")
	u.git(name, "init")
	u.git(name, "add", ".")
	u.git(name, "commit", "-m", "first")
}

func TestAWorktreeIsAProjectOfItsOwn(t *testing.T) {
	u := newUser(t)
	u.repository("p")
	u.attach(claude, "p", u.path("named"))
	u.git("p", "worktree", "add", ".claude/worktrees/inside")
	u.git("p", "worktree", "add", "../beside")

	u.turn("p", "a")
	u.turn("p/.claude/worktrees/inside", "b")
	u.turn("beside/web", "c")
	u.wantRuns("p", "completed[a]")
	u.wantRuns("p/.claude/worktrees/inside", "completed[b]")
	u.wantRuns("beside", "completed[web/c]")
	named, err := Find(u.path("beside"), u.path("named"))
	must(t, err)
	equal(t, u.path("beside"), named.Root)

	u.detach(claude, "p")
	u.turn("beside", "d")
	u.wantRuns("beside", "completed[web/c]")
	equal(t, map[string]string{}, u.files(".claude"))
}

func TestAWorktreeOfAPartlyAttachedRepository(t *testing.T) {
	u := newUser(t)
	u.repository("p")
	u.attach(claude, "p/web", "")
	u.git("p", "worktree", "add", "../beside")
	u.turn("beside/web", "a")
	u.wantRuns("beside/web", "completed[a]")
	u.wantRuns("beside", "no project")
}

func TestACallEndsWhereItBegan(t *testing.T) {
	u := newUser(t)
	u.repository("p")
	u.attach(claude, "p", "")
	u.git("p", "worktree", "add", "../w")
	t.Setenv("CLAUDE_PROJECT_DIR", u.path("p"))
	enter := bash("touch a; cd ../w")
	leave := bash("touch b; cd ../p")

	u.send("p", "UserPromptSubmit", nil)
	u.send("p", "PreToolUse", enter)
	save(t, u.path("p/a"), "")
	u.send("w", "PostToolUse", enter)
	u.send("w", "PreToolUse", leave)
	save(t, u.path("w/b"), "")
	u.send("p", "PostToolUse", leave)
	save(t, u.path("p/mine"), "")
	save(t, u.path("w/mine"), "")
	u.send("p", "Stop", nil)

	u.wantRuns("p", "completed[a]")
	u.wantRuns("w", "completed[b]")
	equal(t, 1, len(u.files("state/unstitch/"+visitsDir)))
}

func TestHookGaps(t *testing.T) {
	ranIn := func(u user, dir string) {
		const line = `{"cwd":%q,"timestamp":%q,"message":{"content":[%s]}}` + "\n"
		now := time.Now().Add(time.Second).Format(time.RFC3339Nano)
		save(u.t, u.path("transcripts/later.jsonl"),
			fmt.Sprintf(line, u.path(dir), now, `{"type":"tool_use","id":"1","name":"Bash"}`)+
				fmt.Sprintf(line, u.path(dir), now, `{"type":"tool_result","tool_use_id":"1"}`))
	}
	for name, test := range map[string]struct {
		then    func(u user)
		want    string
		certain int
	}{
		"all is well":         {then: func(user) {}},
		"the hooks are gone":  {then: func(u user) { save(u.t, u.path(".claude/settings.json"), "{}") }, want: "has no hooks of unstitch's any more"},
		"the program is gone": {then: func(u user) { must(u.t, os.Remove(u.path("bin/unstitch"))) }, want: "unstitch, which is gone"},
		"detached":            {then: func(u user) { u.detach(claude, "p") }, want: "Claude Code was detached at"},
		"a later call":        {then: func(u user) { ranIn(u, "p") }, want: "has run 1 call here since the last hook", certain: 1},
		"a call elsewhere":    {then: func(u user) { ranIn(u, "other") }},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.attach(claude, "p", "")
			u.send("p", "UserPromptSubmit", object{"transcript_path": u.path("transcripts/s.jsonl")})
			test.then(u)
			gaps := u.find("p").HookGaps()
			if len(gaps) != min(1, len(test.want)) || !strings.Contains(fmt.Sprint(gaps), test.want) {
				t.Errorf("the gaps are %q", gaps)
			}
			equal(t, test.certain, len(u.find("p").MissedTurns()))
		})
	}
}
