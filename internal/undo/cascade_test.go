package undo_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/journal"
)

// relay deploys an agent that can send messages, and listens to its own name.
func relay(r *rig.Rig, name string) rig.Agent {
	return r.Deploy(name, "plugins: [{wasm: 'builtin:messages'}]\ntriggers: [{type: message, topic: "+name+"}]")
}

func TestACascadeFollowsMessagesRoundACycle(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := relay(r, "a")
	b := relay(r, "b")
	c := relay(r, "c")
	views := func() []view { return []view{viewOf(a), viewOf(b), viewOf(c)} }
	b.Say("set own to 1")
	a.Say("relay b relay c relay a hello")
	check.Equal(t, []int64{a.Status().Runs, b.Status().Runs, c.Status().Runs}, []int64{2, 2, 1})
	before := views()
	check.Mentions(t, a.Plan(rig.Revert("run:1")).Warnings, "sent messages to b")

	reverted := []view{{State: "{}"}, {State: `{"own":1}`, Roles: oneTurn}, {State: "{}"}}
	result := a.Apply(rig.Revert("run:1"), rig.Cascade)
	check.Equal(t, views(), reverted)
	check.Equal(t, len(result.Plan.Cascade), 2)
	check.Equal(t, c.Entries("rewind")[0].ID, result.RewindEntryID)
	a.Apply(rig.Redo())
	check.Equal(t, views(), before)

	var both sync.WaitGroup
	for _, each := range []rig.Agent{a, c} {
		both.Go(func() {
			if _, err := each.Try(rig.Revert("run:1"), rig.Cascade); err != nil && !strings.Contains(err.Error(), "would change nothing") {
				t.Error(err)
			}
		})
	}
	both.Wait()
	check.Equal(t, views(), reverted)
	for _, each := range []rig.Agent{a, b, c} {
		check.Equal(t, each.Say("hello").Response, "ok")
	}
}

func TestACascadeComesBackWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := relay(r, "a")
	b := r.Deploy("b", "plugins: [{wasm: $KIT, state: write}]\ntriggers: [{type: message, topic: b}]")
	a.Say("relay b relay nobody one")
	a.Say("relay b relay nobody two")
	b.Call("get", `{"key":"heard"}`)
	taken := a.Apply(rig.Revert("run:1..2"), rig.Cascade)
	check.Equal(t, taken.Plan.Cascade[0].Plan.Dependents, []journal.Dependent{{Run: 3, Reads: []string{"heard"}}})
	check.Equal(t, b.State(), "{}")
	check.Mentions(t, a.Apply(rig.Rewind("run:2")).Plan.Warnings, "stay undone")
	check.Equal(t, b.State(), "{}")
	a.Apply(rig.Rewind(taken.RewindEntryID))
	check.Equal(t, b.State(), `{"heard":"two"}`)
}

func TestACascadeRestoresAFileThatTwoAgentsChanged(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	r.Write("work/f", "1\n2\n3\n4\n5\n")
	a := r.Deploy("a", "workspace: ./work\nplugins: [{wasm: 'builtin:messages'}, {wasm: 'builtin:files', files: write}]")
	r.Write("b.yaml", "rules: [{call: {tool: edit_file, args: {path: f, old: '5', new: b}}}, {reply: ok}]")
	check.Must(r.DeployText("b", "name: b\nmodel: scripted:b.yaml\ntriggers: [{type: message, topic: b}]\n"+rig.Files))(t)
	a.Say(`calls [{"tool":"edit_file","args":{"path":"f","old":"1","new":"a"}},{"tool":"send_message","args":{"topic":"b","text":"go"}}]`)
	check.Equal(t, r.File("work/f"), "a\n2\n3\n4\nb\n")

	a.Apply(rig.Undo(1), rig.Cascade)
	check.Equal(t, r.File("work/f"), "1\n2\n3\n4\n5\n")
}

func TestACascadeWithdrawsAQueuedMessage(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := relay(r, "a")
	b := relay(r, "b")
	b.Suspend()
	a.Say("relay b hello")
	check.Equal(t, a.Apply(rig.Undo(1), rig.Cascade).Plan.Told[0].Action, "withdraw")
	check.Equal(t, b.Status().Queued, 0)
	check.Equal(t, b.Status().State, "suspended")
	a.Apply(rig.Redo())
	b.Resume()
	check.Equal(t, b.Status().Runs, 1)
	check.Contains(t, string(b.Entries("trigger_event")[0].Data), `"from":"a","from_run":1`)
}

func TestNoPathRepeatsWhatAMessageLedTo(t *testing.T) {
	t.Parallel()
	const charges = "rules:\n  - {when: {event: 'from the agent', turn: 1}, call: {tool: charge, args: {}}}\n"
	r := rig.Served(t, rig.Options{Script: strings.Replace(rig.Script, "rules:\n", charges, 1)})
	b := r.Deploy("b", `triggers: [{type: message, topic: news}]
plugins:
  - wasm: builtin:http
    http: [$OUTSIDE/]
    tools:
      charge: {request: {url: $OUTSIDE/charge, json: {}}, compensate: {tool: refund}}
      refund: {request: {url: $OUTSIDE/refund, json: {}}}`)
	a := r.Deploy("a", "plugins: [{wasm: 'builtin:messages'}]")
	a.Say("relay news hello")
	check.Fails(t, fault.EffectStands)(a.Try(rig.Rewind("run:1"), rig.Rerun))
	check.Fails(t, fault.EffectStands)(a.Try(rig.Rewind("run:1"), rig.Rerun, rig.Cascade))

	// The receiver's own re-run of the message goes with the message.
	b.Apply(rig.Undo(1), rig.Rerun, rig.Compensate)
	check.Equal(t, b.Status().Runs, 2)
	a.Apply(rig.Undo(1), rig.Cascade)
	check.Empty(t, b.Roles())
	check.Equal(t, b.Statuses(), []string{"compensated", "needs_compensation"})
	a.Say("hello")
	check.Contains(t, r.Prompt().System(), "but use the tools as usual for new work: charge to 127.0.0.1")

	a.Apply(rig.Redo())
	a.Apply(rig.Revert("run:1"), rig.Rerun, rig.Cascade, rig.Compensate)
	check.Equal(t, b.Status().Runs, 3)
	check.Equal(t, b.Statuses(), []string{"compensated", "compensated", "done"})
}
