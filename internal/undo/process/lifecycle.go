// Package process owns the transitions of a process's record. Each is a named function
// that checks its precondition, changes the record, and journals the change, within the
// caller's transaction. Nothing else assigns to the record, but for the counters that the
// journal keeps of what it stores.
package process

import (
	"math"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

// followFlags moves the lifecycle to the state that the record's flags call for, and
// journals each step. Every transition that changes a flag ends with it.
func followFlags(tx *journal.Tx, reason string) {
	p := tx.P
	if p.Stop {
		followStop(tx, reason)
		return
	}
	if p.Broken {
		move(tx, record.Failed, reason, "process.failed")
		return
	}
	if p.State == record.Created || p.State == record.Stopped || p.State == record.Failed {
		if p.State != record.Created {
			tx.Append(0, record.Recovered{ContextKeys: tx.ContextKeys(), Messages: p.Messages})
		}
		move(tx, record.Starting, reason, "")
		move(tx, record.Running, reason, "process.started")
	}
	switch {
	case p.Paused:
		move(tx, record.Suspended, reason, "process.suspended")
	case p.Hold != nil && p.Open == nil:
		// A rewind that gives up waiting for the run must leave no trace here.
		move(tx, record.Suspended, "rewind", "process.suspended")
	default:
		move(tx, record.Running, reason, "process.resumed")
	}
}

func followStop(tx *journal.Tx, reason string) {
	p := tx.P
	if p.State == record.Stopped || p.Hold != nil {
		return
	}
	move(tx, record.Stopping, reason, "")
	if p.Open == nil {
		checkpoint(tx, 0)
		move(tx, record.Stopped, p.Reason, "process.stopped")
	}
}

func move(tx *journal.Tx, to, reason, event string) {
	if tx.P.State != to {
		journalMove(tx, to, reason, event)
	}
}

func journalMove(tx *journal.Tx, to, reason, event string) {
	tx.Append(0, record.Transition{From: tx.P.State, To: to, Reason: reason})
	tx.P.State, tx.P.Reason = to, reason
	if event != "" {
		tx.Emit(journal.Event{Type: event, Message: reason})
	}
}

// checkpoint marks a quiet point, as the last entry of a run unless that is zero.
func checkpoint(tx *journal.Tx, run int64) {
	tx.Append(run, record.Checkpoint{Runs: tx.P.Runs, Rewinds: tx.P.Rewinds, Messages: tx.P.Messages})
}

func mustBeStarted(tx *journal.Tx, action string) error {
	if tx.P.Stop || tx.P.Broken {
		return fault.New(fault.InvalidState, "%s is %s, so it cannot %s", tx.P.Name, tx.P.State, action).
			WithHint("Start it with: unstitch start %s", tx.P.Name)
	}
	return nil
}

// Start starts a process that is new, stopped or failed. It lifts no suspension.
func Start(tx *journal.Tx, reason string) {
	if tx.P.Stop || tx.P.Broken {
		tx.P.Stop, tx.P.Broken, tx.P.Failures = false, false, 0
	}
	followFlags(tx, reason)
}

// StartFork starts a new fork. Unseen names the original's effects that stand, from turns
// that the fork does not have.
func StartFork(tx *journal.Tx, unseen []string) {
	tx.P.Fork.Unseen = unseen
	Start(tx, "forked from "+tx.P.Fork.Of)
}

// Suspend keeps runs from starting. Interrupting also ends the run in flight.
func Suspend(tx *journal.Tx, reason string, interrupt bool) error {
	if err := mustBeStarted(tx, "suspend"); err != nil {
		return err
	}
	if !tx.P.Paused && tx.P.State == record.Suspended {
		// A rewind has suspended it already. The state stays, but now for another reason.
		journalMove(tx, record.Suspended, reason, "process.suspended")
	}
	tx.P.Paused = true
	followFlags(tx, reason)
	if interrupt {
		Interrupt(tx, reason)
	}
	return nil
}

// Resume lifts a suspension, but not a rewind's hold.
func Resume(tx *journal.Tx, reason string) error {
	if err := mustBeStarted(tx, "resume"); err != nil {
		return err
	}
	if tx.P.Paused && tx.P.Hold != nil && tx.P.Open == nil {
		journalMove(tx, record.Suspended, reason+", once the rewind has ended", "")
	}
	tx.P.Paused, tx.P.Failures = false, 0
	followFlags(tx, reason)
	return nil
}

// Stop stops the process once its run has ended. A run that waits for a person or a
// provider could keep it for hours, so that one is interrupted.
func Stop(tx *journal.Tx, reason string, interrupt bool) {
	p := tx.P
	if !p.Stop && p.Hold != nil {
		journalMove(tx, p.State, reason+", once the rewind has ended", "")
	}
	p.Stop, p.Paused = true, false
	followFlags(tx, reason)
	if interrupt {
		Interrupt(tx, reason)
	}
	endWaitIfStopping(tx)
}

func endWaitIfStopping(tx *journal.Tx) {
	p := tx.P
	if !p.Stopping() || p.WaitingApproval() == nil && (p.Open == nil || p.Open.Outage == nil) {
		return
	}
	if p.Stop {
		Interrupt(tx, p.Reason)
	} else {
		Interrupt(tx, p.Agent.Reason)
	}
}

// FollowAgent ends a thread's run if its agent's suspension or stop calls for that.
func FollowAgent(tx *journal.Tx, interrupt bool) {
	if interrupt && tx.P.HeldBack() {
		Interrupt(tx, tx.P.Agent.Reason)
	}
	endWaitIfStopping(tx)
}

// Pin keeps changed files from replacing the process's deployment, or lets them again.
func Pin(tx *journal.Tx, pinned bool) { tx.P.Pinned = pinned }

// Adopt makes a workflow run the one that drives the process. A run that is open goes on
// under it, with the same ids for its calls and effects.
func Adopt(tx *journal.Tx, owner string) {
	tx.P.Owner = owner
	getUnstuck(tx)
}

// Arrive makes an imported process and its threads this journal's own. If events or held calls wait
// in any of them it is suspended, which covers them all, since the original may act on those too.
func Arrive(tx *journal.Tx, threads []*journal.Tx) {
	waits := takeOver(tx)
	for _, thread := range threads {
		waits = takeOver(thread) || waits
		followFlags(thread, "imported")
	}
	tx.P.Paused = tx.P.Paused || waits && !tx.P.Stop
	followFlags(tx, "imported")
}

// takeOver ends what was in flight at an export, and reports whether events or held calls wait.
func takeOver(tx *journal.Tx) (waits bool) {
	p := tx.P
	// With the old UUID, a copy's idempotency keys would be the original's.
	p.UUID, p.Owner, p.Hold, p.Stuck = uuid.New(), "", nil, nil
	p.Requests = nil
	if p.Open != nil {
		failRun(tx, record.Failure{ErrorType: record.FailureOrphaned, Error: "the run was in flight when the process was exported"})
	}
	for _, e := range tx.Held(math.MaxInt32) {
		if len(e.Delay.Requests) > 0 {
			EndHeld(tx, e, fault.New(fault.InvalidState, "the call was being made when the process was exported"))
		} else if e.Delay.Released {
			e.Delay.Released = false
			tx.PutEffect(e)
		}
	}
	return p.Queued > 0 || p.NextDue != 0
}

// Separate keeps a process that was imported under another name from changing what is its
// original's. It gets a deployment of its own, and cannot take back the original's messages.
func Separate(tx *journal.Tx, threads []*journal.Tx, d *manifest.Deployment) error {
	tx.Deploy(d, nil, "imported under another name")
	disown(tx)
	for _, thread := range threads {
		if err := thread.FollowAgent(); err != nil {
			return err
		}
		disown(thread)
	}
	return nil
}

func disown(tx *journal.Tx) {
	if tx.P.Placing != nil {
		tx.P.Placing.Deployment = tx.P.Deployment
	}
	for _, send := range tx.SendsIn(span.Of(1, tx.P.Head)) {
		send.Foreign = true
		tx.PutSend(send)
	}
}

// BeginThread starts a thread that has just been made, without the events that announce an
// agent's start. It leaves any other process as it is.
func BeginThread(tx *journal.Tx) error {
	if tx.P.Thread == "" || tx.P.State != record.Created {
		return nil
	}
	if err := tx.FollowAgent(); err != nil {
		return err
	}
	journalMove(tx, record.Running, "begun", "")
	return nil
}
