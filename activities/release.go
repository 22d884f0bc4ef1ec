package activities

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// release lifts an operation's holds, and answers whoever asked for it. The asked
// process comes last, so that the answer means that all is done.
func (a activities) release(ctx context.Context, in wire.ReleaseInput) (struct{}, error) {
	holder := wire.Holder{Rewind: in.ID, Ticket: in.Ticket}
	for _, party := range in.Parties {
		if party.Name == in.Name {
			continue
		}
		if err := a.lift(ctx, party.Name, holder, func(*journal.Tx) {}); err != nil {
			return struct{}{}, err
		}
	}
	return struct{}{}, a.lift(ctx, in.Name, holder, func(tx *journal.Tx) { a.answer(tx, in.RewindInput, in.Answer) })
}

// lift ends a holder's hold on a process, if it has one, and runs then in the same
// transaction.
func (a activities) lift(ctx context.Context, name string, holder wire.Holder, then func(*journal.Tx)) error {
	holds := func(tx *journal.Tx) bool {
		return tx.P.Hold != nil && tx.P.Hold.ID == holder.Rewind && tx.P.Hold.Ticket == holder.Ticket
	}
	if a.OnRewind != nil {
		var change *journal.Rewound
		if err := a.Store.Read(ctx, name, func(tx *journal.Tx) error {
			if holds(tx) && tx.P.Hold.Applied != 0 {
				op, _ := tx.OperationBefore(tx.P.Hold.Applied + 1)
				change = new(tx.Rewound(op))
			}
			return nil
		}); err != nil {
			return err
		}
		if change != nil {
			a.RunHook(ctx, *change)
		}
	}
	return a.Store.Write(ctx, name, func(tx *journal.Tx) error {
		if holds(tx) {
			resume(tx)
		}
		then(tx)
		return ctx.Err()
	})
}

func resume(tx *journal.Tx) {
	hold := tx.P.Hold
	tx.P.Hold = nil
	tx.Settle("rewind")
	if hold.Applied == 0 {
		return
	}
	if op, _ := tx.OperationBefore(hold.Applied + 1); len(op.Rerun) > 0 {
		if warning := rewind.Rerun(tx, op); warning != "" {
			tx.PutReceipt(wire.WarningReceipt(hold.ID), warning)
		}
	}
	tx.Announce(hold.Applied)
}

// answer records how an operation ended. A sender who does not wait for that gets
// an entry if it was refused.
func (a activities) answer(tx *journal.Tx, in wire.RewindInput, answer wire.Answer) {
	if tx.Receipt(in.Ticket, nil) {
		return
	}
	if answer.Refused != nil && tx.Receipt(in.ID, nil) {
		answer.Refused = nil
		answer.Warnings = append(answer.Warnings, "The operation was applied, but its workflow was ended early. Effects that it marked may not have been compensated.")
	}
	answer.State = tx.P.State
	tx.PutReceipt(in.Ticket, answer)
	if refused := answer.Refused; refused != nil && wire.FromSignal(in.Ticket) {
		var sender struct{ Actor string }
		// A body that cannot be read has no actor.
		_ = json.Unmarshal([]byte(in.Body), &sender)
		actor := short(a.Secrets.Redact(cmp.Or(sender.Actor, signalActor)), summaryLength)
		tx.Append(0, record.RewindRejected{Code: refused.Code, Message: refused.Message, Hint: refused.Hint, Actor: actor})
	}
}
