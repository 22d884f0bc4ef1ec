package world

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

var (
	threads = []string{"ann", "bo", "cy"}
	records = []string{"address", "phone"}
)

func TestShop(t *testing.T) {
	play(t, 12, func(t *rapid.T, seen tally) {
		s := newShop(t, "shop", seen)
		// On the rig no held call leaves until the test lets time pass.
		s.useRig(rig.New(t))
		s.rig.Deploy(s.name, s.manifest("1ms"))
		actions := s.actions()
		actions.add(1, "time passes", s.timePasses)
		actions.add(1, "a revert meets a busy thread", s.revertWhileBusy)
		actions.add(1, "a kill", s.killWhileReversing)
		actions.add(1, "a restart", s.restart)
		t.Repeat(actions)
	})
}

// shopHost is what the rig and a real host have in common.
type shopHost interface {
	Plan(ctx context.Context, name string, req wire.Request) (journal.Plan, error)
	Apply(ctx context.Context, name string, req wire.Request) (journal.Result, error)
	Effects(ctx context.Context, name string, q service.EffectQuery) ([]journal.Effect, error)
	Compensate(ctx context.Context, name string, which service.Selection, by service.Settlement) ([]journal.Effect, error)
	Release(ctx context.Context, name string, ids []string, by service.Settlement) ([]journal.Effect, error)
}

// shop is an agent whose threads share a service with its staff, and the model of both.
type shop struct {
	ledger
	name    string
	outside *standIn
	host    shopHost
	// ask has a thread take one run.
	ask func(name, text string) (journal.Run, error)
	// rig is nil on a real host.
	rig  *rig.Rig
	seen tally

	began time.Time
	clock int
	// ids holds the id of each deed's effect, by its value.
	ids map[string]string
	// last is the newest operation, if it can be taken back.
	last *revert
}

func newShop(t *rapid.T, name string, seen tally) *shop {
	first := map[string]string{"address": "home", "phone": "none"}
	return &shop{
		ledger:  ledger{records: first},
		name:    name,
		outside: newStandIn(t, first),
		seen:    seen,
		began:   time.Now().Add(-time.Minute),
		ids:     map[string]string{},
	}
}

func (s *shop) useRig(r *rig.Rig) {
	s.rig = r
	s.host = r
	s.ask = func(name, text string) (journal.Run, error) { return r.Agent(name).Ask(text) }
}

func (s *shop) manifest(hold string) string {
	return strings.NewReplacer("$SHOP", s.outside.server.URL, "$HOLD", hold).Replace(shopManifest)
}

// actions returns those that any host can take.
func (s *shop) actions() weighted {
	actions := weighted{}
	actions.add(8, "a run", s.takeRun)
	actions.add(1, "staff", s.staffCorrect)
	actions.add(1, "a release", s.release)
	actions.add(2, "a revert of one run", s.revertOne)
	actions.add(2, "a revert of all threads", s.revertAll)
	actions.add(1, "a revert taken back", s.takeBack)
	actions.add(1, "a refused revert", s.revertNothing)
	actions.add(2, "compensation", s.compensate)
	return actions
}

func (s *shop) thread(key string) string { return s.name + "/" + key }

func (s *shop) compose(author string) string {
	s.clock++
	return fmt.Sprint(author, "-", s.clock)
}

// pickDeed draws one of the deeds that keep accepts, the newest most often.
func (s *shop) pickDeed(t *rapid.T, keep func(*deed) bool) *deed {
	deeds := s.where(keep)
	if len(deeds) == 0 {
		t.Skip("there is no such call")
	}
	return deeds[len(deeds)-1-rapid.IntRange(0, len(deeds)-1).Draw(t, "how far back")]
}

func (s *shop) takeRun(t *rapid.T) {
	d := &deed{thread: pick(t, "thread", threads...), outcome: "held"}
	d.value = s.compose(d.thread)
	tool := pick(t, "tool", "set", "set", "set", "mail", "set_later")
	if tool != "mail" {
		d.record = pick(t, "record", records...)
	}
	var writes []write
	m := works
	if tool == "set" {
		m = pick(t, "the service", works, works, works, works, works, refuses, losesAnswer, losesRequest)
		s.outside.change(func() { s.outside.moods[d.record] = m })
		writes = s.leave(d, m)
	}
	t.Logf("> %s calls %s %s %s; the service %s", d.thread, tool, d.record, d.value, cmp.Or(m, "works"))
	args := fmt.Sprintf(`{"id":%q,"value":%q}`, d.record, d.value)
	if tool == "mail" {
		args = fmt.Sprintf(`{"value":%q}`, d.value)
	}
	d.run = int(check.Must(s.ask(s.thread(d.thread), "call "+tool+" "+args))(t).Number)
	s.deeds = append(s.deeds, d)
	s.seen["runs"]++
	s.expect(t, writes)
}

func (s *shop) staffCorrect(t *rapid.T) {
	record := pick(t, "record", records...)
	value := s.compose("staff")
	t.Logf("> staff set %s to %s", record, value)
	s.records[record] = value
	s.outside.change(func() { s.outside.records[record] = value })
}

// release has a held call leave now. On the rig, whose holds are short, so do the others of its thread.
func (s *shop) release(t *rapid.T) {
	released := s.pickDeed(t, (*deed).waits)
	t.Logf("> %s is released", released.value)
	time.Sleep(2 * time.Millisecond)
	check.Must(s.host.Release(t.Context(), s.thread(released.thread), []string{s.ids[released.value]}, service.Settlement{}))(t)
	s.expectToLeave(t, s.where(func(d *deed) bool {
		return d == released || s.rig != nil && d.thread == released.thread && d.waits() && !d.paused
	}))
}

// timePasses lets the held calls leave.
func (s *shop) timePasses(t *rapid.T) {
	t.Logf("> time passes")
	time.Sleep(2 * time.Millisecond)
	s.rig.SendDue()
	due := s.where(func(d *deed) bool { return d.waits() && !d.paused })
	s.seen["held calls that left in time"] += len(due)
	s.expectToLeave(t, due)
}

// expectToLeave checks that just some held calls have left, in whatever order.
func (s *shop) expectToLeave(t *rapid.T, due []*deed) {
	var order []string
	s.outside.change(func() {
		for _, w := range s.outside.writes {
			order = append(order, w.Value)
		}
	})
	slices.SortStableFunc(due, func(a, b *deed) int { return slices.Index(order, a.value) - slices.Index(order, b.value) })
	var writes []write
	for _, d := range due {
		writes = append(writes, s.leave(d, works)...)
	}
	s.expect(t, writes)
}

func (s *shop) restart(t *rapid.T) {
	t.Logf("> the host restarts")
	s.rig.Restart(s.outside.dropConnections)
	s.expect(t, nil)
}

// expect checks that the service has seen just some writes, and that it and the ledger are as the
// model says. Writes to different records may have come in any order.
func (s *shop) expect(t *rapid.T, writes []write) {
	records, got := s.outside.take()
	for _, list := range [][]write{got, writes} {
		slices.SortStableFunc(list, func(a, b write) int { return cmp.Compare(a.ID, b.ID) })
	}
	check.Equal(t, got, writes)
	check.Equal(t, records, s.records)
	check.Equal(t, statusesOf(t, s.effects(t)), statusesFor(s.deeds))
}

func (s *shop) effects(t *rapid.T) []journal.Effect {
	effects := check.Must(s.host.Effects(t.Context(), s.name, service.EffectQuery{AllThreads: true}))(t)
	for _, e := range effects {
		s.ids[valueOf(t, e)] = e.ID
		if e.Checked != nil && !*e.Checked {
			t.Fatalf("every record can be read, and a reverse was not checked: %+v", e)
		}
	}
	return effects
}

func valueOf(t *rapid.T, e journal.Effect) string {
	var args struct{ Value string }
	check.OK(t, json.Unmarshal(e.Args, &args))
	return args.Value
}

func statusesOf(t *rapid.T, effects []journal.Effect) map[string]string {
	statuses := map[string]string{}
	for _, e := range effects {
		statuses[valueOf(t, e)] = e.Status
	}
	return statuses
}

func statusesFor(deeds []*deed) map[string]string {
	statuses := map[string]string{}
	for _, d := range deeds {
		statuses[d.value] = d.status()
	}
	return statuses
}

// drawMoods sets how the service treats the reverses of one request.
func (s *shop) drawMoods(t *rapid.T) map[string]mood {
	moods := map[string]mood{}
	if m := pick(t, "the service", works, works, works, works, works, refuses, losesAnswer, ignores, losesRequest); m != works {
		moods[pick(t, "record", records...)] = m
	}
	s.outside.change(func() { maps.Copy(s.outside.moods, moods) })
	return moods
}
