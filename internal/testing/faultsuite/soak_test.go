//go:build linux

package faultsuite

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

var (
	faults = flag.Int("faults", 4, "how many faults each stack gets")
	seed   = flag.Uint64("seed", 1, "the seed of the faults and of the agents' work")
)

const (
	agents = 20
	// freezeFor is past the time-outs of a heartbeat and of a workflow task.
	freezeFor = 7 * time.Second
)

// operator keeps one agent busy, and remembers what the host acknowledged.
type operator struct {
	*stack
	name    string
	service *service
	random  *rand.Rand

	events  []string
	rewinds []string
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	t.Parallel()
	for name, cluster := range map[string]bool{"embedded": false, "cluster": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStack(t, cluster)
			v := s.newService()
			var operators []*operator
			for i := range agents {
				o := &operator{stack: s, name: fmt.Sprint("agent", i), service: v, random: rand.New(rand.NewPCG(*seed, uint64(i)))}
				s.deploy(o.name, v.url)
				operators = append(operators, o)
			}
			working, rest := context.WithCancel(s.ctx)
			defer rest()
			var all sync.WaitGroup
			for _, o := range operators {
				all.Go(func() { o.work(working) })
			}
			dealt := s.dealFaults()
			rest()
			done := make(chan struct{})
			go func() { all.Wait(); close(done) }()
			s.eventually("the last answers", func() bool {
				s.ready()
				select {
				case <-done:
					return true
				default:
					return false
				}
			})

			totals := map[string]int{}
			for _, o := range operators {
				o.check(totals)
			}
			for what, keys := range v.keys {
				if totals["requests"]++; len(keys) > 1 {
					t.Errorf("the service saw %s %d times", what, len(keys))
				}
			}
			t.Logf("faults: %v; work: %v", dealt, totals)
			if totals["runs"] < agents || totals["requests"] == 0 {
				t.Error("too little was done for the checks to mean anything")
			}
		})
	}
}

// dealFaults lets some work get done between faults, so that each one hits some.
func (s *stack) dealFaults() map[string]int {
	random, dealt := rand.New(rand.NewPCG(*seed, agents)), map[string]int{}
	var victims []*program
	for range *faults {
		from := s.progress()
		s.eventually("progress", func() bool { return s.progress() >= from+10 })
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
		// Every program gets its turn, and so does a freeze, which nil stands for.
		if len(victims) == 0 {
			victims = append(slices.Clone(s.programs), nil)
			random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
		}
		victim := victims[0]
		if victims = victims[1:]; victim != nil {
			dealt["kill "+strings.TrimRight(victim.name, "01")]++
			victim.kill()
			continue
		}
		if victim = s.host; len(s.workers) > 0 {
			victim = s.workers[random.IntN(len(s.workers))]
		}
		dealt["freeze "+strings.TrimRight(victim.name, "01")]++
		victim.signal(syscall.SIGSTOP)
		time.Sleep(freezeFor)
		victim.signal(syscall.SIGCONT)
	}
	return dealt
}

func (s *stack) progress() (runs int64) {
	s.eventually("a listing", func() bool {
		s.ready()
		all, err := s.Processes(s.ctx)
		for _, p := range all {
			runs += p.Runs
		}
		time.Sleep(100 * time.Millisecond)
		return err == nil
	})
	return runs
}

// insist asks until the host answers, as a client with an idempotent request does.
func (o *operator) insist(ask func() error) error {
	for {
		if err := ask(); !fault.Transient(err) && !fault.Is(err, fault.Internal) || o.ctx.Err() != nil {
			return err
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func (o *operator) work(ctx context.Context) {
	for n := 0; ctx.Err() == nil; n++ {
		id := fmt.Sprintf("%s-%d", o.name, n)
		if len(o.events) > 1 && o.random.IntN(4) == 0 {
			o.operate(id)
			continue
		}
		post := `{"method":"POST","url":"%s/%s","body":%q`
		text := calls(
			call("update_state", `{"key":%q,"value":1}`, id),
			call("files", `{"ops":[{"op":"write","path":%q,"content":"x"}]}`, id),
			call("http", post+`,"compensate":{"tool":"undo_http","args":`+post+`}}}`, o.service.url, "do", id, o.service.url, "undo", id),
		)
		if err := o.insist(func() error { _, err := o.Send(o.ctx, o.name, text, id); return err }); err != nil {
			o.t.Error(err)
			return
		}
		if o.events = append(o.events, id); o.random.IntN(3) > 0 {
			_ = o.insist(func() error { _, err := o.Wait(o.ctx, o.name, id); return err })
		}
	}
}

func (o *operator) operate(id string) {
	req := wire.Request{RequestID: id, Compensate: o.random.IntN(2) == 0, WaitTimeout: new(600.0)}
	req.Operation = []string{wire.Undo, wire.Undo, wire.Redo, wire.Rewind, wire.Revert}[o.random.IntN(5)]
	if req.Operation == wire.Rewind || req.Operation == wire.Revert {
		req.TargetEntryID = fmt.Sprint("run:", max(1, len(o.events)-o.random.IntN(5)))
	}
	var result host.Result
	switch err := o.insist(func() (err error) { result, err = o.Apply(o.ctx, o.name, req); return err }); {
	case err == nil:
		o.rewinds = append(o.rewinds, result.RewindEntryID)
	case !fault.Is(err, fault.NothingToUndo) && !fault.Is(err, fault.NothingToRedo) && !fault.Is(err, fault.EntryNotFound):
		o.t.Errorf("%s %s: %v", o.name, req.Operation, err)
	}
}

func (o *operator) check(totals map[string]int) {
	o.eventually(o.name+" idle and running", func() bool {
		s, err := o.Status(o.ctx, o.name)
		return err == nil && s.State == "running" && s.Queued == 0 && s.OpenRun == 0
	})
	var runs []host.Run
	for before := int64(0); before != 1; before = runs[0].Number {
		page, err := o.Runs(o.ctx, o.name, before, 500)
		o.ok(err)
		runs = append(page, runs...)
	}
	// Each run wrote a key and a file named after its event. So a rewind is whole if
	// the live runs, the keys and the files are the same.
	var ran, live []string
	for _, run := range runs {
		if ran = append(ran, run.EventID); len(run.Undone) == 0 {
			live = append(live, run.EventID)
		}
		o.equal([]any{run.EventID, run.Status, run.Error}, []any{run.EventID, "completed", ""})
	}
	o.equal(ran, o.events)
	slices.Sort(live)
	state, err := o.State(o.ctx, o.name, "")
	o.ok(err)
	o.equal(slices.Sorted(maps.Keys(state.Values)), live)
	o.equal(o.files(o.name), live)

	entries, err := o.Journal(o.ctx, o.name, host.JournalQuery{Type: "rewind", Limit: 500})
	o.ok(err)
	var applied []string
	for _, e := range entries {
		applied = append(applied, e.ID)
	}
	o.equal(applied, o.rewinds)
	o.checkEffects(totals)
	o.verify(o.name)
	totals["runs"] += len(runs)
	totals["rewinds"] += len(applied)
}

// checkEffects holds the ledger against what the service saw.
func (o *operator) checkEffects(totals map[string]int) {
	effects, err := o.Effects(o.ctx, o.name, host.EffectQuery{})
	o.ok(err)
	o.equal(len(effects), len(o.events))
	for i, e := range effects {
		sent, reversed := o.service.saw("/do"+o.events[i]), o.service.saw("/undo"+o.events[i])
		if totals["effects "+e.Outcome]++; e.Outcome != "in_doubt" || len(sent) > 0 {
			o.equal(sent, []string{e.ID})
		}
		if e.Status != "compensation_failed" {
			o.equal(len(reversed) == 1, e.Status == "compensated")
		}
		if strings.HasPrefix(e.Status, "compensat") {
			totals[e.Status]++
		}
	}
}
