package rewind_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// game plays random runs and operations on a journal and on the oracle.
type game struct {
	testjournal.Process
	*oracle
	random  *rand.Rand
	horizon int64
}

func TestPlannerAgreesWithReplay(t *testing.T) {
	testjournal.Each(t, func(t *testing.T, where *dsn.DSN) {
		store, seeds := testjournal.Open(t, where), uint64(3)
		if testing.Short() {
			seeds = 1
		} else if *where == (dsn.DSN{}) {
			seeds = 40
		}
		for seed := range seeds {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				g := &game{
					Process: testjournal.Deploy(t, store, fmt.Sprintf("{name: p%d, world: {a: world}, max_consecutive_failures: 0}", seed)),
					oracle:  &oracle{dead: flags{}, before: map[int64]flags{}}, random: rand.New(rand.NewPCG(seed, 7)), horizon: 1,
				}
				g.sync(nil)
				for range 60 {
					g.move()
					g.compare()
				}
				g.transfer()
				g.compare()
			})
		}
	})
}

func pick[T any](g *game, from ...T) T { return from[g.random.IntN(len(from))] }

func (g *game) sync(next flags) {
	g.Read(func(tx *journal.Tx) { g.follow(tx.After(g.head(), 1000), next) })
}

func (g *game) move() {
	mode := pick(g, "both", "both", "both", "conversation_only", "code_only", "files_only", "summarize")
	switch n := g.random.IntN(100); {
	case n < 42 || g.head() < 10:
		g.run()
	case n < 47:
		g.Write(func(tx *journal.Tx) { tx.Append(0, g.write(0)) })
		g.sync(nil)
	case n < 62:
		g.rewindSomewhere(mode)
	case n < 76:
		g.revertSomething(mode)
	case n < 85:
		g.undo(pick(g, "both", "conversation_only"), pick(g, 1, 1, 2, 99))
	case n < 94:
		g.redo()
	case n < 96:
		next := g.rewind(1, "fresh")
		g.record("fresh", next, false)
		g.Write(func(tx *journal.Tx) { process.Forget(tx, "test") })
		g.sync(next)
	default:
		g.prune()
	}
}

func (g *game) write(batch int64) record.Write {
	w := record.Write{Key: pick(g, "a", "b", "c", "d"), Batch: batch, Deleted: g.random.IntN(5) == 0}
	if !w.Deleted {
		w.Value = json.RawMessage(pick(g, "null", "1.10", `""`, "9007199254740993", fmt.Sprint(g.head())))
	}
	return w
}

func (g *game) run() {
	g.Write(func(tx *journal.Tx) {
		g.Begin(tx, "hello")
		run := tx.P.Runs
		for range g.random.IntN(3) {
			tx.Append(run, record.ToolCall{Tool: "t"})
			if g.random.IntN(6) == 0 {
				tx.Append(0, g.write(0))
			}
			if g.random.IntN(3) == 0 {
				g.Must(process.AddEffect(tx, &record.Effect{ID: uuid.New(), Run: run, Exchange: record.Exchange{Outcome: record.Done}}))
			}
			read := tx.Pointer(record.Key{Name: pick(g, "a", "b", "c", "d")})
			if first := tx.Append(run, g.write(0)); g.random.IntN(2) == 0 {
				tx.Append(run, g.write(first))
			}
			tx.Append(run, record.ToolResult{Tool: "t", Reads: []record.Read{{Key: read.Key.Name, Seq: read.Seq}}})
		}
		if g.random.IntN(6) == 0 {
			g.Must(process.FailRun(tx, record.Failure{ErrorType: record.FailureModel, Error: "no"}))
		} else {
			g.Reply(tx, "ok")
		}
	})
	g.sync(nil)
}

// somewhere returns a target that is not pruned, and the entry that it means.
func (g *game) somewhere() (journal.Entry, int64) {
	e := pick(g, g.entries[g.horizon-1:]...)
	var data struct{ Batch int64 }
	if _ = json.Unmarshal(e.Data, &data); data.Batch != 0 {
		return e, data.Batch
	}
	return e, e.Seq
}

func (g *game) rewindSomewhere(mode string) {
	e, seq := g.somewhere()
	plan := g.apply(wire.Request{Operation: wire.Rewind, TargetEntryID: e.ID, Mode: mode}, mode, g.rewind(seq, mode), e.Type == "rewind" && mode != "summarize")
	var talk, code int64
	for _, e := range g.entries[seq-1 : g.head()-1] {
		switch e.Type {
		case "trigger_event", "invocation_result":
			talk++
		case "tool_call", "tool_result", "context_update", "state_transition":
			code++
		}
	}
	if got, want := [3]int64{plan.EntriesAffected, plan.ConversationEntriesAffected, plan.CodeEntriesAffected}, [3]int64{g.head() - seq, talk, code}; got != want {
		g.T.Fatalf("the plan counts %v, want %v", got, want)
	}
}

func (g *game) revertSomething(mode string) {
	if len(g.ops) > 0 && g.random.IntN(3) == 0 {
		op := pick(g, g.ops...)
		req := wire.Request{Operation: wire.Revert, TargetEntryID: g.entries[op.seq-1].ID, Mode: mode}
		if op.seq < g.horizon {
			g.refused(req, fault.EntryPruned)
		} else {
			g.apply(req, mode, g.revertOp(op, mode), mode != "summarize")
		}
		return
	}
	if e, _ := g.somewhere(); e.Run != 0 {
		req := wire.Request{Operation: wire.Revert, TargetEntryID: fmt.Sprintf("run:%d", e.Run), Mode: mode}
		runs := []int64{e.Run}
		if req.WithDependents = mode == "both" && g.random.IntN(2) == 0; req.WithDependents {
			runs = g.withDependents(runs)
		}
		g.apply(req, mode, g.revertRuns(runs, mode), false)
	}
}

func (g *game) undo(mode string, count int) {
	req := wire.Request{Operation: wire.Undo, Mode: mode, Count: &count}
	turns := g.view(g.dead, journal.End).turns
	turns = turns[max(0, len(turns)-count):]
	switch {
	case len(turns) == 0:
		g.refused(req, fault.NothingToUndo)
	case slices.ContainsFunc(g.entries[:g.horizon-1], func(e journal.Entry) bool { return e.Run == turns[0] }):
		g.refused(req, fault.EntryPruned)
	default:
		g.apply(req, mode, g.revertRuns(turns, mode), false)
	}
}

func (g *game) redo() {
	req := wire.Request{Operation: wire.Redo}
	switch op := g.redoable(); {
	case op == nil:
		g.refused(req, fault.NothingToRedo)
	case op.seq < g.horizon:
		g.refused(req, fault.EntryPruned)
	default:
		var entry record.Rewind
		_ = json.Unmarshal(g.entries[op.seq-1].Data, &entry)
		if entry.Mode == "summarize" || entry.Mode == "fresh" {
			entry.Mode = "both"
		}
		g.apply(req, entry.Mode, g.revertOp(op, "both"), true)
	}
}

func (g *game) prune() {
	if e, _ := g.somewhere(); e.Run != 0 {
		g.Read(func(tx *journal.Tx) {
			run, _ := tx.Run(e.Run)
			g.horizon = run.FirstSeq
		})
		g.Prune(g.horizon)
		g.sync(nil)
	}
}

func (g *game) refused(req wire.Request, code fault.Code) {
	g.Read(func(tx *journal.Tx) {
		if _, err := rewind.Plan(tx.Snapshot, req, 0); !fault.Is(err, code) {
			g.T.Fatalf("%+v: got %v, want %s", req, err, code)
		}
	})
}

func (g *game) apply(req wire.Request, mode string, next flags, reverser bool) (plan journal.Plan) {
	was, will := g.view(g.dead, journal.End), g.view(next, journal.End)
	g.record(mode, next, reverser)
	g.Write(func(tx *journal.Tx) {
		draft, err := rewind.Plan(tx.Snapshot, req, 0)
		if err != nil {
			g.T.Fatalf("%+v: %v", req, err)
		}
		plan = draft.Plan()
		g.Commit(tx, draft)
	})
	g.sync(next)

	for _, change := range plan.State {
		if was.state[change.Key] != string(change.Before) || bytes.Equal(change.Before, change.After) {
			g.T.Fatalf("%+v: the plan has %+v, and the state was %v", req, change, was.state)
		}
		if was.state[change.Key] = string(change.After); change.After == nil {
			delete(was.state, change.Key)
		}
	}
	missing := func(from, in []int64) int64 {
		return int64(len(slices.DeleteFunc(slices.Clone(from), func(seq int64) bool { return slices.Contains(in, seq) })))
	}
	if !maps.Equal(was.state, will.state) || plan.MessagesRemoved != missing(was.messages, will.messages) ||
		plan.MessagesRestored != missing(will.messages, was.messages) ||
		int64(plan.Totals.Effects) != missing(was.marked, will.marked)+missing(will.marked, was.marked) {
		g.T.Fatalf("%+v: the plan %+v does not lead to %+v", req, plan, will)
	}
	return plan
}

// compare holds the present view, and one in the past, against the oracle's.
func (g *game) compare() {
	_, past := g.somewhere()
	g.Read(func(tx *journal.Tx) {
		for before, dead := range map[int64]flags{journal.End: g.dead, past: g.before[past]} {
			want, got := g.view(dead, before), view{state: map[string]string{}}
			for key, value := range tx.State(before) {
				got.state[key] = string(value)
			}
			for _, m := range tx.Conversation(before, 0) {
				got.messages = append(got.messages, m.Seq)
			}
			window := tx.Conversation(before, 3)
			if !maps.Equal(got.state, want.state) || !slices.Equal(got.messages, want.messages) ||
				len(window) != min(3, len(want.messages)) || len(window) > 0 && window[0].Seq != want.messages[len(want.messages)-len(window)] {
				g.T.Fatalf("before %d: got %+v, want %+v", before, got, want)
			}
		}
		var marked []int64
		for _, e := range slices.Backward(tx.OpenEffects(1000)) {
			marked = append(marked, e.Seq)
		}
		if want := g.view(g.dead, journal.End).marked; !slices.Equal(marked, want) {
			g.T.Fatalf("marked %v, want %v", marked, want)
		}
	})
}

// transfer moves the game to a copy that went through an export. Importing verifies.
func (g *game) transfer() {
	var file bytes.Buffer
	g.Read(func(tx *journal.Tx) {
		if problems := tx.Verify().Problems; len(problems) > 0 || tx.Export(&file) != nil {
			g.T.Fatal(problems, tx.Err())
		}
	})
	g.Name += "-copy"
	if err := g.Store.Import(g.T.Context(), &file, g.Name, func(*journal.Tx) error { return nil }); err != nil {
		g.T.Fatal(err)
	}
	for range 10 {
		g.move()
		g.compare()
	}
}
