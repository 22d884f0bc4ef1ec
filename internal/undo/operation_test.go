package undo_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// oneTurn and twoTurns are the roles of a conversation.
var (
	oneTurn  = []string{"user", "assistant"}
	twoTurns = slices.Repeat(oneTurn, 2)
)

// view is what an agent's next run would see.
type view struct {
	State string
	Roles []string
}

func viewOf(a rig.Agent) view { return view{State: a.State(), Roles: a.Roles()} }

func TestTheWorkedStory(t *testing.T) {
	t.Parallel()
	rig.EachJournal(t, func(t *testing.T, r *rig.Rig) {
		a := r.Pricing("pricing")
		check.Equal(t, a.TypesAfter(9), []string{
			"trigger_event", "invocation_start", "tool_call", "context_update", "tool_result", "invocation_result", "checkpoint",
		})
		plan := a.Plan(rig.Rewind("run:2"))
		check.Equal(t, plan.Summary, "rewind (both): 7 entries affected (2 conversation, 3 code/state).")
		check.Equal(t, plan.EntriesTotal, 16)
		check.Equal(t, plan.State, []journal.StateChange{{Key: "discount_pct", Before: []byte("90"), After: []byte("10")}})

		result := a.Apply(rig.Rewind("run:2"), rig.PlanID(plan.PlanID), func(req *wire.Request) { req.Actor = "ops" })
		check.Equal(t, a.TypesAfter(16), []string{"state_transition", "rewind", "state_transition", "checkpoint"})
		check.Equal(t, result.EntriesAffected, 7)
		check.Equal(t, result.ContextKeys, []string{"discount_pct"})
		check.Equal(t, result.ConversationMessages, 2)
		check.Equal(t, result.State, "running")
		check.Equal(t, a.State(), `{"discount_pct":10}`)
		check.Equal(t, r.Heard("process.rewound"), journal.Event{
			Type:            "process.rewound",
			Severity:        "warning",
			Process:         "pricing",
			Actor:           "ops",
			TargetEntryID:   plan.TargetEntryID,
			Mode:            "both",
			EntriesAffected: 7,
		}, cmpopts.IgnoreFields(journal.Event{}, "ID", "Timestamp", "Message", "Subject"))

		check.Equal(t, a.Apply(rig.Rewind(result.RewindEntryID), rig.Mode(rewind.CodeOnly)).EntriesAffected, 3)
		check.Equal(t, viewOf(a), view{State: `{"discount_pct":90}`, Roles: oneTurn})
	})
}

func TestModes(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	for mode, want := range map[string]view{
		rewind.ConversationOnly: {State: `{"discount_pct":90}`, Roles: oneTurn},
		rewind.CodeOnly:         {State: `{"discount_pct":10}`, Roles: twoTurns},
		rewind.FilesOnly:        {State: `{"discount_pct":90}`, Roles: twoTurns},
		rewind.Summarize:        {State: `{"discount_pct":90}`, Roles: slices.Concat(twoTurns, []string{"system"})},
	} {
		a := r.Pricing(mode)
		a.Apply(rig.Rewind("run:2"), rig.Mode(mode))
		check.Equal(t, viewOf(a), want)
		check.Equal(t, a.Say("hello").Response, "ok")
	}
	note := check.Must(r.Conversation(r.Ctx, rewind.Summarize, "", 3))(t)[0].Content
	want := regexp.MustCompile(`^\[rewind summary] Skipped interval \S+Z -> \S+Z containing 1 checkpoint, 1 context_update, 1 invocation_result, `)
	if !want.MatchString(note) {
		t.Errorf("the note is %q", note)
	}
}

func TestValuesAndVariablesAreRewoundExactly(t *testing.T) {
	t.Parallel()
	const first = `{"a":[9007199254740993,1.10,"","\u0000🧵"],"n":null}`
	a := rig.Served(t).Deploy("p", "plugins: [{wasm: $KIT, state: write}]")
	a.Say(`calls [{"tool":"set","args":{"key":"a","value":[9007199254740993,1.10,"","\u0000🧵"]}},` +
		`{"tool":"set","args":{"key":"n","value":null}},{"tool":"var_set","args":{"key":"v","value":"one"}}]`)
	check.Equal(t, a.State(), first)
	a.Say(`calls [{"tool":"delete","args":{"key":"n"}},{"tool":"set","args":{"key":"a","value":0}},{"tool":"var_set","args":{"key":"v","value":"two"}}]`)
	check.Equal(t, a.State(), `{"a":0}`)

	plan := a.Apply(rig.Undo(1)).Plan
	check.Equal(t, plan.State[1], journal.StateChange{Key: "n", After: []byte("null")})
	check.Equal(t, plan.Variables, []journal.VariableChange{{Plugin: "conformance", Name: "v"}})
	check.Equal(t, a.State(), first)
	check.Contains(t, a.Call("var_get", `{"key":"v"}`), "one")
}

func TestTargets(t *testing.T) {
	t.Parallel()
	a := rig.Served(t).Deploy("p", "world: {k: start}\nplugins: [{wasm: $KIT, state: write}]")
	a.Say("set k to 1")
	check.Contains(t, a.Call("add", `{"key":"k"}`), "done")
	entries := a.Entries("")
	second := entries[9]
	inAnotherZone := second.Timestamp.In(time.FixedZone("", 3600)).Format(time.RFC3339Nano)
	for _, target := range []string{"run:2", second.ID, second.ID[:8], inAnotherZone} {
		check.Equal(t, a.Plan(rig.Rewind(target)).TargetEntryID, second.ID)
	}
	for target, code := range map[string]fault.Code{
		"run:3":                fault.EntryNotFound,
		"run:0":                fault.EntryNotFound,
		second.ID[:4]:          fault.EntryNotFound,
		"2999-01-01T00:00:00Z": fault.EntryNotFound,
		"yesterday":            fault.EntryNotFound,
		"run:x":                fault.InvalidField,
		"run:1..2":             fault.InvalidField,
		"":                     fault.MissingField,
	} {
		check.Fails(t, code)(a.Try(rig.Rewind(target)))
	}
	check.Fails(t, fault.InvalidField)(a.Try(rig.Rewind("run:1"), rig.Mode("sideways")))
	check.Equal(t, a.Entries(""), entries)

	check.Mentions(t, a.Apply(rig.Rewind(entries[12].ID)).Plan.Warnings, "cuts run 2")
	check.Equal(t, a.Say("hello").Response, "ok")
	a.Apply(rig.Rewind(entries[0].ID))
	check.Equal(t, a.State(), `{"k":"start"}`)
	check.Mentions(t, a.Plan(rig.Rewind("run:2")).Warnings, "Run 1 was undone, and comes back")
}

func TestUndoAndRedo(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "")
	check.Fails(t, fault.NothingToUndo)(a.Try(rig.Undo(1)))
	check.Fails(t, fault.NothingToRedo)(a.Try(rig.Redo()))
	check.Fails(t, fault.InvalidField)(a.Try(rig.Undo(0)))
	a.Say("set k to 1")
	check.Contains(t, a.Say("please break").Error, "the model broke")
	check.Must(r.SetState(r.Ctx, "p", map[string]json.RawMessage{"operator": []byte("null")}, ""))(t)
	a.Say("set k to walrus")
	before := viewOf(a)

	check.Equal(t, a.Apply(rig.Undo(1)).Prefill, "set k to walrus")
	check.Equal(t, a.Apply(rig.Undo(1)).Prefill, "please break")
	check.Equal(t, viewOf(a), view{State: `{"k":1,"operator":null}`, Roles: oneTurn})
	check.Empty(t, check.Must(r.Search(r.Ctx, "p", service.SearchQuery{Text: "walrus"}))(t))
	check.Equal(t, check.Must(r.Search(r.Ctx, "p", service.SearchQuery{Text: "walrus", IncludeUndone: true}))(t)[0].Undone, true)

	a.Apply(rig.Redo())
	a.Apply(rig.Redo())
	check.Equal(t, viewOf(a), before)
	check.Fails(t, fault.NothingToRedo)(a.Try(rig.Redo()))
	check.Equal(t, a.Apply(rig.Undo(99)).Prefill, "set k to 1")
	check.Equal(t, a.State(), `{"operator":null}`)
}

func TestRevertShowsHowDataSpread(t *testing.T) {
	t.Parallel()
	r := rig.Served(t)
	a := r.Deploy("p", "context: {state_tool: true, conversation_max_messages: 3}\nplugins: [{wasm: $KIT, state: write}]")
	a.Say("set a to 1")
	a.Say("set b to 2")
	a.Call("add", `{"key":"b","to":"c"}`)
	a.Call("add", `{"key":"c","to":"d"}`)
	a.Say("set b to 7")
	a.Say("set e to 5")
	blame := check.Must(r.Blame(r.Ctx, "p", "c"))(t)
	check.Equal(t, blame.Revert, "run:3")
	check.Equal(t, string(blame.Value), "3")
	check.Equal(t, blame.Run.Trigger, "manual")
	check.Fails(t, fault.NotFound)(r.Blame(r.Ctx, "p", "nothing"))

	plan := a.Apply(rig.Revert("run:2")).Plan
	check.Equal(t, plan.Dependents, []journal.Dependent{{Run: 3, Reads: []string{"b"}}})
	check.Equal(t, plan.Exposed, []journal.Exposed{{Run: 3}, {Run: 4}, {Run: 5}})
	check.Equal(t, a.State(), `{"a":1,"b":7,"c":3,"d":4,"e":5}`)
	check.Equal(t, a.Plan(rig.Revert("run:2")).Refusal.Message, "this would change nothing")
	a.Apply(rig.Redo())
	a.Apply(rig.Revert("run:2"), func(req *wire.Request) { req.WithDependents = true })
	check.Equal(t, a.State(), `{"a":1,"b":7,"e":5}`)
	a.Apply(rig.Revert("run:5..6", "run:1"))
	check.Equal(t, a.State(), `{}`)
}

func TestRerunGoesAheadOfNewerEvents(t *testing.T) {
	t.Parallel()
	a := rig.Served(t).Deploy("shop", rig.Shop{}.Manifest())
	a.Say("set k to 1")
	a.Say("set bad to 1")
	a.Call("charge", `{"order":"A"}`)
	a.Call("mail", `{"text":"hi"}`)
	a.Suspend()
	newer := a.Send("newer")
	check.Fails(t, fault.EffectStands)(a.Try(rig.Rewind("run:1"), rig.Rerun, rig.Compensate))
	a.Apply(rig.Rewind("run:1"), rig.Rerun, rig.Compensate, func(req *wire.Request) { req.Except = []string{"run:2", "run:4"} })
	a.Resume()
	check.Equal(t, a.Wait(newer).Number, 7)
	check.Equal(t, a.State(), `{"k":1}`)
	check.Equal(t, a.Statuses(), []string{"compensated", "needs_compensation", "done"})
}
