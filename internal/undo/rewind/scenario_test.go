package rewind_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// eachSeed plays a game on new journals in memory.
func eachSeed(t *testing.T, play func(*testing.T, *journal.Store, *rand.Rand)) {
	seeds := uint64(25)
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			play(t, testjournal.Memory(t), rand.New(rand.NewPCG(seed, 11)))
		})
	}
}

func newGame(t *testing.T, store *journal.Store, random *rand.Rand) *game {
	g := &game{
		Process: testjournal.Deploy(t, store, "{name: p, world: {a: world}}"),
		oracle:  &oracle{dead: flags{}, before: map[int64]flags{}}, random: random, horizon: 1,
	}
	g.sync(nil)
	return g
}

// operate plans a request, and commits every part unless it is refused. Then it calls
// after, if given, in the same transaction, with the seq of the operation's entry.
func operate(p testjournal.Process, req wire.Request, after func(*journal.Tx, *rewind.Draft, int64)) (draft *rewind.Draft) {
	p.T.Helper()
	p.Write(func(tx *journal.Tx) {
		var err error
		draft, err = rewind.Plan(tx.Snapshot, req, 0)
		if err != nil {
			p.T.Fatalf("%+v: %v", req, err)
		}
		if draft.Refusal != nil {
			return
		}
		seq := tx.P.Head + 1
		p.Commit(tx, draft)
		if after != nil {
			after(tx, draft, seq)
		}
	})
	return draft
}

// choice is an operation, and what the oracle makes of it.
type choice struct {
	req      wire.Request
	next     flags
	reverser bool
}

// choose returns a rewind, or a revert of a run or of an operation. There must be a run.
func (g *game) choose(mode string) choice {
	if len(g.ops) > 0 && g.random.IntN(3) == 0 {
		op := pick(g, g.ops...)
		req := wire.Request{Operation: wire.Revert, TargetEntryID: g.entries[op.seq-1].ID, Mode: mode}
		return choice{req, g.revertOp(op, mode), true}
	}
	e, seq := g.somewhere()
	for e.Run == 0 {
		e, seq = g.somewhere()
	}
	if g.random.IntN(3) == 0 {
		return choice{wire.Request{Operation: wire.Rewind, TargetEntryID: e.ID, Mode: mode}, g.rewind(seq, mode), false}
	}
	req := wire.Request{Operation: wire.Revert, TargetEntryID: fmt.Sprintf("run:%d", e.Run), Mode: mode}
	return choice{req, g.revertRuns([]int64{e.Run}, mode), false}
}
