package undo

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Release ends an operation's holds, and answers whoever asked for it. The asked process
// comes last, so that the answer means that all is done.
func (c *Core) Release(ctx context.Context, op Operation, parties []wire.Party, result wire.Answer) error {
	holder := wire.Holder{Rewind: op.ID, Ticket: op.Ticket}
	for _, party := range parties {
		if party.Name == op.Name {
			continue
		}
		if err := c.releaseHold(ctx, party.Name, holder, func(*journal.Tx) {}); err != nil {
			return err
		}
	}
	result, err := c.withInterruption(ctx, op, result)
	if err != nil {
		return err
	}
	return c.releaseHold(ctx, op.Name, holder, func(tx *journal.Tx) { answer(tx, op, result) })
}

// RunEnded starts the hint of an operation that was refused after it had interrupted a run.
const RunEnded = "The run in flight was ended."

// withInterruption adds to a refusal that the operation has ended a run, if it has.
func (c *Core) withInterruption(ctx context.Context, op Operation, result wire.Answer) (wire.Answer, error) {
	if result.Refused == nil || !op.Request.Interrupt {
		return result, nil
	}
	return Read(ctx, c, op.Name, func(tx *journal.Snapshot) (wire.Answer, error) {
		if process.Holds(tx.P, op.ID, op.Ticket) && tx.P.Hold.Interrupted {
			result.Refused = new(*result.Refused)
			result.Refused.Hint = RunEnded + " " + strings.Replace(result.Refused.Hint, "Nothing is changed", "Nothing else is changed", 1)
		}
		return result, nil
	})
}

// releaseHold ends a holder's hold on a process, if it has one, and runs then in the same
// transaction.
func (c *Core) releaseHold(ctx context.Context, name string, holder wire.Holder, then func(*journal.Tx)) error {
	if err := c.tellHook(ctx, name, holder); err != nil {
		return err
	}
	return c.Write(ctx, name, func(tx *journal.Tx) error {
		process.ReleaseHold(tx, holder.Rewind, holder.Ticket)
		then(tx)
		// The hook was cut short if the context has ended, and has to run again.
		return ctx.Err()
	})
}

// answer records how an operation ended. A sender who does not wait for that gets an
// entry if it was refused.
func answer(tx *journal.Tx, op Operation, answer wire.Answer) {
	process.ForgetRequest(tx, op.Ticket)
	if tx.Receipt(op.Ticket, nil) {
		return
	}
	if answer.Refused == &aborted && tx.Receipt(op.ID, nil) {
		answer.Refused = nil
		answer.Warnings = append(answer.Warnings, "The operation was applied, but it was cut short. Effects that it marked may not have been compensated.")
	}
	req := op.Request
	if answer.Refused == &aborted && req.Threads != "" {
		answer.Refused = &wire.Refusal{Code: aborted.Code, Message: aborted.Message, Hint: "Some threads may have changed, each of them whole. Ask for it again to change the rest."}
	}
	answer.State = tx.P.State
	waiting := endPause(tx, op, answer.Refused != nil)
	if answer.Refused != nil {
		// The gate changes what it stores, and others may share this refusal.
		answer.Refused = new(*answer.Refused)
		answer.Refused.Hint = strings.TrimSpace(answer.Refused.Hint + waiting)
	}
	tx.PutReceipt(op.Ticket, answer)
	if refused := answer.Refused; refused != nil && wire.FromSignal(op.Ticket) {

		tx.Append(0, record.RewindRejected{Code: refused.Code, Message: refused.Message, Hint: refused.Hint, Actor: cmp.Or(req.Actor, SignalActor)})
	}
}

// tellHook runs the program's hook if a holder's operation has changed a process.
func (c *Core) tellHook(ctx context.Context, name string, holder wire.Holder) error {
	if c.OnRewind == nil {
		return nil
	}
	change, err := Read(ctx, c, name, func(tx *journal.Snapshot) (*journal.Rewound, error) {
		if !process.Holds(tx.P, holder.Rewind, holder.Ticket) || tx.P.Hold.Applied == 0 {
			return nil, nil
		}
		op, _ := tx.OperationBefore(tx.P.Hold.Applied + 1)
		return new(tx.Rewound(op)), nil
	})
	if err == nil && change != nil {
		c.runHook(ctx, *change)
	}
	return err
}

// runHook tells the program's hook of a rewind. If that keeps failing the process resumes
// all the same, since a broken cache must not keep an agent down.
func (c *Core) runHook(ctx context.Context, change journal.Rewound) {
	const attempts, pause = 3, 200 * time.Millisecond
	for attempt := 1; c.OnRewind != nil; attempt++ {
		err := c.callHook(ctx, change)
		if err == nil {
			return
		}
		c.Log.Error("the rewind hook failed", "process", change.Process, "attempt", attempt, "error", c.Explain(err))
		if attempt == attempts || Sleep(ctx, pause) != nil {
			return
		}
	}
}

func (c *Core) callHook(ctx context.Context, change journal.Rewound) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return c.OnRewind(ctx, change)
}
