package attach

import (
	"encoding/json"
	"path/filepath"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// interrupted plays a turn whose command is stopped with Esc. Only the transcript tells of that.
func (c checkout) interrupted(script string) {
	transcript := filepath.Join(c.t.TempDir(), "session.jsonl")
	call := with(bash(script), "transcript_path", transcript)
	c.send("UserPromptSubmit", object{"prompt": "go", "transcript_path": transcript})
	c.pre(call)
	c.sh(script)
	tick()
	result := object{"type": "tool_result", "tool_use_id": call["tool_use_id"], "is_error": true}
	line, err := json.Marshal(object{"type": "user", "timestamp": time.Now(), "message": object{"content": []object{result}}})
	must(c.t, err)
	save(c.t, transcript, string(line)+"\n")
	tick()
}

func TestUndoTakesOnlyTheAgentsChanges(t *testing.T) {
	for name, test := range map[string]struct {
		play func(c checkout)
		// status is what git says after the undo: the commits since the first, and the changes.
		status string
	}{
		"edits by hand after Esc": {func(c checkout) {
			c.interrupted("rm src/a; echo x >made")
			c.sh("echo mine >src/b; echo mine >mine")
		}, " M src/b\n?? mine"},
		"a commit by hand after Esc": {func(c checkout) {
			c.interrupted("echo x >made")
			c.sh("echo mine >mine; git add mine; git commit -qm mine")
		}, "mine"},
		"a commit that is stopped with Esc": {func(c checkout) {
			c.interrupted("echo x >src/b; git commit -qam agent")
			c.sh("echo mine >mine; git status")
		}, "?? mine"},
		"a deletion by hand after Esc": {func(c checkout) {
			c.interrupted("echo x >made")
			c.sh("rm src/b")
		}, " D src/b"},
		"a call with no end, and no transcript": {func(c checkout) {
			c.prompt("go")
			c.pre(bash("rm src/a"))
			c.sh("rm src/a; echo mine >mine")
		}, "?? mine"},
		"a formatter after an edit": {func(c checkout) {
			c.prompt("go")
			c.edit("src/b", "echo edited >src/b")
			c.sh("echo formatted >src/b")
			c.stop()
		}, ""},
		"a formatter between two edits": {func(c checkout) {
			c.prompt("go")
			for _, text := range []string{"one", "two"} {
				c.edit("src/b", "echo "+text+" >src/b")
				c.sh("echo formatted " + text + " >src/b")
			}
			c.stop()
		}, ""},
		"a watcher rewrites one file": {func(c checkout) {
			c.prompt("go")
			call := bash("echo x >src/b")
			c.pre(call)
			c.sh("echo x >src/b; echo 1 >bundle")
			c.post(call)
			c.stop()
			c.sh("echo 2 >bundle")
		}, "?? bundle"},
		"a stop hook makes the turn go on": {func(c checkout) {
			c.run("echo x >src/a")
			c.command("echo x >src/b")
			c.stop()
		}, ""},
		"a command is moved to the background": {func(c checkout) {
			call := bash("make")
			c.prompt("go")
			c.pre(call)
			c.sh("echo x >src/a")
			c.post(with(call, "tool_response", object{"backgroundTaskId": "b1"}))
			c.stop()
			c.sh("rm src/b")
			c.prompt("<task-notification>done")
			c.stop()
		}, ""},
		"the agent runs undo itself": {func(c checkout) {
			c.run("echo x >src/a")
			c.run("echo mistake >src/b")
			call := bash("unstitch undo --yes")
			c.prompt("undo that")
			c.pre(call)
			c.apply(undoLast)
			c.post(call)
			c.stop()
		}, ""},
		"the agent undoes a commit itself": {func(c checkout) {
			c.run("echo x >src/a")
			c.run("echo mistake >src/b; git commit -qm mistake src/b")
			call := bash("unstitch undo --yes")
			c.prompt("undo that")
			c.pre(call)
			c.apply(undoLast)
			c.post(call)
			c.stop()
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCheckout(t, "")
			test.play(c)
			c.apply(undoLast)
			equal(t, test.status, c.sh("git log --format=%s --min-parents=1; git status -s"))
		})
	}
}

func TestAFileThatNoCallNamedIsMarked(t *testing.T) {
	c := newCheckout(t, "")
	call := bash("pytest >report")
	c.prompt("go")
	c.pre(call)
	c.sh("echo passed >report; echo mine >mine")
	c.post(call)
	c.stop()
	unnamed := map[string]bool{}
	for _, file := range c.preview(undoLast).Files {
		unnamed[file.Path] = file.Unnamed
	}
	equal(t, map[string]bool{"mine": true, "report": false}, unnamed)
}

func TestAFileThatKeepsChanging(t *testing.T) {
	for name, test := range map[string]struct{ file, during, action string }{
		"a log":            {"app.log", "echo 2 >>app.log", "stay"},
		"an emptied log":   {"app.log", ": >app.log", "conflict"},
		"a database":       {"dev.db", `printf '\0002' >dev.db`, "conflict"},
		"a protected file": {".env", "echo 2 >.env", "conflict"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCheckout(t, "echo 1 >"+test.file)
			call := bash("make")
			c.prompt("go")
			c.pre(call)
			c.sh("echo x >src/b; " + test.during)
			c.post(call)
			c.stop()
			c.sh("echo 3 >>" + test.file)
			equal(t, map[string]string{"src/b": "restore", test.file: test.action}, actions(c.preview(undoLast)))
			if test.action == "conflict" {
				_ = c.refuse(undoLast, fault.FileConflict)
				return
			}
			c.apply(undoLast)
			equal(t, "b\n1\n2\n3", c.sh("cat src/b app.log"))
			c.apply(revertOf("run:1", test.file))
			equal(t, "1\n3", c.sh("cat app.log"))
		})
	}
}
