package attach

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

func now() string { return time.Now().Format(time.RFC3339Nano) }

// threeSessions has each write its number to src/b, and returns the time before each.
func threeSessions(c checkout) (times []string) {
	for i, s := range []checkout{c, c.in("codex", "2"), c.in("claude", "3")} {
		times = append(times, now())
		s.prompt(fmt.Sprintf("write number%d", i+1))
		s.command(fmt.Sprintf("echo %d >src/b; echo >made%[1]d", i+1))
		s.stop()
	}
	return times
}

func (c checkout) show(name, at string) (string, error) {
	file, err := c.service.OpenFile(c.t.Context(), name, at)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(file)
	return strings.TrimSpace(string(content)), err
}

func TestAPathIsRewoundToATimeAcrossSessions(t *testing.T) {
	c := newCheckout(t, "")
	times := threeSessions(c)
	for i, want := range []string{"b", "1", "2"} {
		c.apply(rewindTo(times[i], "src/b"))
		equal(t, want+"\nmade1\nmade2\nmade3", c.sh("cat src/b; ls made*"))
		c.apply(redoLast)
		equal(t, "3", c.sh("cat src/b"))
	}
}

func TestUndoCountsTheProjectsTurns(t *testing.T) {
	c := newCheckout(t, "")
	threeSessions(c)
	three := undoLast
	three.Count = new(3)
	c.apply(three)
	equal(t, "", c.sh("git status -s"))
	c.apply(redoLast)
	equal(t, "3\nmade1\nmade2\nmade3", c.sh("cat src/b; ls made*"))
}

func TestATurnThatCameBackThroughAnotherSessionIsUndoneAgain(t *testing.T) {
	c := newCheckout(t, "")
	other := c.in("codex", "2")
	other.run("mv data/rows moved")
	c.run("echo 2 >src/b")
	c.apply(wire.Request{Operation: wire.Revert, TargetEntryID: "run:1"})
	// That brings turn 1 back, and its changes are journaled in the session of turn 2.
	c.apply(rewindTo("run:2"))
	equal(t, "moved", c.sh("ls moved"))
	c.apply(undoLast)
	check.Contains(t, c.sh("cat data/rows; test ! -e moved"), secret)
}

func TestARewindToACall(t *testing.T) {
	c := newCheckout(t, "")
	c.in("codex", "2").run("echo >made0")
	c.run("echo >made1", "echo >made2", "echo >made3")
	c.in("codex", "2").run("echo >made4")
	_ = c.refuse(rewindTo("run:2.4"), fault.EntryNotFound)
	c.apply(rewindTo("run:2.2"))
	equal(t, "made0\nmade1", c.sh("ls made*"))
	c.apply(undoLast)
	equal(t, "made0", c.sh("ls made*"))
}

func TestSearchDiffAndBlameCoverTheProject(t *testing.T) {
	c := newCheckout(t, "")
	threeSessions(c)
	matches, err := c.service.Search(t.Context(), service.Project, service.SearchQuery{Text: "write"})
	must(t, err)
	var found []string
	for _, match := range matches {
		found = append(found, fmt.Sprint(match.Run, " ", match.Thread))
	}
	equal(t, []string{"1 claude/1", "2 codex/2", "3 claude/3"}, found)

	detail, err := c.service.Run(t.Context(), service.Project, 2, service.RunQuery{Diff: true, Paths: []string{"src"}})
	must(t, err)
	if text := encode(t, detail); !strings.Contains(text, `-1\n+2\n`) {
		t.Errorf("turn 2 is %s", text)
	}

	for _, want := range []string{"run:3", "run:2"} {
		blame, err := c.service.Blame(t.Context(), service.Project, "src/b")
		must(t, err)
		equal(t, want, blame.Revert)
		c.apply(undoLast)
	}
}

func TestAFilesVersions(t *testing.T) {
	c := newCheckout(t, "")
	times := threeSessions(c)
	c.sh("echo mine >src/b")
	c.run("rm src/b")
	for at, want := range map[string]string{"run:1": "b", "run:3": "2", times[1]: "1", "run:4": "mine", "": "mine"} {
		got, err := c.show("src/b", at)
		must(t, err)
		equal(t, want, got)
	}
	if _, err := c.show("made2", "run:2"); !fault.Is(err, fault.NotFound) {
		t.Errorf("before a file was made: %v", err)
	}

	c.apply(undoLast)
	versions, err := c.service.FileHistory(t.Context(), "src/b")
	must(t, err)
	type line struct {
		Action, Operation string
		Turn              int64
		Undone            bool
	}
	var lines []line
	for _, v := range versions {
		lines = append(lines, line{v.Action, v.Operation, v.Turn, v.Undone})
	}
	equal(t, []line{
		{Action: "edit", Turn: 1},
		{Action: "edit", Turn: 2},
		{Action: "edit", Turn: 3},
		{Action: "edit"},
		{Action: "delete", Turn: 4, Undone: true},
		{Action: "create", Operation: "undo"},
	}, lines)
}

func TestShowFollowsAnUndoAtOnce(t *testing.T) {
	c := newCheckout(t, "")
	c.run("echo x >src/b")
	c.apply(undoLast)
	for _, at := range []string{"", now()} {
		got, err := c.show("src/b", at)
		must(t, err)
		equal(t, "b", got)
	}
}

func encode(t *testing.T, value any) string {
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

func TestPrivateContentIsShownNowhere(t *testing.T) {
	const keyAbove = "echo '*.pem' >>.gitignore; mkdir -p apps/web; echo pem " + secret + " >apps/web/key.pem"
	for name, test := range map[string]struct{ dir, setup, turn, file string }{
		"an edit":                  {turn: "echo more >>.env", file: ".env"},
		"an ignored file":          {turn: "rm data/rows", file: "data/rows"},
		"a copy":                   {turn: "cp .env env.backup", file: "env.backup"},
		"a move":                   {turn: "mv data datasets", file: "datasets/rows"},
		"a copy over a file":       {turn: "cp .env src/b", file: "src/b"},
		"a copy that is edited":    {turn: "cp .env env.backup; echo more >>env.backup", file: "env.backup"},
		"a move that is edited":    {turn: "mv .env app.conf; echo more >>app.conf", file: "app.conf"},
		"a copy from before":       {setup: "cp .env env.backup", turn: "echo more >>env.backup", file: "env.backup"},
		"the ignore rule goes":     {turn: "rm .gitignore; echo more >>data/rows", file: "data/rows"},
		"a protected, tracked one": {setup: "cp .env .env.prod; git add -f .env.prod", turn: "echo more >>.env.prod", file: ".env.prod"},
		"a rule above the root":    {dir: "apps/web", setup: keyAbove, turn: "echo more >>key.pem", file: "key.pem"},
		"git's own exclusions":     {setup: "echo key >.git/info/exclude; echo k " + secret + " >key", turn: "echo more >>key", file: "key"},
		"git's configuration":      {setup: "git remote add origin https://" + secret + "@example.com/r", turn: "rm -rf .git", file: ".git/config"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCheckoutIn(t, test.dir, test.setup)
			c.run(test.turn)
			shown := map[string]string{"plan": encode(t, c.preview(undoLast))}
			detail, err := c.service.Run(t.Context(), service.Project, 1, service.RunQuery{Diff: true})
			must(t, err)
			shown["diff"] = encode(t, detail)
			shown["result"] = encode(t, c.apply(undoLast))
			shown["redo's plan"] = encode(t, c.preview(redoLast))
			c.apply(redoLast)
			c.sh("mkdir -p $(dirname " + test.file + "); echo mine >>" + test.file)
			shown["conflict"] = encode(t, c.preview(overwriting(undoLast)))
			for _, at := range []string{"", "run:1"} {
				shown["show "+at], _ = c.show(test.file, at)
			}
			matches, err := c.service.Search(t.Context(), service.Project, service.SearchQuery{Text: secret, IncludeUndone: true})
			must(t, err)
			shown["search"] = encode(t, matches)
			shown["export"] = c.exported()
			for where, text := range shown {
				if strings.Contains(text, secret) {
					t.Errorf("the secret is in the %s", where)
				}
			}
		})
	}
}

// exported returns the agent's export and the session's, with their contents decoded.
func TestAConflictDoesNotShowPrivateContentThatCameLater(t *testing.T) {
	for name, arrives := range map[string]func(checkout){
		"in another session": func(c checkout) { c.in("codex", "2").run("mv .env src/b") },
		"by hand":            func(c checkout) { c.sh("cp .env src/b") },
		"by hand, and was edited": func(c checkout) {
			c.sh("cp .env src/b; git rm -q --cached src/b")
			c.run("true")
			c.sh("echo more >>src/b")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCheckout(t, "")
			c.run("echo agent >src/b")
			arrives(c)
			revert := overwriting(wire.Request{Operation: wire.Revert, TargetEntryID: "run:1"})
			shown := encode(t, c.preview(revert))
			c.apply(revert)
			check.Lacks(t, shown+encode(t, c.preview(redoLast))+c.exported(), secret)
			check.Contains(t, shown, `"private":true`)
		})
	}
}

func (c checkout) exported() string {
	var export strings.Builder
	must(c.t, c.service.Export(c.t.Context(), claude.Name, &export))
	must(c.t, c.service.Export(c.t.Context(), c.name(), &export))
	text := export.String()
	for line := range strings.Lines(text) {
		var saved struct{ Blob struct{ Content []byte } }
		must(c.t, json.Unmarshal([]byte(line), &saved))
		text += string(saved.Blob.Content)
	}
	return text
}
