package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
)

func pricing(w *world, name string) agent {
	a := w.deploy(name, "")
	a.say("set discount_pct to 10")
	a.say("set discount_pct to 90")
	return a
}

func TestTheWorkedStory(t *testing.T) {
	for _, journal := range []string{"sqlite", "memory", "postgres"} {
		t.Run(journal, func(t *testing.T) {
			t.Parallel()
			if journal == "postgres" {
				journal = testjournal.Postgres(t)
			}
			w := newWorld(t, func(o *host.Options) { o.Journal = journal })
			a := pricing(w, "pricing")
			w.equal(a.types(9), "[trigger_event invocation_start tool_call context_update tool_result invocation_result checkpoint]")
			plan := a.plan(host.Rewind("run:2"))
			w.equal(plan.Summary, "rewind (both): 7 entries affected (2 conversation, 3 code/state).")
			w.equal(plan.EntriesTotal, 16)
			w.equal(string(must(json.Marshal(plan.State))(w)), `[{"key":"discount_pct","before":90,"after":10}]`)

			result := a.apply(host.Rewind("run:2"), func(op *host.Operation) { op.PlanID, op.Actor = plan.PlanID, "ops" })
			w.equal(a.types(16), "[state_transition rewind state_transition checkpoint]")
			w.equal([]any{result.EntriesAffected, result.ContextKeys, result.ConversationMessages, result.State}, "[7 [discount_pct] 2 running]")
			w.equal(a.state(), `{"discount_pct":10}`)
			e := w.heard("process.rewound")
			w.equal([]any{e.Process, e.TargetEntryID, e.Mode, e.Actor, e.EntriesAffected, e.Severity}, []any{"pricing", plan.TargetEntryID, "both", "ops", 7, "warning"})

			w.equal(a.apply(host.Rewind(result.RewindEntryID), mode(host.CodeOnly)).EntriesAffected, 3)
			w.equal(a.state(), `{"discount_pct":90}`)
			w.equal(a.roles(), "[user assistant]")
		})
	}
}

func TestModes(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	for name, want := range map[string]string{
		host.ConversationOnly: `{"discount_pct":90}[user assistant]`,
		host.CodeOnly:         `{"discount_pct":10}[user assistant user assistant]`,
		host.FilesOnly:        `{"discount_pct":90}[user assistant user assistant]`,
		host.Summarize:        `{"discount_pct":90}[user assistant user assistant system]`,
	} {
		a := pricing(w, name)
		a.apply(host.Rewind("run:2"), mode(name))
		w.equal(fmt.Sprint(a.state(), a.roles()), want)
		w.equal(a.say("hello").Response, "ok")
	}
	note := must(w.Conversation(w.ctx, host.Summarize, "", 3))(w)[0].Content
	if !regexp.MustCompile(`^\[rewind summary] Skipped interval \S+Z -> \S+Z containing 1 checkpoint, 1 context_update, 1 invocation_result, `).MatchString(note) {
		t.Error(note)
	}
}

func TestStopStartAndFresh(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := pricing(w, "p")
	w.equal(must(w.Stop(w.ctx, "p", host.ControlOptions{}))(w).State, "stopped")
	w.fails("PROCESS_STOPPED")(w.Send(w.ctx, "p", "hello", ""))
	must(w.Start(w.ctx, "p", host.StartOptions{}))(w)
	plan := a.plan(host.Rewind("run:2"))
	w.equal([]any{plan.Summary, plan.EntriesTotal}, "[rewind (both): 13 entries affected (2 conversation, 7 code/state). 22]")

	must(w.Stop(w.ctx, "p", host.ControlOptions{}))(w)
	w.equal(a.apply(host.Rewind("run:2")).State, "stopped")
	must(w.Start(w.ctx, "p", host.StartOptions{Fresh: true}))(w)
	w.equal(fmt.Sprint(a.state(), a.roles()), "{}[]")
	a.apply(host.Redo())
	w.equal(a.state(), `{"discount_pct":10}`)

	a = w.deploy("p", "journal: {recover_on_start: false}")
	w.equal(a.state(), `{"discount_pct":10}`)
	must(w.Stop(w.ctx, "p", host.ControlOptions{}))(w)
	must(w.Start(w.ctx, "p", host.StartOptions{}))(w)
	w.equal(a.state(), "{}")
}

func TestTargets(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "world: {k: start}\nplugins: [{wasm: KIT, state: write}]")
	a.say("set k to 1")
	second := a.call("add", `{"key":"k"}`)
	w.contains(second, "done")
	entries := a.entries("")
	trigger := entries[9]
	for _, target := range []string{"run:2", trigger.ID, trigger.ID[:8], trigger.Timestamp.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano)} {
		w.equal(a.plan(host.Rewind(target)).TargetEntryID, trigger.ID)
	}
	for target, code := range map[string]string{
		"run:3": "ENTRY_NOT_FOUND", "run:0": "ENTRY_NOT_FOUND", trigger.ID[:4]: "ENTRY_NOT_FOUND", "2999-01-01T00:00:00Z": "ENTRY_NOT_FOUND",
		"yesterday": "ENTRY_NOT_FOUND", "run:x": "INVALID_FIELD", "run:1..2": "INVALID_FIELD", "": "MISSING_FIELD",
	} {
		w.fails(code)(a.try(host.Rewind(target)))
	}
	w.fails("INVALID_FIELD")(a.try(host.Rewind("run:1"), mode("sideways")))
	w.equal(len(a.entries("")), len(entries))

	cut := a.apply(host.Rewind(entries[12].ID))
	w.contains(fmt.Sprint(cut.Plan.Warnings), "cuts run 2")
	w.equal(a.say("hello").Response, "ok")
	a.apply(host.Rewind(entries[0].ID))
	w.equal(a.state(), `{"k":"start"}`)
	w.contains(fmt.Sprint(a.plan(host.Rewind("run:2")).Warnings), "Run 1 was undone, and comes back")
}

func TestARewindCrossesTheWindowAndSurvivesARestart(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "context: {conversation_max_messages: 5}")
	for i := 1; i <= 8; i++ {
		a.say(fmt.Sprint("turn ", i))
	}
	then := w.model.Prompts()[3]
	a.apply(host.Rewind("run:4"))
	w.restart()
	a.say("turn 4")
	w.equal(w.prompt(), then)
	w.equal(len(then.Messages), 5)
}

func TestARewindWaitsForTheRunOrChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "plugins: [{wasm: KIT, state: write, limits: {timeout: 10m}}]")
	a.say("set k to 1")
	stuck := a.send(`call set {"key":"k","value":2,"then":"loop"}`)
	queued := a.send("set j to 3")
	w.eventually("the call", func() bool { return len(a.entries("tool_call")) == 2 })

	before := a.status().LastSeq
	w.fails("REWIND_BUSY")(a.try(host.Rewind("run:1"), func(op *host.Operation) { op.WaitTimeout = new(0.0) }))
	w.equal(a.types(before), "[]")

	a.apply(host.Rewind("run:1"), func(op *host.Operation) { op.Interrupt = true })
	w.equal(a.wait(stuck).ErrorType, "interrupted")
	w.equal(a.wait(queued).Status, "completed")
	w.equal(a.state(), `{"j":3}`)

	slow := a.send(`call set {"key":"k","value":4,"sleep_ms":500}`)
	a.until("the run", func(s host.Status) bool { return s.Runs == 4 })
	a.apply(host.Rewind("run:3"))
	w.equal(a.wait(slow).Status, "completed")
	w.equal(a.state(), `{}`)
}

func TestStalePlansAndRepeatedRequests(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := pricing(w, "p")
	plan := a.plan(host.Undo(1))
	a.say("set note to 1")
	w.fails("PLAN_STALE")(a.try(host.Undo(1), func(op *host.Operation) { op.PlanID = plan.PlanID }))

	once := func(op *host.Operation) { op.RequestID = "r1" }
	first := a.apply(host.Undo(1), once)
	w.equal(a.apply(host.Undo(1), once).RewindEntryID, first.RewindEntryID)
	a.signal("undo", `{"request_id":"r1"}`)
	a.signal("message", `{"text":"hello","event_id":"after"}`)
	a.until("the message", func(s host.Status) bool { return s.Runs == 4 })
	w.equal([]any{a.status().Rewinds, a.state(), first.Prefill}, `[1 {"discount_pct":90} set note to 1]`)
}

func TestUndoAndRedo(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	a := w.deploy("p", "")
	w.fails("NOTHING_TO_UNDO")(a.try(host.Undo(1)))
	w.fails("NOTHING_TO_REDO")(a.try(host.Redo()))
	w.fails("INVALID_FIELD")(a.try(host.Undo(0)))
	a.say("set k to 1")
	w.equal(a.say("please break").Error != "", true)
	must(w.SetState(w.ctx, "p", map[string]json.RawMessage{"operator": json.RawMessage("null")}, ""))(w)
	a.say("set k to walrus")
	view := fmt.Sprint(a.state(), a.roles())

	w.equal(a.apply(host.Undo(1)).Prefill, "set k to walrus")
	w.equal(a.apply(host.Undo(1)).Prefill, "please break")
	w.equal(fmt.Sprint(a.state(), a.roles()), `{"k":1,"operator":null}[user assistant]`)
	w.equal(len(must(w.Search(w.ctx, "p", host.SearchQuery{Text: "walrus"}))(w)), 0)
	w.equal(must(w.Search(w.ctx, "p", host.SearchQuery{Text: "walrus", IncludeUndone: true}))(w)[0].Undone, true)

	a.apply(host.Redo())
	a.apply(host.Redo())
	w.equal(fmt.Sprint(a.state(), a.roles()), view)
	w.fails("NOTHING_TO_REDO")(a.try(host.Redo()))
	w.equal(a.apply(host.Undo(99)).Prefill, "set k to 1")
	w.equal(a.state(), `{"operator":null}`)
}

func TestTheHookRunsBeforeTheProcessResumes(t *testing.T) {
	t.Parallel()
	var w *world
	seen := make(chan string, 9)
	w = newWorld(t, func(o *host.Options) {
		o.OnRewind = func(ctx context.Context, r host.Rewound) error {
			s, err := w.Status(ctx, r.Process)
			seen <- fmt.Sprint(r.Undone, r.Restored, s.State)
			return err
		}
	})
	a := pricing(w, "p")
	a.apply(host.Rewind("run:1"))
	a.apply(host.Redo())
	w.equal(<-seen+<-seen, "[1 2] []suspended[] [1 2]suspended")
}

func TestPlansNeedNoTemporal(t *testing.T) {
	long(t)
	t.Parallel()
	w := newWorld(t)
	online := pricing(w, "p").plan(host.Rewind("run:2"))
	w.ok(w.Close())
	w.options.Client = nil
	w.open()
	a := agent{w, "p"}
	w.equal(a.plan(host.Rewind("run:2")).PlanID, online.PlanID)
	w.fails("UNAVAILABLE")(a.try(host.Rewind("run:2")))
}
