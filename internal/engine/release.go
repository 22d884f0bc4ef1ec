package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Release ends an operation's holds, and answers whoever asked for it. The asked process
// comes last, so that the answer means that all is done.
func (e *Engine) Release(ctx context.Context, in wire.ReleaseInput) error {
	holder := wire.Holder{Rewind: in.ID, Ticket: in.Ticket}
	for _, party := range in.Parties {
		if party.Name == in.Name {
			continue
		}
		if err := e.releaseHold(ctx, party.Name, holder, func(*journal.Tx) {}); err != nil {
			return err
		}
	}
	return e.releaseHold(ctx, in.Name, holder, func(tx *journal.Tx) { answer(tx, in.RewindInput, in.Answer) })
}

// releaseHold ends a holder's hold on a process, if it has one, and runs then in the same
// transaction.
func (e *Engine) releaseHold(ctx context.Context, name string, holder wire.Holder, then func(*journal.Tx)) error {
	if err := e.tellHook(ctx, name, holder); err != nil {
		return err
	}
	return e.write(ctx, name, func(tx *journal.Tx) error {
		process.ReleaseHold(tx, holder.Rewind, holder.Ticket)
		then(tx)
		// The hook was cut short if the context has ended, and has to run again.
		return ctx.Err()
	})
}

// answer records how an operation ended. A sender who does not wait for that gets an
// entry if it was refused.
func answer(tx *journal.Tx, in wire.RewindInput, answer wire.Answer) {
	if tx.Receipt(in.Ticket, nil) {
		return
	}
	if answer.Refused == &aborted && tx.Receipt(in.ID, nil) {
		answer.Refused = nil
		answer.Warnings = append(answer.Warnings, "The operation was applied, but its workflow was ended early. Effects that it marked may not have been compensated.")
	}
	var req wire.Request
	// A body that cannot be read has no actor, and is not across threads.
	_ = json.Unmarshal([]byte(in.Body), &req)
	if answer.Refused == &aborted && req.Threads != "" {
		answer.Refused = &wire.Refusal{Code: aborted.Code, Message: aborted.Message, Hint: "Some threads may have changed, each of them whole. Ask for it again to change the rest."}
	}
	answer.State = tx.P.State
	if answer.Refused != nil {
		// The gate changes what it stores, and others may share this refusal.
		answer.Refused = new(*answer.Refused)
	}
	tx.PutReceipt(in.Ticket, answer)
	if refused := answer.Refused; refused != nil && wire.FromSignal(in.Ticket) {
		if req.Actor == "" || len(req.Actor) > rewind.MaxName {
			req.Actor = signalActor
		}
		tx.Append(0, record.RewindRejected{Code: refused.Code, Message: refused.Message, Hint: refused.Hint, Actor: req.Actor})
	}
}

// tellHook runs the program's hook if a holder's operation has changed a process.
func (e *Engine) tellHook(ctx context.Context, name string, holder wire.Holder) error {
	if e.OnRewind == nil {
		return nil
	}
	change, err := Read(ctx, e, name, func(tx *journal.Snapshot) (*journal.Rewound, error) {
		if !process.Holds(tx.P, holder.Rewind, holder.Ticket) || tx.P.Hold.Applied == 0 {
			return nil, nil
		}
		op, _ := tx.OperationBefore(tx.P.Hold.Applied + 1)
		return new(tx.Rewound(op)), nil
	})
	if err == nil && change != nil {
		e.runHook(ctx, *change)
	}
	return err
}

// runHook tells the program's hook of a rewind. If that keeps failing the process resumes
// all the same, since a broken cache must not keep an agent down.
func (e *Engine) runHook(ctx context.Context, change journal.Rewound) {
	const attempts, pause = 3, 200 * time.Millisecond
	for attempt := 1; e.OnRewind != nil; attempt++ {
		err := e.callHook(ctx, change)
		if err == nil {
			return
		}
		e.Log.Error("the rewind hook failed", "process", change.Process, "attempt", attempt, "error", e.Explain(err))
		if attempt == attempts || sleep(ctx, pause) != nil {
			return
		}
	}
}

func (e *Engine) callHook(ctx context.Context, change journal.Rewound) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return e.OnRewind(ctx, change)
}
