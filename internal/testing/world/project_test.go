package world

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/undo/turn"
)

var (
	// paths are few, so that the actors keep meeting.
	paths   = []string{"a.txt", ".env", "data/rows.csv", "src/b.txt", "new.txt", "datasets/rows.csv"}
	private = []string{".env", "data/rows.csv"}

	sessions = []string{"claude/one", "claude/two", "codex/three"}

	gitCommands = []string{
		"commit -qam work", "clean -fdxq", "stash -uq", "stash pop -q", "stash drop -q", "add -A",
		"checkout -qb topic", "checkout -q other", "branch -D other", "reset -q --hard HEAD~1",
	}
)

// secretMark is in every content that was first written to a private file.
const secretMark = "SECRET"

func TestProject(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	isolate(t)
	template := newRepository(t)
	play(t, 21, func(t *rapid.T, seen tally) {
		p := newProject(t, template, seen)
		actions := weighted{}
		actions.add(5, "a turn", p.takeTurn)
		actions.add(2, "a person", p.personWorks)
		actions.add(5, "an operation", p.operate)
		actions.add(1, "retention", p.trim)
		t.Repeat(actions)
		p.verify(t)
	})
}

// newRepository has two commits, a second branch, a stash, and two ignored files.
func newRepository(t *testing.T) string {
	d := disk{t: t, root: t.TempDir()}
	d.git("init", "-q", "--template=", "--initial-branch=main")
	d.write(".gitignore", ".env\ndata/\n")
	d.write("a.txt", "first a\n")
	d.git("add", "-A")
	d.git("commit", "-qm", "first")
	d.git("branch", "other")
	d.write("a.txt", "second a\n")
	d.write("src/b.txt", "first b\n")
	d.git("add", "-A")
	d.git("commit", "-qm", "second")
	d.write("a.txt", "stashed a\n")
	d.git("stash", "-q")
	d.write(".env", secretMark+" key\n")
	d.write("data/rows.csv", secretMark+" rows\n")
	check.Contains(t, d.gitState(), "refs/heads/other", "stash ", "src/b.txt")
	return d.root
}

// project is an attached project, and the model of it.
type project struct {
	disk
	history
	place    *attach.Place
	open     *attach.Project
	recorder turn.Recorder
	service  *service.Service
	seen     tally

	// now is the disk as it was last read.
	now   state
	clock int
	turns int
}

func newProject(t *rapid.T, template string, seen tally) *project {
	dir := check.Must(os.MkdirTemp("", "world"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	root := filepath.Join(dir, "project")
	check.OK(t, os.CopyFS(root, os.DirFS(template)))
	p := &project{
		history: history{undone: parts{}, personal: map[string]int{}},
		place:   check.Must(attach.PlaceFor(root, filepath.Join(dir, "data")))(t),
		seen:    seen,
	}
	p.disk = disk{t: t, root: p.place.Root}
	p.start(t)
	t.Cleanup(func() { _ = p.open.Close() })
	for _, program := range []string{"claude", "codex"} {
		check.OK(t, p.open.Attach(t.Context(), program, nil))
	}
	p.now = p.read()
	return p
}

// start opens the journal, as each command does.
func (p *project) start(t *rapid.T) {
	p.open = check.Must(p.place.Open(t.Context()))(t)
	p.recorder = turn.Recorder{Core: p.open.Core()}
	p.service = service.New(p.open.Core(), service.NoHost{})
}

func (p *project) verify(t *rapid.T) {
	for _, process := range check.Must(p.service.Processes(t.Context()))(t) {
		check.Empty(t, check.Must(p.service.Verify(t.Context(), process.Name))(t).Problems)
	}
}

// look reads the disk again, and returns what has changed. Git is slow to ask, so it is asked only
// if it may have changed.
func (p *project) look(withGit bool) []change {
	before := p.now
	p.now = p.files()
	p.now[gitPath] = before[gitPath]
	if withGit {
		p.now[gitPath] = p.gitState()
	}
	return changesBetween(before, p.now)
}

// compose returns a content that no file has had. It is one line, so that two never merge.
func (p *project) compose(author, path string) string {
	p.clock++
	if slices.Contains(private, path) {
		author += " " + secretMark
	}
	return fmt.Sprintf("%s %d\n", author, p.clock)
}

// call is one thing that an agent does.
type call struct {
	// edits is the file of an editing tool. Any other call is a command.
	edits     string
	command   string
	onlyReads bool
	do        func()
}

func (p *project) drawCall(t *rapid.T) call {
	switch kind := pick(t, "call", "edit", "write", "delete", "git", "move", "outside", "read", "empty", "tree"); kind {
	case "read":
		return call{command: "ls", onlyReads: true, do: func() {}}
	case "outside":
		return call{command: "./clean-up.sh", do: func() {}}
	case "git":
		command := pick(t, "git", gitCommands...)
		return call{command: "git " + command, do: func() { p.git(strings.Fields(command)...) }}
	case "tree":
		if pick(t, "data", "moved", "removed") == "moved" {
			return call{command: "mv data datasets", do: func() { p.move("data", "datasets") }}
		}
		return call{command: "rm -r data", do: func() { p.remove("data") }}
	default:
		return p.drawFileCall(t, kind)
	}
}

func (p *project) drawFileCall(t *rapid.T, kind string) call {
	path := pick(t, "path", paths...)
	write := func() { p.write(path, p.compose("agent", path)) }
	switch kind {
	case "edit":
		return call{edits: path, do: write}
	case "write":
		return call{command: "generate > " + path, do: write}
	case "empty":
		return call{command: "truncate -s 0 " + path, do: func() { p.write(path, emptied) }}
	case "delete":
		return call{command: "rm " + path, do: func() { p.remove(path) }}
	}
	to := pick(t, "to", paths...)
	return call{command: "mv " + path + " " + to, do: func() { p.move(path, to) }}
}

// reported returns a call as a hook reports it.
func (c call) reported(t *rapid.T, id string) turn.ReportedCall {
	reported := turn.ReportedCall{ID: id, Key: id, Tool: "Bash", Writes: true, Unseen: true}
	var args any = map[string]string{"command": c.command}
	if c.edits != "" {
		reported.Tool = "Write"
		reported.Unseen = false
		reported.Paths = []string{c.edits}
		args = map[string][]string{"paths": reported.Paths}
	}
	reported.Args = check.Must(json.Marshal(args))(t)
	return reported
}

func (p *project) takeTurn(t *rapid.T) {
	session := pick(t, "session", sessions...)
	calls := []call{p.drawCall(t)}
	if rapid.Bool().Draw(t, "another call") {
		calls = append(calls, p.drawCall(t))
	}
	p.turns++
	p.clock++
	e := &event{turn: p.turns, clock: p.clock, undoneBefore: maps.Clone(p.undone)}
	program, thread, _ := strings.Cut(session, "/")
	report := func(moment turn.Moment, c turn.ReportedCall) {
		r := turn.Report{Agent: program, Thread: thread, Moment: moment, Text: fmt.Sprint("turn ", e.turn), Call: c}
		check.Must(p.recorder.Observe(t.Context(), r))(t)
	}
	report(turn.Prompted, turn.ReportedCall{})
	for i, c := range calls {
		t.Logf("> turn %d, in %s: %s", e.turn, session, cmp.Or(c.command, "edit "+c.edits))
		reported := c.reported(t, fmt.Sprint(e.turn, ".", i))
		report(turn.CallBegan, reported)
		c.do()
		report(turn.CallEnded, reported)
		e.changes = append(e.changes, p.look(strings.HasPrefix(c.command, "git"))...)
		e.ranCommand = e.ranCommand || c.command != "" && !c.onlyReads
	}
	report(turn.Replied, turn.ReportedCall{})
	p.events = append(p.events, e)
	p.seen["turns"]++
}

func (p *project) personWorks(t *rapid.T) {
	deed := pick(t, "deed", "writes", "writes", "writes", "deletes", "commits")
	switch deed {
	case "commits":
		t.Logf("> a person commits")
		p.git("commit", "-qam", "by hand")
	case "deletes":
		path := pick(t, "path", paths...)
		t.Logf("> a person deletes %s", path)
		p.remove(path)
	default:
		p.personWrites(t, pick(t, "path", paths...))
	}
	p.look(deed == "commits")
}

func (p *project) personWrites(t *rapid.T, path string) (content string) {
	t.Logf("> a person writes %s", path)
	content = p.compose("person", path)
	p.personal[content] = p.clock
	p.write(path, content)
	return content
}
