package rewind_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// rerunGame holds the inbox against a list.
type rerunGame struct {
	*game
	queue []string
	// texts and effects hold each run's event, and whether it had an effect.
	texts   map[int64]string
	effects map[int64]bool
}

func TestRerunsAgreeWithReplay(t *testing.T) {
	eachSeed(t, func(t *testing.T, store *journal.Store, random *rand.Rand) {
		g := &rerunGame{game: newGame(t, store, random), texts: map[int64]string{}, effects: map[int64]bool{}}
		for move := range 60 {
			switch n := random.IntN(10); {
			case n < 2 || len(g.queue) == 0:
				g.queue = append(g.queue, fmt.Sprint("message ", move))
				g.Queue(g.queue[len(g.queue)-1])
			case n < 7 || len(g.texts) == 0:
				g.runNext()
			default:
				g.rerun(pick(g.game, "both", "both", "conversation_only", "code_only"))
			}
			if got := g.Queued(); !slices.Equal(got, g.queue) {
				t.Fatalf("move %d: the inbox holds %q, want %q", move, got, g.queue)
			}
			g.compare()
		}
	})
}

func (g *rerunGame) runNext() {
	effect := g.random.IntN(5) == 0
	run := g.RunNext(testjournal.Call{Writes: []record.Write{g.write(0)}, Effect: effect})
	g.texts[run], g.effects[run], g.queue = g.queue[0], effect, g.queue[1:]
	g.sync(nil)
}

func (g *rerunGame) rerun(mode string) {
	c := g.choose(mode)
	c.req.Rerun, c.req.RepeatEffects = true, g.random.IntN(3) == 0
	except := g.random.Int64N(int64(len(g.texts)) + 1)
	if except != 0 {
		c.req.Except = []string{fmt.Sprintf("run:%d", except)}
	}
	// A run goes again if its event is taken out of the conversation or of the state.
	var runs []int64
	var texts []string
	for _, e := range g.entries {
		dies := func(plane record.Plane) bool { return c.next[flag{plane, e.Seq}] && !g.dead[flag{plane, e.Seq}] }
		if e.Type == "trigger_event" && e.Run != except && (dies(record.Conversation) || dies(record.State)) {
			runs, texts = append(runs, e.Run), append(texts, g.texts[e.Run])
		}
	}
	repeats := !c.req.RepeatEffects && slices.ContainsFunc(runs, func(run int64) bool { return g.effects[run] })

	draft := operate(g.Process, c.req, func(tx *journal.Tx, _ *rewind.Draft, seq int64) {
		op, _ := tx.OperationBefore(seq + 1)
		// A retried step must not queue the events twice.
		for range 2 {
			events, warning := rewind.Rerun(tx.Snapshot, op)
			if warning != "" {
				g.T.Fatal(warning)
			}
			tx.Requeue(events)
		}
	})
	if planned := draft.Plan().Rerun; !slices.Equal(planned, runs) || fault.Is(draft.Refusal, fault.EffectStands) != repeats {
		g.T.Fatalf("%+v: the plan runs %v again, want %v; the refusal is %v", c.req, planned, runs, draft.Refusal)
	}
	if !repeats {
		g.record(mode, c.next, c.reverser)
		g.sync(c.next)
		g.queue = append(texts, g.queue...)
	}
}
