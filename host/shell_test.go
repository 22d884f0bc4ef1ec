package host_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/testshell"
)

func newShell(t *testing.T, settings string) agent {
	testshell.Need(t)
	t.Parallel()
	return newWorld(t).deploy("a", "workspace: ./work\nshell: {"+settings+"}")
}

func commandCall(script string) string {
	args, _ := json.Marshal(map[string]string{"command": script})
	return "call run_command " + string(args)
}

// sh has the model run a command, and returns its reply.
func (a agent) sh(script string) string { return a.say(commandCall(script)).Response }

// begin starts a command that appends to a file and then hangs.
func (a agent) begin(name string) (event string) {
	event = a.send(commandCall("echo once >>" + name + "; echo begun; sleep 600"))
	a.eventually("the command to write", func() bool { return a.file("work/"+name) == "once\n" })
	return event
}

func TestAFailedCommandsWritesAreJournaled(t *testing.T) {
	long(t)
	a := newShell(t, "timeout: 1h, env: {KEY: '${PAY_KEY}'}")
	a.write("work/.gitignore", "build/\n*.log\n")
	a.write("work/build/deep/old", "")
	a.write("work/mine", "a person's\n")
	before := a.tree("work")
	reply := a.sh(`echo x >f; chmod 700 mine; ln -s /nowhere link; echo "$KEY" first; seq 300000; echo "last $KEY"; echo bad >&2; exit 7`)
	for _, part := range []string{"failed: ", "exit status 7\nstdout:\n[REDACTED] first\n1\n", "bytes are left out", "300000\nlast [REDACTED]\nstderr:\nbad"} {
		a.contains(reply, part)
	}
	a.equal(must(a.Runs(a.ctx, "a", host.RunsQuery{Limit: 1}))(a.world)[0].Files, "[f link mine]")
	a.equal(len(must(a.Effects(a.ctx, "a", host.EffectQuery{}))(a.world)), 0)

	a.sh("cat f >run.log")
	a.contains(fmt.Sprint(a.plan(host.Revert("run:1")).Warnings), "What a command reads is not seen")
	warnings := fmt.Sprint(a.apply(host.Undo(2)).Plan.Warnings)
	a.contains(warnings, `"run.log" (ignored)`)
	a.contains(warnings, `was not seen, and stays: "build/"`)
	a.ok(os.Remove(filepath.Join(a.dir, "work/run.log")))
	a.equal(a.tree("work"), before)

	for _, bad := range []string{" ", "a\x00b", strings.Repeat(":", 101<<10)} {
		a.contains(a.sh(bad), "the command is")
	}
}

func TestASecretInAFileShowsInNoDiff(t *testing.T) {
	long(t)
	a := newShell(t, "env: {KEY: '${PAY_KEY}'}")
	a.sh(`echo "key=$KEY" >f`)
	patch := must(a.Run(a.ctx, "a", 1, host.RunQuery{Diff: true}))(a.world).Changes[0].Diff
	a.contains(patch, "+key=[REDACTED]\n")
	_, steps, err := a.Steps(a.ctx, "a", 1, 0, 0)
	a.ok(err)
	var shown string
	for _, step := range steps {
		shown += step.Diff
	}
	a.equal(shown, patch)
}

func TestACommandThatIsCutShortIsJournaledAndNotRunAgain(t *testing.T) {
	long(t)
	a := newShell(t, "")
	event := a.begin("interrupted")
	must(a.Suspend(a.ctx, "a", host.ControlOptions{Interrupt: true}))(a.world)
	run := a.wait(event)
	a.equal([]any{run.ErrorType, run.Files}, "[interrupted [interrupted]]")
	must(a.Resume(a.ctx, "a", host.ControlOptions{}))(a.world)

	a.begin("rewound")
	a.apply(host.Rewind("run:2"), func(op *host.Operation) { op.Interrupt, op.WaitTimeout = true, new(0.0) })
	a.equal(a.file("work/rewound"), "absent")

	event = a.begin("stopped")
	a.ok(a.Close())
	a.write("work/meanwhile", "a person's")
	a.open()
	run = a.wait(event)
	a.contains(run.Response, "killed, because the host was stopping.\nstdout:\nbegun")
	a.equal([]any{run.Files, a.file("work/stopped")}, "[[stopped] once\n]")

	a.deploy("a", "workspace: ./work\nshell: {timeout: 50ms}")
	a.contains(a.sh("sleep 600"), "its limit of 50ms")
	a.apply(host.Rewind("run:1"))
	a.equal(strings.Count(a.tree("work"), "\n"), 1)
}

func TestACommandThatCanReachFurtherIsAnEffect(t *testing.T) {
	long(t)
	for _, settings := range []string{"network: true", "sandbox: none"} {
		t.Run(settings, func(t *testing.T) {
			a := newShell(t, settings)
			event := a.send(commandCall("touch f; false"))
			a.eventually("an approval", func() bool { return a.status().Approval != nil })
			a.equal(a.file("work/f"), "absent")
			a.ok(a.Approve(a.ctx, "a", a.status().Approval.ID, host.Settlement{}))
			a.contains(a.wait(event).Response, "exit status 1")
			effect := a.apply(host.Undo(1)).Plan.Effects[0]
			a.equal([]any{effect.Description, effect.Outcome, effect.Status, effect.Compensation, a.file("work/f")}, "[RUN touch f; false done needs_compensation <nil> absent]")

			a.deploy("a", "workspace: ./work\nbudget: {max_irreversible_per_run: 0}\nshell: {approval: false, "+settings+"}")
			a.contains(a.sh("touch g"), "max_irreversible_per_run")
			a.equal(a.file("work/g"), "absent")
		})
	}
}

func TestThreadsTakeTurnsInAWorkspaceAndKeepTheirHomes(t *testing.T) {
	a := newShell(t, "")
	threads := map[agent]string{}
	for _, key := range []string{"x", "y", "z"} {
		threads[agent{a.world, "a/" + key}] = must(a.Send(a.ctx, "a/"+key, commandCall("ls ~; touch ~/own; sleep 0.1; touch "+key), ""))(a.world)
	}
	for thread, event := range threads {
		run := thread.wait(event)
		a.equal(run.Files, []string{run.Thread})
		a.lacks(run.Response, "own")
	}
	must(a.Delete(a.ctx, "a/x", host.DeleteOptions{}))(a.world)
	a.equal(len(must(os.ReadDir(filepath.Join(a.dir, "data/shell")))(a.world)), 2)
}

func TestARewindGivesTheTreeThatCommandsFound(t *testing.T) {
	long(t)
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 6))
			a := newShell(t, "")
			// Symlinks lead here, and no scan or restore may follow one.
			outside := filepath.Dir(a.write("outside/a", "not the agent's"))
			untouched := a.tree("outside")
			a.ok(os.Chmod(a.write("work/d/a", "there\r\nbefore\x00"), 0o755))
			pick := func(from ...string) string { return from[random.IntN(len(from))] }
			path := func() string { return pick("a", "b", "d", "e", "d/a", "d/b", "e/a", "d/e", "d/e/a", "'a b\n'") }
			var trees []string
			for range 10 {
				trees = append(trees, a.tree("work"))
				var script string
				for range 7 {
					script += strings.NewReplacer("P", path(), "Q", path(), "O", outside, "N", fmt.Sprint(random.IntN(9))).Replace(pick(
						"echo N >P", "echo N >>P", `printf '\0N' >P`, ": >P", "mkdir -p P", "mkdir -p P", "rm -rf P", "mv P Q", "cp -a P Q", "ln -s Q P", "ln -sfn O P",
						"chmod 700 P", "chmod 755 P", "sed -i s/N/x/ P", "touch -r P /tmp/t && echo N >P && touch -r /tmp/t P",
					)) + "\n"
				}
				a.sh(script + pick("true", "exit 1", "kill -9 $$"))
			}
			a.equal(len(a.entries("file_change")) > 10, true)
			for _, run := range random.Perm(len(trees)) {
				a.apply(host.Rewind(fmt.Sprint("run:", run+1)), mode(pick(host.Both, host.FilesOnly)))
				a.equal(a.tree("work"), trees[run])
				// What an operation wrote is never put down to the next command.
				a.equal(a.say(commandCall("true")).Files, "[]")
			}
			a.equal(a.tree("outside"), untouched)
		})
	}
}
