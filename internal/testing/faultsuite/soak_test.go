//go:build linux

package faultsuite

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/testing/testshell"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

var (
	faults = flag.Int("faults", 4, "how many faults each stack gets")
	burst  = flag.Int("burst", 3, "how many requests each process gets between two faults")
	seed   = flag.Uint64("seed", 1, "the seed of the faults and of the agents' work")
)

// Half of the processes are threads of one agent. Some hold their requests first, and some run
// commands, where bubblewrap works.
const processes = 20

// operator keeps one agent busy, and remembers what the host acknowledged.
type operator struct {
	*stack
	name    string
	service *service
	random  *rand.Rand
	shell   bool
	// due holds a token for each request that it may make.
	due chan struct{}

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
			s.deployWith("shared", "shared/{{thread}}", v.url, "")
			for i := range processes {
				o := &operator{stack: s, name: fmt.Sprint("agent", i), service: v, random: rand.New(rand.NewPCG(*seed, uint64(i))), due: make(chan struct{}, *burst)}
				switch i % 4 {
				case 0:
					if o.shell = i%8 == 0 && testshell.Works(); o.shell {
						s.deployWith(o.name, o.name, v.url, "", "shell: {}")
					} else {
						s.deploy(o.name, v.url)
					}
				case 1:
					s.deployWith(o.name, o.name, v.url, "http: {hold: 1s}")
				default:
					o.name = "shared/" + o.name
				}
				operators = append(operators, o)
			}
			working, rest := context.WithCancel(s.ctx)
			defer rest()
			var all sync.WaitGroup
			for _, o := range operators {
				all.Go(func() { o.work(working) })
			}
			dealt := s.dealFaults(func() { s.getBusy(operators, v) })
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
				totals["requests"]++
				if len(keys) > 1 {
					t.Errorf("the service saw %s %d times", what, len(keys))
				}
			}
			t.Logf("faults: %v; work: %v", dealt, totals)
			if totals["runs"] < processes || totals["requests"] == 0 {
				t.Error("too little was done for the checks to mean anything")
			}
		})
	}
}

// getBusy starts a burst of requests, and returns when it is under way. Work that never let up
// would starve the programs that restart.
func (s *stack) getBusy(operators []*operator, v *service) {
	const again = 10 * time.Second
	var last time.Time
	enough := v.count() + 3**burst
	s.eventually("progress", func() bool {
		s.revive()
		if time.Since(last) > again {
			last = time.Now()
			for _, o := range operators {
				for range cap(o.due) - len(o.due) {
					o.due <- struct{}{}
				}
			}
		}
		return v.count() >= enough
	})
}

// insist asks until the host answers, as a client with an idempotent request does.
func (o *operator) insist(ask func() error) error {
	for {
		if err := ask(); !fault.Transient(err) && !fault.Is(err, fault.Internal) || o.ctx.Err() != nil {
			return err
		}
		time.Sleep(500 * time.Millisecond)
	}
}

func (o *operator) work(ctx context.Context) {
	for n := 0; ; n++ {
		select {
		case <-o.due:
		case <-ctx.Done():
			return
		}
		id := fmt.Sprintf("%s-%d", path.Base(o.name), n)
		if len(o.events) > 1 && o.random.IntN(4) == 0 {
			o.operate(id)
			continue
		}
		post := `{"method":"POST","url":"%s/%s","body":%q`
		steps := []string{
			call("update_state", `{"key":%q,"value":1}`, id),
			call("files", `{"ops":[{"op":"write","path":%q,"content":"x"}]}`, id),
			call("http", post+`,"compensate":{"tool":"undo_http","args":`+post+`}}}`, o.service.url, "do", id, o.service.url, "undo", id),
		}
		if o.shell {
			steps = append(steps, call("run_command", `{"command":%q}`, "echo start >>"+id+"; sleep 0.5; echo end >>"+id))
		}
		text := calls(steps...)
		if err := o.insist(func() error { _, err := o.Send(o.ctx, o.name, text, id); return err }); err != nil {
			o.t.Error(err)
			return
		}
		o.events = append(o.events, id)
		if o.random.IntN(3) > 0 {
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
		return err == nil && s.State == "running" && s.Queued == 0 && s.OpenRun == 0 && s.Held == 0 && s.Problem == ""
	})
	runs := oldestFirst(o, func(r host.Run) int64 { return r.Number }, func(before int64) ([]host.Run, error) {
		return o.Runs(o.ctx, o.name, host.RunsQuery{Before: before, Limit: 500})
	})
	// Each run wrote a key and a file named after its event. So a rewind is whole if
	// the live runs, the keys and the files are the same.
	var ran, live []string
	for _, run := range runs {
		ran = append(ran, run.EventID)
		if len(run.Undone) == 0 {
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
	if o.shell {
		o.checkCommands(live, totals)
	}

	entries := oldestFirst(o, func(e host.Entry) int64 { return e.Seq }, func(before int64) ([]host.Entry, error) {
		return o.Journal(o.ctx, o.name, host.JournalQuery{Type: "rewind", Before: before, Limit: 500})
	})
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

// checkCommands reads what each live run's command added to its file. A kill may cut a command
// short, and none starts twice.
func (o *operator) checkCommands(live []string, totals map[string]int) {
	fates := map[string]string{"x": "commands lost", "xstart\n": "commands cut short", "xstart\nend\n": "commands whole"}
	for _, id := range live {
		content, err := os.ReadFile(filepath.Join(o.dir, "work", o.name, id))
		o.ok(err)
		if fates[string(content)] == "" {
			o.t.Errorf("the file of %s holds %q", id, content)
		}
		totals[fates[string(content)]]++
	}
}

// checkEffects holds the ledger against what the service saw.
func (o *operator) checkEffects(totals map[string]int) {
	effects := oldestFirst(o, func(e host.Effect) int64 { return e.Seq }, func(before int64) ([]host.Effect, error) {
		return o.Effects(o.ctx, o.name, host.EffectQuery{Before: before})
	})
	o.equal(len(effects), len(o.events))
	for i, e := range effects {
		sent, reversed := o.service.saw("/do"+o.events[i]), o.service.saw("/undo"+o.events[i])
		totals["effects "+e.Outcome]++
		switch {
		case e.Outcome == "cancelled":
			o.equal(len(sent), 0)
		case e.Outcome != "in_doubt" || len(sent) > 0:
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

// oldestFirst returns all pages of a listing.
func oldestFirst[T any](o *operator, key func(T) int64, fetch func(before int64) ([]T, error)) (all []T) {
	for before := int64(0); ; before = key(all[0]) {
		page, err := fetch(before)
		o.ok(err)
		if len(page) == 0 {
			return all
		}
		all = append(page, all...)
	}
}
