package undo

import (
	"cmp"
	"context"
	"errors"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/placing"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// An operation goes through these steps, each called by its [Driver]:
//
//	Validate    refuse what can be refused at once, or preview it
//	Suspend     take the hold of each process that it involves
//	Apply       plan again, stage the files, commit, and put the files in place
//	Compensate  reverse one effect, for as long as there are more (compensate.go)
//	Release     end the holds, and answer (release.go)
//
// Apply takes the last step too when there is nothing to compensate.

// WorkspaceAttempts is how many workers get to look for a workspace before an operation
// is refused for the lack of it.
const WorkspaceAttempts = 6

// SignalActor is who acts when a signal names nobody.
const SignalActor = "signal"

// Operation is one request, on its way through the steps.
type Operation struct {
	// ID is that of the entry which it becomes, and of its workflow if it has one.
	ID string
	// Name is the process that was asked.
	Name string
	// Ticket names the receipt of the answer.
	Ticket  string
	Request wire.Request
	// invalid is why the signal that brought it cannot be read.
	invalid error
}

// FromSignal reads the operation that a signal brought. One that cannot be read is refused by
// [Core.Validate], so that its sender finds an answer.
func FromSignal(in wire.RewindInput) Operation {
	op := Operation{ID: in.ID, Name: in.Name, Ticket: in.Ticket}
	op.Request, op.invalid = rewind.Parse(in.Operation, []byte(in.Body))
	if op.Request.Actor == "" || len(op.Request.Actor) > rewind.MaxName {
		op.Request.Actor = SignalActor
	}
	return op
}

// Validated is what [Core.Validate] makes of a request.
type Validated struct {
	wire.Validated
	// Plan is set for a dry run.
	Plan *journal.Plan
}

// Applied is what is left to do after [Core.Apply].
type Applied struct {
	wire.Applied
	// Committed is nil unless the view has moved.
	Committed *journal.Plan
}

// Validate refuses what can be refused before any process is suspended.
func (c *Core) Validate(ctx context.Context, by Attempt, op Operation) (out Validated, err error) {
	req := op.Request
	var invalid error
	var covered []string
	out.Format = wire.Format
	err = c.Store.Read(ctx, op.Name, func(tx *journal.Tx) error {
		out.Head = tx.P.Head
		applied, reused := WasApplied(tx.Snapshot, op.ID, req)
		out.Answered = tx.Receipt(op.Ticket, nil) || applied
		invalid = cmp.Or(op.invalid, reused, checkDriver(tx.P, by))
		if invalid == nil && req.Operation == wire.Compensate {
			covered, invalid = checkCompensation(tx.Snapshot, req)
		}
		return nil
	})
	if err != nil || out.Answered {
		return out, err
	}
	if err := c.PauseHeld(ctx, op); err != nil {
		return out, err
	}
	out.Parties = c.parties([]string{op.Name})
	out.Wait = rewind.Wait(req)
	out.Interrupt = req.Interrupt
	switch {
	case invalid != nil:
	case req.Operation == wire.Compensate:
		invalid = c.coverThreads(ctx, op, covered, &out)
	case req.Threads != "":
		invalid = c.validateAcross(ctx, op.Name, req, &out)
	default:
		invalid = c.tryPlan(ctx, op.Name, req, &out)
	}
	out.Refused, err = c.planRefusal(ctx, by, op.Name, invalid)
	return out, err
}

// checkDriver keeps a workflow from changing an attached project. One that is there was left by
// a command of an earlier release, whose user has long gone on without it.
func checkDriver(p *record.Process, by Attempt) error {
	if p.Attached == nil || by.Owner == "" {
		return nil
	}
	return fault.New(fault.RewindAborted, "%s is attached, so no workflow changes it", p.Name).
		WithHint("Nothing is changed. Run the command in the project's directory.")
}

// WasApplied reports whether a request has been applied as the operation with an id. It is an
// error if another request was, which had the same request_id.
func WasApplied(tx *journal.Snapshot, operationID string, req wire.Request) (bool, error) {
	var result journal.Result
	if req.Threads != "" {
		operationID = acrossReceipt(operationID)
	}
	if !tx.Receipt(operationID, &result) {
		return false, refuseIfPruned(tx, operationID)
	}
	// Operations of schema 1 kept only their kind.
	meaning := rewind.Meaning(req)
	tx.Receipt(meaningReceipt(operationID), &meaning)
	if meaning != rewind.Meaning(req) || result.Plan.Operation != req.Operation {
		return false, fault.New(fault.InvalidState, "the request_id %q belongs to another request, the %s that became %s", req.RequestID, result.Plan.Operation, operationID).
			WithHint("Nothing is changed. Give each request an id of its own.")
	}
	return true, nil
}

// refuseIfPruned keeps an operation whose receipt has been pruned from being applied again.
func refuseIfPruned(tx *journal.Snapshot, operationID string) error {
	id, ok := journal.ParseID(operationID)
	if !ok || tx.P.Horizon == 0 || !tx.HasOperation(id) {
		return nil
	}
	return fault.New(fault.EntryPruned, "the request was applied before, as %s, whose result has been pruned since", operationID).
		WithHint("Nothing is changed. Give each request an id of its own.")
}

func meaningReceipt(operationID string) string { return operationID + "/request" }

func (c *Core) tryPlan(ctx context.Context, name string, req wire.Request, out *Validated) error {
	p, err := c.Prepare(ctx, name, req, out.Head)
	switch {
	case err != nil:
		return err
	case req.DryRun:
		out.Plan = &p.Plan
		// A run in flight may yet change the plan, but none is ended for one that is refused.
	case (!p.InFlight || req.Interrupt) && p.Refusal != nil:
		return p.Refusal
	}
	out.Parties = c.parties(p.Involved())
	return nil
}

func (c *Core) parties(names []string) []wire.Party {
	parties := make([]wire.Party, len(names))
	for i, name := range names {
		parties[i] = wire.Party{Name: name, WorkflowID: c.Workflows.ID(name)}
	}
	return parties
}

// planRefusal is refusal, but gives up on a workspace that no worker sees.
func (c *Core) planRefusal(ctx context.Context, by Attempt, name string, err error) (*wire.Refusal, error) {
	_, ofFiles := errors.AsType[*placing.WorkspaceError](err)
	if f := fault.As(err); ofFiles && f != nil && ctx.Err() == nil && by.Number >= WorkspaceAttempts {
		c.Log.Warn("refusing an operation", "process", name, "error", err)
		return refusalOf(f), nil
	}
	return RefusalFor(err)
}

// Suspend takes a process's hold for an operation, and reports whether the operation has
// the process to itself. Until the deadline it waits for another operation to end, and
// for the run in flight.
func (c *Core) Suspend(ctx context.Context, in wire.HoldInput) (held bool, err error) {
	waiting, cancel := context.WithDeadline(ctx, in.Deadline)
	defer cancel()
	h := in.Holder
	for {
		p, late, err := c.takeHold(ctx, in)
		if err != nil || late {
			return false, err
		}
		mine := process.Holds(p, h.Rewind, h.Ticket)
		if mine && h.Interrupt && p.Open != nil {
			return c.awaitInterrupt(ctx, in.Name)
		}
		if mine && p.Open == nil || waiting.Err() != nil {
			return mine && p.Open == nil, ctx.Err()
		}
		err = c.Store.Await(waiting, in.Name, func(tx *journal.Tx) (bool, error) {
			return tx.P.Hold == nil || mine && tx.P.Open == nil, nil
		})
		if err != nil && waiting.Err() == nil {
			return false, err
		}
	}
}

// takeHold takes the hold if it is free. Late reports an operation that has already
// answered, and takes nothing.
func (c *Core) takeHold(ctx context.Context, in wire.HoldInput) (p *record.Process, late bool, err error) {
	h := in.Holder
	err = c.Write(ctx, in.Name, func(tx *journal.Tx) error {
		p = tx.P
		late = tx.Receipt(h.Ticket, nil) || checkDriver(p, Attempt{Owner: h.RunID}) != nil
		if !late {
			process.TakeHold(tx, record.Hold{ID: h.Rewind, RunID: h.RunID, Ticket: h.Ticket, Origin: h.Origin}, h.Interrupt)
		}
		return ctx.Err()
	})
	return p, late, err
}

// Apply commits an operation, and puts its files in place. If the plan has come to involve a
// process that is not among those held, it only says so. Head is the newest entry when the
// operation was asked for.
func (c *Core) Apply(ctx context.Context, by Attempt, op Operation, head int64, held []wire.Party) (out Applied, err error) {
	out, err = c.commitOnce(ctx, by, op, head)
	if err != nil {
		out.Refused, err = c.planRefusal(ctx, by, op.Name, err)
	}
	// Workflows of format 1 take the remaining steps by themselves, and name no holds.
	if err != nil || len(out.Needs) > 0 || len(held) == 0 {
		return out, err
	}
	for _, name := range out.Restore {
		warning, err := c.RestoreFiles(ctx, by, name)
		if err != nil {
			return out, err
		}
		if warning != "" {
			out.Warnings = append(out.Warnings, warning)
		}
	}
	if by.Retried() {
		if err := c.tidyHeld(ctx, op.ID, held); err != nil {
			return out, err
		}
	}
	out.Restore = nil
	out.Released = out.Next == nil
	if out.Released {
		err = c.Release(ctx, op, held, wire.Answer{Refused: out.Refused, Warnings: out.Warnings})
	}
	return out, err
}

// commitOnce plans and commits until the operation is in the journal, by this attempt or
// another, and returns what is left to do.
func (c *Core) commitOnce(ctx context.Context, by Attempt, op Operation, head int64) (Applied, error) {
	const maxMoves = 20
	for moves := 0; ; moves++ {
		done, err := Read(ctx, c, op.Name, func(tx *journal.Snapshot) (*Applied, error) {
			if done := c.committed(tx, op); done != nil {
				return done, nil
			}
			return nil, checkDriver(tx.P, by)
		})
		if err != nil {
			return Applied{}, err
		}
		if done != nil {
			return *done, nil
		}
		if moves == maxMoves {
			return Applied{}, fault.New(fault.FileConflict, "the files kept changing while the operation was planned").
				WithHint("Nothing is changed. Stop the program that writes them, and try again.")
		}
		unheld, err := c.planAndCommit(ctx, by, op, head)
		if len(unheld) > 0 || err != nil && !errors.Is(err, errMoved) {
			return Applied{Applied: wire.Applied{Needs: c.parties(unheld)}}, err
		}
	}
}

// committed returns what is left to do of an operation that has been committed or
// refused, and otherwise nil.
func (c *Core) committed(tx *journal.Snapshot, op Operation) *Applied {
	var out Applied
	var answer wire.Answer
	if tx.Receipt(op.Ticket, &answer) && answer.Refused != nil {
		out.Refused = answer.Refused
		return &out
	}
	names := []string{op.Name}
	if op.Request.Operation != wire.Compensate {
		var result journal.Result
		if !tx.Receipt(op.ID, &result) {
			return nil
		}
		out.Committed = &result.Plan
		for _, other := range result.Plan.Cascade {
			names = append(names, other.Name)
		}
		names = append(names, result.Plan.Sessions...)
	}
	for _, name := range names {
		if party, ok := tx.Join(name); ok && party.P.Placing != nil {
			out.Restore = append(out.Restore, name)
		}
	}
	out.Next = nextReversal(tx, op, c.parties(names))
	return &out
}

// RestoreFiles puts an operation's files in place. If something that cannot be saved
// stands in the way it says so, and the process starts no run until that is moved.
func (c *Core) RestoreFiles(ctx context.Context, by Attempt, name string) (warning string, err error) {
	finish := c.Files.Finish
	if by.Retried() {
		finish = c.Files.Tidy
	}
	err = finish(ctx, name)

	if err == nil || fault.Transient(err) {
		return "", err
	}
	return "Not every file is restored yet: " + c.Explain(err), nil
}
