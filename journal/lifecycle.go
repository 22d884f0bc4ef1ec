package journal

import (
	"maps"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// Settle moves the lifecycle to where the process's flags say it should be, and
// journals each step. Whoever changes a flag calls it.
func (tx *Tx) Settle(reason string) {
	p := tx.P
	if p.Stop {
		tx.settleStop(reason)
		return
	}
	if p.Broken {
		tx.move(record.Failed, reason, "process.failed")
		return
	}
	if p.State == record.Created || p.State == record.Stopped || p.State == record.Failed {
		if p.State != record.Created {
			tx.Append(0, record.Recovered{ContextKeys: tx.ContextKeys(), Messages: p.Messages})
		}
		tx.move(record.Starting, reason, "")
		tx.move(record.Running, reason, "process.started")
	}
	switch {
	case p.Paused:
		tx.move(record.Suspended, reason, "process.suspended")
	case p.Hold != nil && p.Open == nil:
		// A rewind that gives up waiting for the run must leave no trace here.
		tx.move(record.Suspended, "rewind", "process.suspended")
	default:
		tx.move(record.Running, reason, "process.resumed")
	}
}

func (tx *Tx) settleStop(reason string) {
	p := tx.P
	if p.State == record.Stopped || p.Hold != nil {
		return
	}
	tx.move(record.Stopping, reason, "")
	if p.Open == nil {
		tx.Checkpoint(0)
		tx.move(record.Stopped, p.Reason, "process.stopped")
	}
}

func (tx *Tx) move(to, reason, event string) {
	if tx.P.State == to {
		return
	}
	tx.Append(0, record.Transition{From: tx.P.State, To: to, Reason: reason})
	tx.P.State, tx.P.Reason = to, reason
	if event != "" {
		tx.Emit(Event{Type: event, Message: reason})
	}
}

// Checkpoint marks a quiet point, as the last entry of a run unless that is zero.
func (tx *Tx) Checkpoint(run int64) {
	tx.Append(run, record.Checkpoint{Runs: tx.P.Runs, Rewinds: tx.P.Rewinds, Messages: tx.P.Messages})
}

// Suspend adds the operator's hold. Interrupting ends the run in flight.
func (tx *Tx) Suspend(reason string, interrupt bool) {
	tx.P.Paused = true
	tx.Settle(reason)
	if interrupt {
		tx.Interrupt(reason)
	}
}

// Resume lifts the operator's hold, and no other.
func (tx *Tx) Resume(reason string) {
	tx.P.Paused, tx.P.Failures = false, 0
	tx.Settle(reason)
}

// Stop stops the process once its run has ended. A run that waits for approval
// would keep it for hours, so that one is interrupted.
func (tx *Tx) Stop(reason string, interrupt bool) {
	tx.P.Stop, tx.P.Paused = true, false
	tx.Settle(reason)
	if open := tx.P.Open; interrupt || open != nil && open.Approval != nil && open.Approval.Decision == "" {
		tx.Interrupt(reason)
	}
}

// Start starts a process that is new, stopped or failed. It lifts no hold.
func (tx *Tx) Start(reason string) {
	if tx.P.Stop || tx.P.Broken {
		tx.P.Stop, tx.P.Broken, tx.P.Failures = false, false, 0
	}
	tx.Settle(reason)
}

// Decide approves or denies the call that waits. Its id may be a prefix.
func (tx *Tx) Decide(id, decision, actor, note string) error {
	var waiting *record.Approval
	if tx.P.Open != nil {
		waiting = tx.P.Open.Approval
	}
	const shortest = 6
	if waiting == nil || waiting.Decision != "" || len(id) < shortest || !strings.HasPrefix(waiting.ID.String(), strings.ToLower(id)) {
		return fault.New(fault.NotFound, "no call of %s with the id %.60q waits for approval", tx.P.Name, id).
			WithHint("See what waits with: unstitch status %s", tx.P.Name)
	}
	waiting.Decision, waiting.Actor, waiting.Note = decision, actor, note
	run := tx.P.Open.Number
	tx.Append(run, *waiting)
	tx.Emit(Event{Type: "approval.decided", Run: run, Tool: waiting.Tool, Subject: waiting.ID.String(), Actor: actor, Message: decision})
	return nil
}

// ContextKeys returns the keys of the present state, sorted.
func (tx *Tx) ContextKeys() []string {
	keys := map[string]bool{}
	for key := range tx.world() {
		keys[key] = true
	}
	for _, p := range tx.pointers(`plugin = ?`, "") {
		if keys[p.Key.Name] = true; p.Deleted {
			delete(keys, p.Key.Name)
		}
	}
	return append([]string{}, slices.Sorted(maps.Keys(keys))...)
}
