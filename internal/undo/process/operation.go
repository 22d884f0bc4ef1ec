package process

import (
	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// TakeHold keeps runs from starting for an operation, and reports whether the operation
// now has the hold. Another's hold stays. Interrupting ends the run in flight.
func TakeHold(tx *journal.Tx, hold record.Hold, interrupt bool) bool {
	if held := tx.P.Hold; held != nil {
		return held.ID == hold.ID && held.Ticket == hold.Ticket
	}
	hold.Interrupted = interrupt && tx.P.Open != nil
	tx.P.Hold = &hold

	if tx.P.Attached != nil {
		// The project may have been moved since the session's last turn. A deployment that cannot
		// be read fails the plan.
		_ = tx.FollowAgent()
	}
	// An attached program may not report that its user has interrupted it, so nothing waits for one.
	if interrupt || tx.P.Attached != nil {
		Interrupt(tx, "a rewind")
	}
	followFlags(tx, "rewind")
	return true
}

// HeldBy reports whether an operation has the process to itself: it has the hold, and no
// run is in flight.
func HeldBy(p *record.Process, operationID string) bool {
	return p.Hold != nil && p.Hold.ID == operationID && p.Open == nil
}

// Commit moves the view as an operation planned, and journals its changes to the files at a
// site. The operation must have the process to itself.
func Commit(tx *journal.Tx, operationID string, change rewind.Change, files StagedFiles, site tree.Site) error {
	id, ok := journal.ParseID(operationID)
	if !ok || !HeldBy(tx.P, operationID) {
		return fault.New(fault.InvalidState, "%s is not held by %s", tx.P.Name, operationID)
	}
	seq := moveView(tx, id, change)
	tx.P.Hold.Applied = seq
	// The file changes follow the operation's entry directly, so that no target lies between them.
	if err := CommitFiles(tx, 0, record.FileChange{Operation: seq, Site: site}, files); err != nil {
		return err
	}
	actor := change.Entry.Actor
	for _, message := range change.Messages {
		moveMessage(tx, id, message, actor)
	}
	for _, e := range change.Held {
		moveHeld(tx, e, actor)
	}
	for _, e := range change.Marked {
		if e.Deferred != nil {
			// That was asked of an earlier operation, which has been taken back.
			e.Deferred = nil
			tx.PutEffect(e)
		}
		tx.Emit(journal.Event{Type: "effect.marked", Run: e.Run, Tool: e.Tool, Subject: e.ID.String(), Actor: actor})
	}
	for _, e := range change.Unmarked {
		e.Settlement = ""
		e.Note = ""
		e.Check.Changed = nil
		tx.PutEffect(e)
	}
	noteUndone(tx)
	return nil
}

// Forget empties the conversation and the state, as an operation that can be taken back.
// It needs a moment between runs and operations, and reports false at any other.
func Forget(tx *journal.Tx, actor string) (record.Operation, bool) {
	if tx.P.Open != nil || tx.P.Hold != nil {
		return record.Operation{}, false
	}
	seq := moveView(tx, uuid.New(), rewind.Forget(tx.Snapshot, actor))
	announce(tx, seq)
	return tx.OperationBefore(seq + 1)
}

// moveView returns the seq of the operation's entry.
func moveView(tx *journal.Tx, id uuid.UUID, change rewind.Change) int64 {
	change.Operation.ID = id
	tx.P.Digest.Stale = true
	return tx.Apply(change.Operation, change.Entry, change.Pointers)
}

// moveMessage takes a message back or restores it, also in its receiver's queue if no
// run has taken it.
func moveMessage(tx *journal.Tx, operation uuid.UUID, message rewind.MessageChange, actor string) {
	send := message.Send
	receiver, ok := tx.Join(send.To)
	if !ok {
		return
	}
	from, to := record.Waiting, record.Withdrawn
	send.TakenBy = operation
	if message.Restore {
		from, to = to, from
		send.TakenBy = uuid.Nil
	}
	tx.PutSend(send)
	for _, queued := range receiver.QueuedCopies(send.EventID) {
		if queued.Standing == from {
			receiver.SetStanding(queued, to)
			receiver.Append(0, record.QueueChange{Action: message.Action, EventID: queued.Event.EventID, Actor: actor})
		}
	}
}

// Holds reports whether a request is the one that holds a process.
func Holds(p *record.Process, operationID, ticket string) bool {
	return p.Hold != nil && p.Hold.ID == operationID && p.Hold.Ticket == ticket
}

// ReleaseHold ends a request's hold, if it has one. If its operation was applied, that is
// announced, and the events that it runs again are queued.
func ReleaseHold(tx *journal.Tx, operationID, ticket string) {
	if !Holds(tx.P, operationID, ticket) {
		return
	}
	applied := tx.P.Hold.Applied
	tx.P.Hold = nil
	getUnstuck(tx)
	followFlags(tx, "rewind")
	if applied == 0 {
		return
	}
	if op, _ := tx.OperationBefore(applied + 1); len(op.Rerun) > 0 {
		events, warning := rewind.Rerun(tx.Snapshot, op)
		tx.Requeue(events)
		if warning != "" {
			tx.PutReceipt(wire.WarningReceipt(operationID), warning)
		}
	}
	announce(tx, applied)
}

// announce ends the operation whose entry is at seq: a checkpoint, and then the event.
func announce(tx *journal.Tx, seq int64) {
	e, _ := tx.Entry(seq)
	entry := journal.Data[record.Rewind](tx, e)
	checkpoint(tx, 0)
	tx.AddUsage(record.DayUsage{Day: record.Day(e.Timestamp), Rewinds: 1})
	tx.Emit(journal.Event{
		Type: "process.rewound", Subject: e.ID, Actor: entry.Actor, Message: entry.Operation + " (" + entry.Mode + ")",
		TargetEntryID: entry.TargetEntryID, Mode: entry.Mode, EntriesAffected: entry.EntriesAffected,
	})
}
