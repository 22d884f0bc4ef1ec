package process

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// MaxWorking is how many calls of one run are followed at once. Past it, the oldest is given up.
const MaxWorking = 64

// Attach makes a new process stand for another program, which works in a deployment's workspace.
func Attach(tx *journal.Tx, d *manifest.Deployment) error {
	if tx.P.State != record.Created && tx.P.Attached == nil {
		return fault.New(fault.ProcessExists, "there is already a process %q, which is not an attached program", tx.P.Name).
			WithHint("Give the project a data directory of its own.")
	}
	tx.Deploy(d, nil, "attached")
	if tx.P.State == record.Created {
		tx.P.Attached = &record.Attachment{}
		Start(tx, "attached")
	}
	return nil
}

// Hear notes that an attached program has reported to a thread, which may be new.
func Hear(tx *journal.Tx) error {
	if tx.P.Attached == nil {
		tx.P.Attached = &record.Attachment{}
	}
	tx.P.Attached.Heard = time.Now().UTC()
	return BeginThread(tx)
}

// BeginTurn opens a run for a turn that an attached program has begun. Nothing here can hold
// that back, so the process's state does not matter. With goesOn the run is one more of the
// session's last turn, unless that has been undone.
func BeginTurn(tx *journal.Tx, event record.Trigger, goesOn bool) error {
	if tx.P.Open != nil {
		return fault.New(fault.InvalidState, "%s has a run in flight", tx.P.Name)
	}
	if err := tx.FollowAgent(); err != nil {
		return err
	}
	number := tx.LastTurn() + 1
	if last, ok := tx.Run(tx.P.Runs); ok && goesOn && last.FirstSeq >= tx.P.Horizon && !tx.Dead().Any().Has(last.FirstSeq) {
		number = last.Turn
	}
	tx.P.Attached.Background = nil
	event.EventID = uuid.NewString()
	tx.Enqueue(event)
	run, _ := tx.AddRun(1, record.Start{})
	tx.NumberTurn(run.Number, number)
	tx.P.Open = &record.OpenRun{Number: run.Number, EventID: event.EventID, FirstSeq: run.FirstSeq, Started: time.Now().UTC(), Deployment: tx.P.Deployment}
	return tx.Err()
}

// Answer keeps the reply of a turn that goes on, for when it ends.
func Answer(tx *journal.Tx, reply string) error {
	open, err := openRun(tx)
	if err == nil {
		open.Reply = reply
	}
	return err
}

// GiveUpTurn ends the open run, if there is one, although its end was not reported.
func GiveUpTurn(tx *journal.Tx, reason string) error {
	if open := tx.P.Open; open != nil && open.Reply != "" {
		return CompleteRun(tx, record.Reply{Response: open.Reply, Warning: "its subagents had not ended when " + reason})
	}
	Interrupt(tx, reason)
	return nil
}

// Tell returns what the program has not been told of operations, and takes it as told.
func Tell(tx *journal.Tx) string {
	notice := rewind.FilesNotice(tx.Snapshot, tx.P.Attached.Told)
	tx.P.Attached.Told = tx.P.Head
	return notice
}

// BeginCall journals a call of the open run, and follows it as working.
func BeginCall(tx *journal.Tx, call record.ToolCall, working record.Working) error {
	open, err := openRun(tx)
	if err != nil {
		return err
	}
	giveUpCalls(tx, max(len(open.Working)+1-MaxWorking, 0))
	working.Index, working.Tool, working.Began = open.Calls, call.Tool, time.Now().UTC()
	open.Working = append(open.Working, working)
	return AskForTools(tx, []record.ToolCall{call})
}

// UpdateCall replaces what is known of a working call.
func UpdateCall(tx *journal.Tx, working record.Working) {
	for i, known := range tx.P.Open.Working {
		if known.Index == working.Index {
			tx.P.Open.Working[i] = working
		}
	}
}

// FinishCall journals the result of a working call.
func FinishCall(tx *journal.Tx, index int, result record.ToolResult) error {
	if err := EndCall(tx, index, result); err != nil {
		return err
	}
	open := tx.P.Open
	open.Working = slices.DeleteFunc(open.Working, func(w record.Working) bool { return w.Index == index })
	return nil
}

// giveUpCalls stops following the oldest working calls. They get no result, since none was seen.
func giveUpCalls(tx *journal.Tx, n int) {
	open := tx.P.Open
	for _, call := range open.Working[:n] {
		NoteGap(tx, record.Scan{Gap: call.Gap()})
	}
	open.Working = open.Working[n:]
}

// NoteGap journals a gap in the record, unless it is empty. It is the open run's, if there is one.
func NoteGap(tx *journal.Tx, gap record.Scan) {
	var run int64
	if tx.P.Open != nil {
		run = tx.P.Open.Number
	}
	if gap.Gap != "" {
		tx.Append(run, gap)
	}
}

// Linger follows a call that has its result for a while longer, since it works on. One that can
// change any file is noted as the session's too, for when it ends after its turn.
func Linger(tx *journal.Tx, call record.Working) {
	open := tx.P.Open
	call.Lingers = true
	call.Began = time.Now().UTC()
	open.Working = append(open.Working, call)
	if e, ok := tx.Find(tx.P.CallID(open.Number, call.Index)); ok && len(call.Paths) == 0 {
		tx.P.Attached.Background = new(journal.Data[record.ToolCall](tx, e))
	}
}

// EndLingering stops following the editing calls that have their results. The next call, or the
// turn's end, comes after all of their hooks.
func EndLingering(tx *journal.Tx) {
	if open := tx.P.Open; open != nil {
		open.Working = slices.DeleteFunc(open.Working, func(w record.Working) bool { return w.Lingers && len(w.Paths) > 0 })
	}
}
