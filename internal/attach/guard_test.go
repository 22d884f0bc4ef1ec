package attach

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

// newCheckoutAtHome returns a checkout whose parent is the test's own home, with some files in it.
func newCheckoutAtHome(t *testing.T, setup string) checkout {
	c := newCheckout(t, setup)
	check.OK(t, setHome(filepath.Dir(c.Root), func(name, value string) error {
		t.Setenv(name, value)
		return nil
	}))
	c.sh(`cd ~; mkdir -p notes/old; echo todo >notes/todo; echo ` + secret + ` >notes/old/key; chmod 600 notes/old/key; ln -s todo notes/link; echo rc >.rc
		git init -q -b main other; cd other; echo a >a; git add a; git commit -qm a; echo b >b; git add b; git commit -qm b; echo mine >>a`)
	tick()
	return c
}

// home describes all that is in the home, but for the project and our own state.
func (c checkout) home() string {
	return c.sh(`cd ~; find . \( -name work -o -name state -o -name .git \) -prune -o -printf '%p %y %m %l\n' -type f -exec cat {} + | sort
		git -C other log --oneline 2>&1 || true`)
}

// ask sends a call's beginning, and returns the decision with its reason.
func (s session) ask(call object) string {
	s.t.Helper()
	all := object{"hook_event_name": s.program.events[1].name, "session_id": s.id, "cwd": s.Root}
	maps.Copy(all, call)
	var out bytes.Buffer
	// What fails is noted as a gap.
	_ = s.program.Hook(s.t.Context(), s.Data, bytes.NewReader(check.Must(json.Marshal(all))(s.t)), &out)
	told := hookOutput{Specific: &specificOutput{}}
	if out.Len() > 0 {
		check.OK(s.t, json.Unmarshal(out.Bytes(), &told))
	}
	return strings.TrimSpace(cmp.Or(told.Decision, told.Specific.Decision) + " " + cmp.Or(told.Reason, told.Specific.Reason))
}

func TestWhatACallNamesOutsideComesBack(t *testing.T) {
	for name, scripts := range map[string][]string{
		"a tree is removed":           {"rm -rf ~/notes"},
		"a file is overwritten":       {"echo x > ../.rc"},
		"files are made":              {"mkdir -p ~/a/b && echo x > ~/a/b/c; echo y >> ~/.rc"},
		"it is moved in":              {"mv ~/notes notes"},
		"it is moved out":             {"mv data ~/notes/"},
		"a part, and then the whole":  {"rm ~/notes/old/key", "echo more >> ~/notes/todo", "rm -r ~/notes"},
		"another repository is reset": {"cd ~/other && git reset -q --hard HEAD~1"},
		"or removed":                  {"rm -rf ~/other"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCheckoutAtHome(t, "")
			home, project := c.home(), c.look()
			c.run(scripts...)
			wrecked := c.home()

			check.Lacks(t, string(check.Must(json.Marshal(c.preview(undoLast)))(t)), secret)
			result := c.apply(undoLast)
			check.Equal(t, c.home(), home)
			check.Equal(t, c.look(), project)
			check.Equal(t, review.OfResult("", result, time.Now()).Verdict, "All of it is taken back.")
			c.apply(redoLast)
			check.Equal(t, c.home(), wrecked)
			check.Empty(t, check.Must(c.service.Verify(t.Context(), "claude"))(t).Problems)
		})
	}
}

func TestAnEditOutsideIsUndoneAndAPersonsIsKept(t *testing.T) {
	c := newCheckoutAtHome(t, "")
	c.prompt("go")
	c.edit("../.rc", "echo agent > ~/.rc")
	c.stop()
	c.sh("echo person > ~/.rc")
	c.run("echo x > src/b")
	_ = c.refuse(revertOf("run:1"), fault.FileConflict)
	c.apply(overwriting(revertOf("run:1", filepath.Join(filepath.Dir(c.Root), ".rc"))))
	check.Equal(t, c.sh("cat ~/.rc"), "rc")
	c.apply(redoLast)
	check.Equal(t, c.sh("cat ~/.rc"), "person")
}

func TestTheGuardAsksOnlyForWhatHasNoCopy(t *testing.T) {
	c := newCheckoutAtHome(t, "echo dump >big.dump; echo '*.dump' >.unstitchignore")
	c.prompt("go")
	for _, command := range []string{"rm -rf data .env node_modules .git", "git reset --hard", "find . -name '*.log' -delete"} {
		check.Equal(t, c.ask(bash(command)), "")
	}
	for _, command := range []string{"git clean -fdx", "rm *.dump", "rm -rf $PWD"} {
		check.Contains(t, c.ask(bash(command)), "ask ", "big.dump, of which there is no copy: listed in .unstitchignore")
	}
	check.Contains(t, c.ask(tool("Write", object{"file_path": filepath.Join(c.Data, placeFile)})), "ask ", "unstitch's own")
	check.Contains(t, c.ask(bash("unstitch approve 0123456789ab")), "deny ")

	c.Programs["claude"] = Attachment{NoGuard: true}
	check.OK(t, c.save())
	check.Equal(t, c.ask(bash("git push --force")), "")
}

func TestAnApprovedCommandRunsOnce(t *testing.T) {
	c := newCheckoutAtHome(t, "").in("codex", "1")
	c.run("echo x > src/b")
	c.prompt("publish")
	refusal := c.ask(bash("npm publish"))
	id := regexp.MustCompile("^deny .*`unstitch approve (\\w+)`").FindStringSubmatch(refusal)[1]
	// What never ran is no reason to doubt an undo.
	check.Empty(t, c.preview(undoLast).Passed)

	script := bash("./approve-it.sh")
	c.pre(script)
	check.Fails(t, fault.WriteDenied)(Approve(t.Context(), id))
	c.post(script)
	t.Setenv("CODEX_THREAD_ID", "1")
	check.Fails(t, fault.WriteDenied)(Approve(t.Context(), id))
	t.Setenv("CODEX_THREAD_ID", "")
	check.Fails(t, fault.NotFound)(Approve(t.Context(), "../../attached"))
	check.Equal(t, check.Must(Approve(t.Context(), id))(t).Command, "npm publish")

	check.Contains(t, c.ask(bash("npm publish --tag next")), "deny ")
	approved := bash("npm publish")
	check.Equal(t, c.ask(approved), "")
	c.post(approved)
	check.Equal(t, c.ask(bash("npm publish")), refusal)
	c.stop()

	reviewed := review.OfResult("", c.apply(revertOf("run:1..2")), time.Now())
	check.Equal(t, reviewed.Outcome, review.Partial)
	check.Equal(t, reviewed.Section(review.Lasting).Count(), 1)
	check.Equal(t, reviewed.Section(review.Lasting).Rows[0].Subject, "npm publish")
}

func TestAGuardThatFailsLetsTheCallGoOnAndSaysSo(t *testing.T) {
	c := newCheckoutAtHome(t, "")
	save(t, RulesFile(), "alow: [publish]")
	c.prompt("go")
	check.Equal(t, c.ask(bash("if (")), "")
	check.Contains(t, c.ask(bash("npm publish")), "ask ")
	c.sh("echo x > src/b")
	c.stop()
	warnings := c.preview(undoLast).Warnings
	check.Mentions(t, warnings, "The guard did not check a call of claude in full")
	check.Mentions(t, warnings, "alow")

	// The table needs no journal.
	check.OK(t, os.Remove(RulesFile()))
	elsewhere := t.TempDir()
	check.OK(t, os.CopyFS(elsewhere, os.DirFS(c.Data)))
	for _, file := range check.Must(filepath.Glob(filepath.Join(elsewhere, "*.db*")))(t) {
		save(t, file, strings.Repeat("damaged", 1000))
	}
	broken := c.session
	broken.Project = &Project{Place: &Place{Root: c.Root, Data: elsewhere}}
	check.Contains(t, broken.ask(bash("npm publish")), "ask ")
	check.Equal(t, broken.ask(bash("rm -r ~/notes")), "")
}

func TestRemovingAWorktreeInTheProjectAsks(t *testing.T) {
	c := newCheckoutAtHome(t, "git worktree add -q trees/x; echo mine >trees/x/draft")
	c.prompt("go")
	for _, command := range []string{"rm -rf trees", "git worktree remove --force trees/x"} {
		check.Contains(t, c.ask(bash(command)), "trees/x", "a worktree")
	}
	for _, command := range []string{"git clean -fdx", "git reset --hard"} {
		check.Lacks(t, c.ask(bash(command)), "worktree")
	}
}

func TestACopyOfAHiddenFileFromOutsideIsPrivate(t *testing.T) {
	c := newCheckoutAtHome(t, "")
	c.sh("mkdir ~/.aws; echo key " + secret + " >~/.aws/credentials")
	c.run("cp ~/.aws/credentials creds")
	check.Lacks(t, encode(t, c.preview(undoLast))+c.exported(), secret)
	c.apply(undoLast)
	equal(t, "credentials", c.sh("ls ~/.aws; git status --short"))
}
