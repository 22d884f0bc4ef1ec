package agent

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Signal acts on each signal once.
func (r *Runner) Signal(ctx context.Context, in wire.SignalInput) error {
	if err := r.forwardOperations(ctx, in); err != nil {
		return err
	}
	err := r.core.Write(ctx, in.Name, func(tx *journal.Tx) error {
		for _, signal := range in.Signals {
			if err := r.actOnce(tx, signal); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = r.afterSignals(ctx, in)
	}
	return err
}

// afterSignals tells the threads that some signals concern.
func (r *Runner) afterSignals(ctx context.Context, in wire.SignalInput) error {
	for _, signal := range in.Signals {
		if to, ok := toThread(in.Name, signal); ok {
			if r.mustExist(ctx, to.name) == nil {
				r.core.Nudge(ctx, to.name, wire.Refresh)
			}
		} else if signal.Name == wire.Suspend || signal.Name == wire.Resume || signal.Name == wire.Stop {
			var body struct{ Interrupt bool }
			// A body that cannot be read was refused, and changed nothing.
			_ = json.Unmarshal([]byte(signal.Body), &body)
			return r.core.TellThreads(ctx, in.Name, body.Interrupt)
		}
	}
	return nil
}

// Rename returns the id of a signal that was sent after its workflow was reset. The
// workflow counts from the reset point again, so the id may be that of a signal which the
// reset left out. The choice is recorded, so that a retry makes the same one.
func (r *Runner) Rename(ctx context.Context, by undo.Attempt, name, id string) (chosen string, err error) {
	renamed := id + "-" + by.Owner
	err = r.core.Store.Write(ctx, name, func(tx *journal.Tx) error {
		receipt := "name/" + renamed
		if tx.Receipt(receipt, &chosen) {
			return nil
		}
		chosen = id
		if tx.Receipt(id, nil) || tx.Knows(id) {
			chosen = renamed
		}
		tx.PutReceipt(receipt, chosen)
		return nil
	})
	return chosen, err
}

// actOnce leaves an entry for a signal that is refused, since its sender gets no reply.
func (r *Runner) actOnce(tx *journal.Tx, in wire.Signal) error {
	process.ForgetRequest(tx, in.ID)
	if tx.Receipt(in.ID, nil) {
		return nil
	}
	refused, err := undo.RefusalFor(r.act(tx, in))
	if refused != nil {
		tx.Append(0, record.SignalRejected{Signal: printable.Short(in.Name, rewind.MaxName), Code: refused.Code, Message: refused.Message})
	}
	// An accepted message is its own receipt, unless that may be erased with its thread.
	if refused != nil || in.Name != wire.Message || wire.NamesThread(in.Body) {
		tx.PutReceipt(in.ID, wire.Answer{Refused: refused})
	}
	return err
}

func (r *Runner) act(tx *journal.Tx, in wire.Signal) error {
	if len(in.Body) > wire.MaxSignal {
		return fault.New(fault.TooLarge, "the signal is over %d KiB; send a longer message by HTTP", wire.MaxSignal>>10)
	}
	if to, ok := toThread(tx.P.Name, in); ok {
		return r.actInThread(tx, to)
	}
	switch in.Name {
	case wire.Message:
		event, err := messageOf(in)
		if err == nil {
			_, err = process.Accept(tx, event)
		}
		return err
	case wire.Approve, wire.Deny, wire.Release, wire.Cancel:
		return r.actOnDecision(tx, in)
	case wire.Suspend, wire.Resume, wire.Stop:
		return r.actOnLifecycle(tx, in)
	}
	return fault.New(fault.NotFound, "there is no such signal; use rewind, revert, undo, redo, compensate, message, suspend, resume, stop, approve, deny, release or cancel")
}

func messageOf(in wire.Signal) (record.Trigger, error) {
	var body struct {
		Text     string          `json:"text"`
		EventID  string          `json:"event_id"`
		Metadata json.RawMessage `json:"metadata"`
	}
	if err := strictjson.Decode([]byte(in.Body), &body); err != nil {
		return record.Trigger{}, err
	}
	return Message{Text: body.Text, EventID: cmp.Or(body.EventID, in.ID), Metadata: body.Metadata}.event()
}

func (r *Runner) actOnDecision(tx *journal.Tx, in wire.Signal) error {
	var body struct {
		ID    string `json:"id"`
		Actor string `json:"actor"`
		Note  string `json:"note"`
	}
	if err := strictjson.Decode([]byte(in.Body), &body); err != nil {
		return err
	}
	if len(body.Actor) > rewind.MaxName || len(body.Note) > rewind.MaxNote {
		return fault.New(fault.TooLarge, "the actor is over %d bytes, or the note over %d KiB", rewind.MaxName, rewind.MaxNote>>10)
	}
	by := undo.Operator{Actor: cmp.Or(body.Actor, undo.SignalActor), Note: body.Note}
	switch in.Name {
	case wire.Release:
		return undo.ActOnOne(tx, body.ID, undo.Release, by)
	case wire.Cancel:
		return undo.ActOnOne(tx, body.ID, undo.Cancel, by)
	case wire.Approve:
		return process.Decide(tx, body.ID, record.Approved, by.Actor, by.Note)
	}
	return process.Decide(tx, body.ID, record.Denied, by.Actor, by.Note)
}

func (r *Runner) actOnLifecycle(tx *journal.Tx, in wire.Signal) error {
	var body struct {
		Actor     string `json:"actor"`
		Reason    string `json:"reason"`
		Interrupt bool   `json:"interrupt"`
	}
	if err := strictjson.Decode([]byte(in.Body), &body); err != nil {
		return err
	}
	return r.core.ControlIn(tx, in.Name, undo.Operator{Actor: cmp.Or(body.Actor, undo.SignalActor), Note: body.Reason}, body.Interrupt)
}
