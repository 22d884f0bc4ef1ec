package world

import (
	"context"
	"fmt"
	"slices"

	"pgregory.net/rapid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// revert is an operation on a shop.
type revert struct {
	// name is the agent's or a thread's.
	name string
	req  wire.Request
	// deeds are those that it is about, and busy is a thread that it cannot change.
	deeds []*deed
	busy  string
	id    string
}

func isLive(d *deed) bool { return !d.undone }

func (s *shop) revertOne(t *rapid.T) {
	d := s.pickDeed(t, isLive)
	s.apply(t, &revert{name: s.thread(d.thread), req: rig.Revert(fmt.Sprint("run:", d.run)), deeds: []*deed{d}})
}

func (s *shop) revertAll(t *rapid.T) { s.apply(t, s.everything(t)) }

func (s *shop) everything(t *rapid.T) *revert {
	live := s.where(isLive)
	if len(live) == 0 {
		t.Skip("no run is live")
	}
	return &revert{name: s.name, req: wire.Request{Operation: wire.Revert, Threads: wire.AllThreads, Since: s.began}, deeds: live}
}

// revertWhileBusy reverts all threads while one has a run in flight, and does not wait for it.
func (s *shop) revertWhileBusy(t *rapid.T) {
	op := s.everything(t)
	op.busy = s.pickDeed(t, isLive).thread
	op.req = rig.With(op.req, rig.NoWait)
	busy := s.rig.Agent(s.thread(op.busy))
	busy.Begin("hang")
	s.apply(t, op)
	busy.Interrupt()
	busy.Resume()
	// The interrupted run is no deed, so it is taken out here. That operation also ends the pause.
	s.timePasses(t)
	busy.Apply(rig.Undo(1))
	s.pause(op.busy, false)
	s.last = nil
	s.seen["reverts that met a busy thread"]++
}

func (s *shop) pause(thread string, paused bool) {
	for _, d := range s.where(func(d *deed) bool { return d.thread == thread && d.waits() }) {
		d.paused = paused
	}
}

// takeOut notes a revert's commit, and returns the deeds that it has taken out.
func (s *shop) takeOut(op *revert) (taken []*deed) {
	for _, d := range op.deeds {
		s.pause(d.thread, d.thread == op.busy)
		if d.thread != op.busy {
			d.undone = true
			taken = append(taken, d)
		}
	}
	return taken
}

// apply previews a revert, applies it, and checks all that came of it.
func (s *shop) apply(t *rapid.T, op *revert) {
	r := reversal{deeds: op.deeds, busy: op.busy}
	op.req.Compensate = pick(t, "compensate", true, true, false)
	if op.req.Compensate {
		r.moods = s.drawMoods(t)
		r.overwrite = pick(t, "overwrite", false, false, true)
	}
	if r.overwrite {
		op.req.Conflicts = "overwrite"
	}
	t.Logf("> revert %s %v, compensate %v %s; busy: %q; the service: %v", op.name, op.req.Targets, op.req.Compensate, op.req.Conflicts, op.busy, r.moods)
	plan := check.Must(s.host.Plan(t.Context(), op.name, op.req))(t)
	taken := s.takeOut(op)
	if op.busy == "" {
		checkNames(t, plan.Effects, taken)
		op.req.PlanID = plan.PlanID
	}
	result := check.Must(s.host.Apply(t.Context(), op.name, op.req))(t)
	var writes []write
	if op.req.Compensate {
		writes = s.reverse(r)
	}
	s.expect(t, writes)
	s.checkOverwrites(t, writes)
	checkNames(t, slices.Concat(result.Plan.Effects, result.Compensations), taken)
	if op.busy != "" {
		check.Equal(t, result.Failed[0].Thread, op.busy)
	} else {
		check.Empty(t, result.Failed)
	}
	op.id = result.RewindEntryID
	s.last = op
	s.seen["reverts"]++
}

// checkNames checks that a plan or a result names each of some deeds that stands or is cancelled,
// and that its last word on each is true.
func checkNames(t *rapid.T, effects []journal.Effect, deeds []*deed) {
	said := statusesOf(t, effects)
	for _, d := range deeds {
		_, named := said[d.value]
		if (named || d.outcome != "failed" && !d.reversed) && said[d.value] != d.status() {
			t.Fatalf("%s is %s, and the operator is told %v", d.value, d.status(), said)
		}
	}
}

// checkOverwrites checks that the ledger has kept each value that a reverse wrote over.
func (s *shop) checkOverwrites(t *rapid.T, writes []write) {
	s.seen["reverses"] += len(writes)
	for _, w := range writes {
		if w.Replaced == w.Of {
			continue
		}
		effects := s.effects(t)
		e := effects[slices.IndexFunc(effects, func(e journal.Effect) bool { return e.ID == s.ids[w.Of] })]
		if len(e.Overwrote) != 1 || string(e.Overwrote[0].Found) != fmt.Sprintf("%q", w.Replaced) {
			t.Fatalf("%q is gone from both the service and the ledger: %+v", w.Replaced, e)
		}
		s.seen["reverses that overwrote"]++
	}
}

// takeBack reverts the newest revert. Its held calls wait again, and what was reversed stays so.
func (s *shop) takeBack(t *rapid.T) {
	op := s.last
	if op == nil {
		t.Skip("there is no revert to take back")
	}
	t.Logf("> the revert of %s is taken back", op.name)
	req := rig.Revert(op.id)
	req.Threads = op.req.Threads
	check.Must(s.host.Apply(t.Context(), op.name, req))(t)
	for _, d := range op.deeds {
		d.undone = false
		s.pause(d.thread, false)
	}
	s.last = nil
	s.seen["reverts taken back"]++
	s.expect(t, nil)
}

// revertNothing mistypes a target. The thread's held calls then wait, so that the operator can ask again.
func (s *shop) revertNothing(t *rapid.T) {
	thread := s.pickDeed(t, (*deed).waits).thread
	t.Logf("> a revert of %s is refused", thread)
	check.Fails(t, fault.EntryNotFound)(s.host.Apply(t.Context(), s.thread(thread), rig.Revert("run:999")))
	s.pause(thread, true)
	s.expect(t, nil)
}

func isMarked(d *deed) bool { return d.undone && d.isReversible() }

// compensate reverses what earlier reverts have left: all of it, one thread's, or one effect.
func (s *shop) compensate(t *rapid.T) {
	one := s.pickDeed(t, isMarked)
	name := s.name
	var which service.Selection
	r := reversal{deeds: s.where(isMarked), moods: s.drawMoods(t), overwrite: pick(t, "overwrite", false, false, true)}
	scope := pick(t, "scope", "all", "all", "the thread of", "only")
	switch scope {
	case "the thread of":
		name = s.thread(one.thread)
		r.deeds = s.where(func(d *deed) bool { return isMarked(d) && d.thread == one.thread })
	case "only":
		which.IDs = []string{s.ids[one.value]}
		r.deeds = []*deed{one}
		r.named = true
	}
	if r.overwrite {
		which.Conflicts = "overwrite"
	}
	t.Logf("> compensate %s %s %s; the service: %v", scope, one.value, which.Conflicts, r.moods)
	tried := check.Must(s.host.Compensate(t.Context(), name, which, service.Settlement{}))(t)
	writes := s.reverse(r)
	s.expect(t, writes)
	s.checkOverwrites(t, writes)
	// It must not look like success while any of them stands.
	stands := slices.ContainsFunc(r.deeds, (*deed).isReversible)
	check.Equal(t, slices.ContainsFunc(tried, func(e journal.Effect) bool { return e.Status != "compensated" }), stands)
	s.seen["compensations"]++
}

// killWhileReversing kills the host as the first reverse of a revert arrives. Whatever else was under
// way, one compensation after the restart must finish the work.
func (s *shop) killWhileReversing(t *rapid.T) {
	op := s.everything(t)
	op.req.Compensate = true
	t.Logf("> revert %s, compensate; the host is killed", op.name)
	ctx, kill := context.WithCancel(t.Context())
	defer kill()
	s.outside.change(func() { s.outside.kill = kill })
	if _, err := s.host.Apply(ctx, op.name, op.req); ctx.Err() == nil {
		check.OK(t, err)
	} else {
		s.seen["kills"]++
	}
	s.rig.Restart(s.outside.dropConnections)
	s.takeOut(op)
	s.last = nil
	s.adoptReverses(t)

	check.Must(s.host.Compensate(t.Context(), s.name, service.Selection{}, service.Settlement{}))(t)
	s.expect(t, s.reverse(reversal{deeds: s.where(isMarked)}))
}

// adoptReverses learns how far a killed host had got, and checks that no step of that did harm.
func (s *shop) adoptReverses(t *rapid.T) {
	records, writes := s.outside.take()
	statuses := statusesOf(t, s.effects(t))
	for _, w := range writes {
		d := s.where(func(d *deed) bool { return d.value == w.Of })[0]
		check.Equal(t, w, write{Path: "/restore", ID: d.record, Value: d.replaced, Of: d.value, Replaced: d.value})
	}
	s.records = records
	for _, d := range s.where(isMarked) {
		d.reversed = statuses[d.value] == "compensated"
		d.reverseFailed = statuses[d.value] == "compensation_failed"
	}
}
