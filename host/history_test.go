package host_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/host"
)

func cascade(op *host.Operation) { op.Cascade = true }
func rerun(op *host.Operation)   { op.Rerun = true }

func TestRevertShowsHowDataSpread(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "context: {state_tool: true, conversation_max_messages: 3}\nplugins: [{wasm: KIT, state: write}]")
	a.say("set a to 1")
	a.say("set b to 2")
	a.call("add", `{"key":"b","to":"c"}`)
	a.call("add", `{"key":"c","to":"d"}`)
	a.say("set b to 7")
	a.say("set e to 5")
	blame := must(w.Blame(w.ctx, "p", "c"))(w)
	w.equal([]any{blame.Revert, string(blame.Value), blame.Run.Trigger}, "[run:3 3 manual]")
	w.fails("NOT_FOUND")(w.Blame(w.ctx, "p", "nothing"))

	plan := a.apply(host.Revert("run:2")).Plan
	w.equal([]any{plan.Dependents, plan.Exposed}, "[[{3 [b]}] [{3 []} {4 []} {5 []}]]")
	w.equal(a.state(), `{"a":1,"b":7,"c":3,"d":4,"e":5}`)
	w.equal(a.apply(host.Revert("run:2")).Plan.MessagesRemoved, 0)
	a.apply(host.Redo())
	a.apply(host.Redo())
	a.apply(host.Revert("run:2"), func(op *host.Operation) { op.WithDependents = true })
	w.equal(a.state(), `{"a":1,"b":7,"e":5}`)
	a.apply(host.Revert("run:5..6", "run:1"))
	w.equal(a.state(), `{}`)
}

func TestRerunGoesAheadOfNewerEvents(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", "")
	a.say("set k to 1")
	a.say("set bad to 1")
	a.call("charge", `{"order":"A"}`)
	a.call("mail", `{"text":"hi"}`)
	must(w.Suspend(w.ctx, "shop", host.ControlOptions{}))(w)
	newer := a.send("newer")
	w.fails("EFFECT_STANDS")(a.try(host.Rewind("run:1"), rerun, compensate))
	a.apply(host.Rewind("run:1"), rerun, compensate, func(op *host.Operation) { op.Except = []string{"run:2", "run:4"} })
	must(w.Resume(w.ctx, "shop", host.ControlOptions{}))(w)
	w.equal(a.wait(newer).Number, 7)
	w.equal([]any{a.state(), a.statuses()}, `[{"k":1} [compensated needs_compensation done]]`)
}

func TestAForkStartsFromACopyOfTheView(t *testing.T) {
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := w.deploy("p", fmt.Sprintf(`workspace: ./work
triggers: [{type: webhook, webhook_path: /in, webhook_port: 0}]
plugins: [{wasm: 'builtin:files', files: write}, {wasm: 'builtin:http', http: [%s/]}]`, s.url))
	post := fmt.Sprintf(`{"method":"POST","url":"%s/x"}`, s.url)
	a.say("set k to 1")
	a.put("f", "then")
	a.call("http_request", "%s", post)
	a.say("set k to walrus")
	a.put("f", "now")
	status := must(w.Fork(w.ctx, "p", host.ForkOptions{Name: "fork", Target: "run:4"}))(w)
	w.fails("PROCESS_EXISTS")(w.Fork(w.ctx, "p", host.ForkOptions{Name: "fork"}))
	w.restart()

	fork := agent{w, "fork"}
	w.contains(fork.call("http_request", "%s", post), "is a fork")
	w.lacks(fmt.Sprint(w.prompt()), "walrus")
	w.contains(fmt.Sprint(w.prompt()), "set k to 1")
	w.equal([]any{fork.state(), fork.statuses(), status.Webhooks, len(s.saw("/x"))}, `[{"k":1} [] [] 1]`)
	w.equal(w.file("data/forks/fork/f"), "then")
	fork.put("f", "forked")
	w.equal([]string{w.file("data/forks/fork/f"), w.file("work/f")}, "[forked now]")
}

func TestPruningChangesNeitherTheViewNorTheEffects(t *testing.T) {
	long(t)
	t.Parallel()
	w, s := newWorld(t), newService(t)
	a := shop(w, s, "", "")
	a.call("charge", `{"order":"A"}`)
	a.apply(host.Undo(1))
	a.say("set k to 1")
	a.say("set k to 2")
	view := fmt.Sprint(a.state(), a.roles(), a.statuses())
	dry := must(w.Prune(w.ctx, "shop", host.PruneOptions{KeepRuns: 1, DryRun: true}))(w)
	pruned := must(w.Prune(w.ctx, "shop", host.PruneOptions{KeepRuns: 1}))(w)
	w.equal([]int64{pruned.Runs, pruned.Entries}, []int64{2, dry.Entries})
	archive := must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(pruned.Archive))(w))))(w)))(w)
	w.equal(bytes.Count(archive, []byte(`{"entry":`)), pruned.Entries)
	w.equal(fmt.Sprint(a.state(), a.roles(), a.statuses()), view)

	w.fails("ENTRY_PRUNED")(a.try(host.Rewind("run:2")))
	a.apply(host.Undo(1))
	w.equal(a.state(), `{"k":1}`)
	w.fails("ENTRY_PRUNED")(a.try(host.Undo(1)))

	var export bytes.Buffer
	w.ok(w.Export(w.ctx, "shop", &export))
	moved := newWorld(t)
	must(moved.Import(w.ctx, &export, ""))(w)
	must(moved.Compensate(w.ctx, "shop", host.Selection{IDs: nil}, host.Settlement{}))(w)
	b := agent{moved, "shop"}
	b.apply(host.Redo())
	w.equal([]any{b.state(), b.statuses(), b.say("hello").Number}, `[{"k":2} [compensated] 4]`)
}

func TestRetention(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "journal: {retention: {max_runs: 2}}")
	for i := range 4 {
		a.say(fmt.Sprint("set k to ", i))
	}
	w.eventually("pruning", func() bool { return len(must(w.Runs(w.ctx, "p", host.RunsQuery{}))(w)) == 2 })
	w.equal([]any{a.state(), len(a.roles())}, `[{"k":3} 8]`)
}

// ring deploys three agents that each listen to their own name.
func ring(w *world) (a, b, c agent) {
	deploy := func(name string) agent {
		return w.deploy(name, "plugins: [{wasm: 'builtin:messages'}]\ntriggers: [{type: message, topic: "+name+"}]")
	}
	return deploy("a"), deploy("b"), deploy("c")
}

func (a agent) idleAfter(runs int64) {
	a.t.Helper()
	a.until("idle", func(s host.Status) bool { return s.Runs == runs && s.OpenRun == 0 && s.State == "running" })
}

func TestACascadeFollowsMessagesRoundACycle(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b, c := ring(w)
	b.say("set own to 1")
	a.say("relay b relay c relay a hello")
	a.idleAfter(2)
	b.idleAfter(2)
	c.idleAfter(1)
	views := func() string { return fmt.Sprint(a.state(), a.roles(), b.state(), b.roles(), c.state(), c.roles()) }
	before := views()
	w.contains(fmt.Sprint(a.plan(host.Revert("run:1")).Warnings), "sent messages to b")

	result := a.apply(host.Revert("run:1"), cascade)
	w.equal(views(), `{}[]{"own":1}[user assistant]{}[]`)
	w.equal([]any{len(result.Plan.Cascade), c.entries("rewind")[0].ID}, []any{2, result.RewindEntryID})
	a.apply(host.Redo())
	w.equal(views(), before)

	var both sync.WaitGroup
	both.Go(func() { a.apply(host.Revert("run:1"), cascade) })
	both.Go(func() { c.apply(host.Revert("run:1"), cascade) })
	both.Wait()
	w.equal(views(), `{}[]{"own":1}[user assistant]{}[]`)
	for _, each := range []agent{a, b, c} {
		w.equal(each.say("hello").Response, "ok")
	}
}

func TestACascadeComesBackWholeOrNotAtAll(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a, _, _ := ring(w)
	b := w.deploy("b", "plugins: [{wasm: KIT, state: write}]\ntriggers: [{type: message, topic: b}]")
	a.say("relay b relay nobody one")
	a.say("relay b relay nobody two")
	b.idleAfter(2)
	b.call("get", `{"key":"heard"}`)
	taken := a.apply(host.Revert("run:1..2"), cascade)
	w.equal([]any{taken.Plan.Cascade[0].Plan.Dependents, b.state()}, "[[{3 [heard]}] {}]")
	w.contains(fmt.Sprint(a.apply(host.Rewind("run:2")).Plan.Warnings), "stay undone")
	w.equal(b.state(), "{}")
	a.apply(host.Rewind(taken.RewindEntryID))
	w.equal(b.state(), `{"heard":"two"}`)
}

func TestACascadeRefusesToRestoreOneFileTwice(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	w.write("work/f", "1\n2\n3\n4\n5\n")
	a := w.deploy("a", "workspace: ./work\nplugins: [{wasm: 'builtin:messages'}, {wasm: 'builtin:files', files: write}]")
	w.write("b.yaml", "rules: [{call: {tool: edit_file, args: {path: f, old: '5', new: b}}}, {reply: ok}]")
	must(w.Deploy(w.ctx, w.write("b.agent", "name: b\nmodel: scripted:b.yaml\ntriggers: [{type: message, topic: b}]\n"+coder), host.StartOptions{}))(w)
	b := agent{w, "b"}
	a.say(`calls [{"tool":"edit_file","args":{"path":"f","old":"1","new":"a"}},{"tool":"send_message","args":{"topic":"b","text":"go"}}]`)
	b.idleAfter(1)
	w.fails("FILE_CONFLICT")(a.try(host.Undo(1), cascade))
	b.apply(host.Undo(1))
	a.apply(host.Undo(1), cascade)
	w.equal(w.file("work/f"), "1\n2\n3\n4\n5\n")
}

func TestPruningByAgeKeepsARecentUndo(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := pricing(w, "p")
	between := a.entries("checkpoint")[1].Timestamp
	w.eventually("a gap", func() bool { return time.Since(between) > time.Second })
	a.apply(host.Undo(1))
	w.equal(must(w.Prune(w.ctx, "p", host.PruneOptions{OlderThan: time.Since(between.Add(time.Millisecond))}))(w).Runs, 2)
	a.apply(host.Redo())
	w.equal(a.state(), `{"discount_pct":90}`)
}

func TestACascadeWithdrawsAQueuedMessage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b, _ := ring(w)
	must(w.Suspend(w.ctx, "b", host.ControlOptions{}))(w)
	a.say("relay b hello")
	w.equal(a.apply(host.Undo(1), cascade).Plan.Told[0].Action, "withdraw")
	w.equal([]any{b.status().Queued, b.status().State}, "[0 suspended]")
	a.apply(host.Redo())
	must(w.Resume(w.ctx, "b", host.ControlOptions{}))(w)
	b.idleAfter(1)
	w.contains(string(b.entries("trigger_event")[0].Data), `"from":"a","from_run":1`)
}

func TestATerminatedCascadeLeavesNobodySuspended(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a, b, c := ring(w)
	c.say(`calls [{"tool":"send_message","args":{"topic":"a","text":"hi"}},{"tool":"send_message","args":{"topic":"b","text":"hi"}}]`)
	a.idleAfter(1)
	b.idleAfter(1)
	b.send("hang")
	b.until("the run", func(s host.Status) bool { return s.OpenRun == 2 })
	failed := make(chan error)
	go func() {
		_, err := c.try(host.Revert("run:1"), cascade)
		failed <- err
	}()
	var holder string
	w.eventually("the hold", func() bool { holder = a.query().Hold; return holder != "" })
	w.ok(w.temporal.TerminateWorkflow(w.ctx, holder, "", "test"))
	w.fails("REWIND_ABORTED")(nil, <-failed)
	must(w.Suspend(w.ctx, "b", host.ControlOptions{Interrupt: true}))(w)
	must(w.Resume(w.ctx, "b", host.ControlOptions{}))(w)
	for _, each := range []agent{a, b, c} {
		w.equal([]any{each.say("hello").Response, each.status().Rewinds}, "[ok 0]")
	}
}
