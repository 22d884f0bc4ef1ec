package tools_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/testing/testshell"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
)

// newShell deploys the agent "a" with a shell.
func newShell(t *testing.T, settings string) (*rig.Rig, rig.Agent) {
	testshell.Need(t)
	t.Parallel()
	r := rig.Served(t, rig.Options{Journal: "sqlite"})
	return r, r.Deploy("a", "workspace: ./work\nshell: {"+settings+"}")
}

// command returns the message that has the model run a script.
func command(script string) string {
	args, _ := json.Marshal(map[string]string{"command": script})
	return "call run_command " + string(args)
}

func TestAFailedCommandsWritesAreJournaled(t *testing.T) {
	r, a := newShell(t, "timeout: 1h, env: {KEY: '${PAY_KEY}'}")
	r.Write("work/.gitignore", "build/\n*.log\n")
	r.Write("work/build/deep/old", "")
	r.Write("work/mine", "a person's\n")
	before := r.Tree("work")
	run := a.Say(command(`echo x >f; chmod 700 mine; ln -s /nowhere link; echo "$KEY" first; seq 300000; echo "last $KEY"; echo bad >&2; exit 7`))
	check.Contains(t, run.Response,
		"failed: ", "exit status 7\nstdout:\n[REDACTED] first\n1\n", "bytes are left out", "300000\nlast [REDACTED]\nstderr:\nbad")
	check.Equal(t, a.Runs()[0].Files, []string{"f", "link", "mine"})
	check.Empty(t, a.Effects())

	a.Say(command("cat f >run.log"))
	check.Mentions(t, a.Plan(rig.Revert("run:1")).Warnings, "What a command reads is not seen")
	a.Say(command("rm -r build"))
	a.Apply(rig.Undo(3))
	check.Equal(t, r.Tree("work"), before)

	for _, bad := range []string{" ", "a\x00b", strings.Repeat(":", 101<<10)} {
		check.Contains(t, a.Say(command(bad)).Response, "the command is")
	}
}

func TestASecretInAFileShowsInNoDiff(t *testing.T) {
	r, a := newShell(t, "env: {KEY: '${PAY_KEY}'}")
	a.Say(command(`echo "key=$KEY" >f`))
	patch := check.Must(r.Run(r.Ctx, "a", 1, service.RunQuery{Diff: true}))(t).Changes[0].Diff
	check.Contains(t, patch, "+key=[REDACTED]\n")
	_, steps, err := r.Steps(r.Ctx, "a", 1, 0, 0)
	check.OK(t, err)
	var shown string
	for _, step := range steps {
		shown += step.Diff
	}
	check.Equal(t, shown, patch)
}

func TestACommandThatIsCutShortIsJournaledAndNotRunAgain(t *testing.T) {
	r, a := newShell(t, "")
	// begin starts a command that appends to a file and then hangs.
	begin := func(file string) (eventID string) {
		eventID = a.Begin(command("echo begun; echo once >>" + file + "; sleep 600"))
		check.Eventually(t, "the command to write", func() bool { return r.File("work/"+file) == "once\n" })
		return eventID
	}

	eventID := begin("interrupted")
	a.Interrupt()
	run := a.Wait(eventID)
	check.Equal(t, run.ErrorType, "interrupted")
	check.Equal(t, run.Files, []string{"interrupted"})
	a.Resume()

	begin("rewound")
	a.Apply(rig.Rewind("run:2"), rig.Interrupt, rig.NoWait)
	check.Equal(t, r.File("work/rewound"), rig.Absent)

	eventID = begin("stopped")
	r.Restart(func() { r.Write("work/meanwhile", "a person's") })
	run = a.Wait(eventID)
	check.Contains(t, run.Response, "killed, because the host was stopping.\nstdout:\nbegun")
	check.Equal(t, run.Files, []string{"stopped"})
	check.Equal(t, r.File("work/stopped"), "once\n")

	r.Deploy("a", "workspace: ./work\nshell: {timeout: 50ms}")
	check.Contains(t, a.Say(command("sleep 600")).Response, "its limit of 50ms")
	a.Apply(rig.Rewind("run:1"))
	check.Equal(t, len(r.Tree("work")), 1)
	check.Equal(t, r.File("work/meanwhile"), "a person's")
}

func TestACommandThatCanReachFurtherIsAnEffect(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"network: true", "sandbox: none"} {
		t.Run(settings, func(t *testing.T) {
			r, a := newShell(t, settings)
			eventID := a.Send(command("touch f; false"))
			a.Approval()
			check.Equal(t, r.File("work/f"), rig.Absent)
			a.Approve()
			check.Contains(t, a.Wait(eventID).Response, "exit status 1")
			effect := a.Apply(rig.Undo(1)).Plan.Effects[0]
			check.Equal(t, effect.Description, "RUN touch f; false")
			check.Equal(t, effect.Outcome, "done")
			check.Equal(t, effect.Status, "needs_compensation")
			check.Equal(t, effect.Compensation, nil)
			check.Equal(t, r.File("work/f"), rig.Absent)

			r.Deploy("a", "workspace: ./work\nbudget: {max_irreversible_per_run: 0}\nshell: {approval: false, "+settings+"}")
			check.Contains(t, a.Say(command("touch g")).Response, "max_irreversible_per_run")
			check.Equal(t, r.File("work/g"), rig.Absent)
		})
	}
}

func TestThreadsTakeTurnsInAWorkspaceAndKeepTheirHomes(t *testing.T) {
	r, a := newShell(t, "")
	events := map[string]string{}
	for _, key := range []string{"x", "y", "z"} {
		events[key] = a.Thread(key).Begin(command("ls ~; touch ~/own; sleep 0.1; touch " + key))
	}
	for key, eventID := range events {
		run := a.Thread(key).Wait(eventID)
		check.Equal(t, run.Files, []string{key})
		check.Lacks(t, run.Response, "own")
	}
	check.Must(r.Core.Erase(r.Ctx, "a/x", "ops", false))(t)
	check.Equal(t, len(check.Must(os.ReadDir(r.Path("data/shell")))(t)), 2)
}

func TestARewindGivesTheTreeThatCommandsFound(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 6))
			r, a := newShell(t, "")
			// Symlinks lead here, and no scan or restore may follow one.
			r.Write("outside/a", "not the agent's")
			untouched := r.Tree("outside")
			check.OK(t, os.Chmod(r.Write("work/d/a", "there\r\nbefore\x00"), 0o755))
			pick := func(from ...string) string { return from[random.IntN(len(from))] }
			path := func() string { return pick("a", "b", "d", "e", "d/a", "d/b", "e/a", "d/e", "d/e/a", "'a b\n'") }
			var trees []map[string]rig.Node
			for range 10 {
				trees = append(trees, r.Tree("work"))
				var script string
				for range 7 {
					fill := strings.NewReplacer("P", path(), "Q", path(), "O", r.Path("outside"), "N", fmt.Sprint(random.IntN(9)))
					script += fill.Replace(pick(
						"echo N >P", "echo N >>P", `printf '\0N' >P`, ": >P", "mkdir -p P", "mkdir -p P", "rm -rf P", "mv P Q", "cp -a P Q",
						"ln -s Q P", "ln -sfn O P", "chmod 700 P", "chmod 755 P", "sed -i s/N/x/ P",
						"touch -r P /tmp/t && echo N >P && touch -r /tmp/t P",
					)) + "\n"
				}
				a.Say(command(script + pick("true", "exit 1", "kill -9 $$")))
			}
			if changes := len(a.Entries("file_change")); changes <= 10 {
				t.Fatalf("the commands made only %d changes", changes)
			}
			for _, run := range random.Perm(len(trees)) {
				a.Apply(rig.Rewind(fmt.Sprint("run:", run+1)), rig.Mode(pick(rewind.Both, rewind.FilesOnly)))
				check.Equal(t, r.Tree("work"), trees[run])
				// What an operation wrote is never attributed to the next command.
				check.Empty(t, a.Say(command("true")).Files)
			}
			check.Equal(t, r.Tree("outside"), untouched)
		})
	}
}
