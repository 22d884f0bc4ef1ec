package undo

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Driver takes an operation through its steps, and returns once it has been answered. It holds
// no rule. A hosted agent's is its Temporal workflow, and an attached project's is [Core.Drive].
type Driver interface {
	Drive(ctx context.Context, op Operation) error
}

// Ask has a driver carry out a request, and returns the operation's id and its answer. A
// refusal is an error. A request that was applied before is not applied again.
func (c *Core) Ask(ctx context.Context, driver Driver, name string, req wire.Request) (id string, answer wire.Answer, err error) {
	req.Ticket = uuid.NewString()
	req.DryRun = false
	// A driver may store the request, so it passes the gate too.
	c.Redact(&req)
	if body, err := record.Encode(req); err != nil || len(body) > rewind.MaxRequest {
		return "", answer, fault.New(fault.TooLarge, "the request is over %d KiB", rewind.MaxRequest>>10)
	}
	op := Operation{Ticket: req.Ticket, Request: req}
	done, err := Read(ctx, c, name, func(tx *journal.Snapshot) (bool, error) {
		op.Name = tx.P.Name
		op.ID = wire.OperationID(tx.P.UUID, req.Operation, cmp.Or(req.RequestID, req.Ticket))
		applied, err := WasApplied(tx, op.ID, req)
		return applied && (tx.P.Hold == nil || tx.P.Hold.ID != op.ID), err
	})
	if err != nil || done {
		return op.ID, answer, err
	}
	if err := c.PauseHeld(ctx, op); err != nil {
		return op.ID, answer, err
	}
	if err := driver.Drive(ctx, op); err != nil {
		return op.ID, answer, err
	}
	err = c.Store.Read(context.WithoutCancel(ctx), name, func(tx *journal.Tx) error {
		tx.Receipt(op.Ticket, &answer)
		return nil
	})
	if refused := answer.Refused; err == nil && refused != nil {
		err = &fault.Error{Code: fault.Code(refused.Code), Message: refused.Message, Hint: refused.Hint}
	}
	return op.ID, answer, err
}

// Drive is the local driver: a plain loop over the steps. Its caller keeps other local drivers
// away, and after an error or a kill has [Core.Abandon] clear up.
func (c *Core) Drive(ctx context.Context, op Operation) error {
	// No other worker could see a workspace that this one lacks.
	by := Attempt{Number: WorkspaceAttempts}
	valid, err := c.Validate(ctx, by, op)
	switch {
	case err != nil:
		return err
	case valid.Answered || valid.Refused != nil:
		return c.Release(ctx, op, nil, wire.Answer{Refused: valid.Refused})
	case valid.Across == nil:
		steps := loop{core: c, op: op, by: by, head: valid.Head, deadline: time.Now().Add(valid.Wait)}
		return steps.run(ctx, valid.Parties)
	}
	for progress := *valid.Across; !progress.Done; {
		progress, err = c.ApplyToThreads(ctx, by, op, progress)
		if err != nil {
			return err
		}
	}
	return c.Release(ctx, op, nil, wire.Answer{})
}

var errStillBusy = fault.New(fault.RewindBusy, "it was still busy").WithHint("Wait longer with --wait, or end its run with --interrupt.")

// loop takes a valid operation from its holds to its answer.
type loop struct {
	core *Core
	op   Operation
	by   Attempt
	head int64
	// deadline ends the wait for runs in flight.
	deadline time.Time

	held   []wire.Party
	answer wire.Answer
}

func (l *loop) run(ctx context.Context, parties []wire.Party) error {
	applied, err := l.suspendAndApply(ctx, parties)
	if err != nil || applied.Released {
		return err
	}
	l.answer.Warnings = applied.Warnings
	if err := l.compensate(ctx, applied.Next); err != nil {
		return err
	}
	return l.core.Release(ctx, l.op, l.held, l.answer)
}

// suspendAndApply goes round again when the plan has come to involve one more process.
func (l *loop) suspendAndApply(ctx context.Context, parties []wire.Party) (Applied, error) {
	for {
		for _, party := range parties {
			held, err := l.suspend(ctx, party)
			if err != nil {
				return Applied{}, err
			}
			if !held {
				l.answer.Refused = refusalOf(errStillBusy)
				return Applied{}, nil
			}
		}
		applied, err := l.core.Apply(ctx, l.by, l.op, l.head, l.held)
		if err != nil || len(applied.Needs) == 0 {
			return applied, err
		}

		parties = applied.Needs
	}
}

func (l *loop) suspend(ctx context.Context, party wire.Party) (held bool, err error) {
	l.held = append(l.held, party)
	holder := wire.Holder{Rewind: l.op.ID, RunID: l.by.Owner, Ticket: l.op.Ticket, Origin: l.op.Name, Interrupt: l.op.Request.Interrupt}
	return l.core.Suspend(ctx, wire.HoldInput{Name: party.Name, Holder: holder, Deadline: l.deadline})
}

func (l *loop) compensate(ctx context.Context, next *wire.Reversal) error {
	for next != nil {
		done, err := l.core.compensateWithRetries(ctx, Attempt{Owner: l.by.Owner, Number: 1}, l.op, l.held, *next)
		if err != nil {
			return err
		}
		l.answer.Tried = append(l.answer.Tried, wire.Reversal{Name: next.Name, Effect: next.Effect})
		next = done.Next
	}
	return nil
}

// Abandon clears up after a driver that has ended without an answer. An operation that it had
// not committed never happens, and the files of one that it had are put in place.
func (c *Core) Abandon(ctx context.Context, p *record.Process) error {
	if p.Open == nil || p.Attached != nil {
		c.warnOfFiles(p.Name, c.Files.Tidy(ctx, p.Name))
	}
	if p.Hold == nil {
		return nil
	}
	holder := holderOf(p.Hold)
	return c.releaseHold(ctx, p.Name, holder, func(tx *journal.Tx) {
		if holder.Origin == p.Name {
			op := Operation{ID: holder.Rewind, Ticket: holder.Ticket}
			op.Request.Actor = actorOf(tx.P, holder.Ticket)
			answer(tx, op, wire.Answer{Refused: &aborted})
		}
	})
}

func holderOf(hold *record.Hold) wire.Holder {
	return wire.Holder{Rewind: hold.ID, RunID: hold.RunID, Ticket: hold.Ticket, Origin: hold.Origin}
}
