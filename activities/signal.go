package activities

import (
	"cmp"
	"context"

	"github.com/unstitch-dev/unstitch/internal/core"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

const signalActor = "signal"

// signal acts on each signal once.
func (a activities) signal(ctx context.Context, in wire.SignalInput) (status wire.Status, err error) {
	err = a.Store.Write(ctx, in.Name, func(tx *journal.Tx) error {
		a.Learn(tx.Deployed())
		for _, signal := range in.Signals {
			if err := a.actOnce(tx, signal); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return status, err
	}
	err = a.Store.Read(ctx, in.Name, func(tx *journal.Tx) error {
		status = a.status(tx, !tx.P.Ready())
		return nil
	})
	return status, err
}

// actOnce leaves an entry for a signal that is refused, since its sender gets no reply.
func (a activities) actOnce(tx *journal.Tx, in wire.Signal) error {
	if tx.Receipt(in.ID, nil) {
		return nil
	}
	refused, err := a.refusal(a.act(tx, in))
	if refused != nil {
		tx.Append(0, record.SignalRejected{Signal: short(a.Secrets.Redact(in.Name), cellLength), Code: refused.Code, Message: refused.Message})
	}
	// An accepted message is its own receipt.
	if refused != nil || in.Name != wire.Message {
		tx.PutReceipt(in.ID, wire.Answer{Refused: refused})
	}
	return err
}

func (a activities) act(tx *journal.Tx, in wire.Signal) error {
	if len(in.Body) > wire.MaxSignal {
		return fault.New(fault.TooLarge, "the signal is over %d KiB; send a longer message by HTTP", wire.MaxSignal>>10)
	}
	switch in.Name {
	case wire.Message:
		return a.actOnMessage(tx, in)
	case wire.Approve, wire.Deny:
		return a.actOnDecision(tx, in)
	case wire.Suspend, wire.Resume, wire.Stop:
		return a.actOnLifecycle(tx, in)
	}
	return fault.New(fault.NotFound, "there is no such signal; use rewind, revert, undo, redo, compensate, message, suspend, resume, stop, approve or deny")
}

func (a activities) actOnMessage(tx *journal.Tx, in wire.Signal) error {
	var body struct {
		Text    string `json:"text"`
		EventID string `json:"event_id"`
	}
	if err := strictjson.Decode([]byte(in.Body), &body); err != nil {
		return err
	}
	event, err := core.Said(body.Text, cmp.Or(body.EventID, in.ID))
	if err == nil {
		_, err = a.Admit(tx, event)
	}
	return err
}

func (a activities) actOnDecision(tx *journal.Tx, in wire.Signal) error {
	var body struct {
		ID    string `json:"id"`
		Actor string `json:"actor"`
		Note  string `json:"note"`
	}
	if err := strictjson.Decode([]byte(in.Body), &body); err != nil {
		return err
	}
	decision := record.Denied
	if in.Name == wire.Approve {
		decision = record.Approved
	}
	return tx.Decide(body.ID, decision, a.Secrets.Redact(cmp.Or(body.Actor, signalActor)), a.Secrets.Redact(body.Note))
}

func (a activities) actOnLifecycle(tx *journal.Tx, in wire.Signal) error {
	var body struct {
		Actor     string `json:"actor"`
		Reason    string `json:"reason"`
		Interrupt bool   `json:"interrupt"`
	}
	if err := strictjson.Decode([]byte(in.Body), &body); err != nil {
		return err
	}
	return a.Control(tx, in.Name, cmp.Or(body.Actor, signalActor), body.Reason, body.Interrupt)
}
