package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/unstitch-dev/unstitch/internal/engine/placing"
	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// An operation goes through these steps, each called by its workflow:
//
//	Validate    refuse what can be refused at once, or preview it
//	Suspend     take the hold of each process that it involves
//	Apply       plan again, stage the files, commit, and put the files in place
//	Compensate  reverse one effect, for as long as there are more (compensate.go)
//	Release     end the holds, and answer (release.go)
//
// Apply takes the last step too when there is nothing to compensate.

// workspaceAttempts is how many workers get to look for a workspace before an operation
// is refused for the lack of it.
const workspaceAttempts = 6

// parse reads an operation's request.
func parse(in wire.RewindInput) (wire.Request, error) {
	req, err := rewind.Parse(in.Operation, []byte(in.Body))
	req.Actor = cmp.Or(req.Actor, signalActor)
	return req, err
}

// Validate refuses what can be refused before any process is suspended.
func (e *Engine) Validate(ctx context.Context, by Attempt, in wire.RewindInput) (out wire.Validated, err error) {
	req, invalid := parse(in)
	out.Format = wire.Format
	err = e.Store.Read(ctx, in.Name, func(tx *journal.Tx) error {
		out.Head = tx.P.Head
		applied, reused := Applied(tx.Snapshot, in.ID, req)
		out.Answered = tx.Receipt(in.Ticket, nil) || applied
		invalid = cmp.Or(invalid, reused)
		if invalid == nil && in.Operation == wire.Compensate {
			invalid = checkCompensation(tx.Snapshot, req)
		}
		return nil
	})
	if err != nil || out.Answered {
		return out, err
	}
	out.Parties, out.Wait, out.Interrupt = e.parties([]string{in.Name}), rewind.Wait(req), req.Interrupt
	switch {
	case invalid != nil, in.Operation == wire.Compensate:
	case req.Threads != "":
		invalid = e.validateAcross(ctx, in.Name, req, &out)
	default:
		invalid = e.tryPlan(ctx, in.Name, req, &out)
	}
	out.Refused, err = e.planRefusal(ctx, by, in.Name, invalid)
	return out, err
}

// Applied reports whether a request has been applied as the operation with an id. It is an
// error if another request was, which had the same request_id.
func Applied(tx *journal.Snapshot, operationID string, req wire.Request) (bool, error) {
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

func (e *Engine) tryPlan(ctx context.Context, name string, req wire.Request, out *wire.Validated) error {
	p, err := e.Prepare(ctx, name, req, out.Head)
	switch {
	case err != nil:
		return err
	case req.DryRun:
		out.Preview = new(e.inShort(p.Plan))
	case !p.InFlight && p.Refusal != nil:
		return p.Refusal
	}
	out.Parties = e.parties(p.Involved())
	return nil
}

func (e *Engine) parties(names []string) []wire.Party {
	parties := make([]wire.Party, len(names))
	for i, name := range names {
		parties[i] = wire.Party{Name: name, WorkflowID: e.Workflows.ID(name)}
	}
	return parties
}

// planRefusal is refusal, but gives up on a workspace that no worker sees.
func (e *Engine) planRefusal(ctx context.Context, by Attempt, name string, err error) (*wire.Refusal, error) {
	_, ofFiles := errors.AsType[*placing.WorkspaceError](err)
	if f := fault.As(err); ofFiles && f != nil && ctx.Err() == nil && by.Number >= workspaceAttempts {
		e.Log.Warn("refusing an operation", "process", name, "error", err)
		return refusalOf(f), nil
	}
	return refusal(err)
}

// Suspend takes a process's hold for an operation, and reports whether the operation has
// the process to itself. Until the deadline it waits for another operation to end, and
// for the run in flight.
func (e *Engine) Suspend(ctx context.Context, in wire.HoldInput) (held bool, err error) {
	waiting, cancel := context.WithDeadline(ctx, in.Deadline)
	defer cancel()
	h := in.Holder
	for {
		p, late, err := e.takeHold(ctx, in)
		if err != nil || late {
			return false, err
		}
		mine := process.Holds(p, h.Rewind, h.Ticket)
		if mine && h.Interrupt && p.Open != nil {
			return e.awaitInterrupt(ctx, in.Name)
		}
		if mine && p.Open == nil || waiting.Err() != nil {
			return mine && p.Open == nil, ctx.Err()
		}
		err = e.Store.Await(waiting, in.Name, func(tx *journal.Tx) (bool, error) {
			return tx.P.Hold == nil || mine && tx.P.Open == nil, nil
		})
		if err != nil && waiting.Err() == nil {
			return false, err
		}
	}
}

// takeHold takes the hold if it is free. Late reports an operation that has already
// answered, and takes nothing.
func (e *Engine) takeHold(ctx context.Context, in wire.HoldInput) (p *record.Process, late bool, err error) {
	h := in.Holder
	err = e.write(ctx, in.Name, func(tx *journal.Tx) error {
		p, late = tx.P, tx.Receipt(h.Ticket, nil)
		if !late {
			process.TakeHold(tx, record.Hold{ID: h.Rewind, RunID: h.RunID, Ticket: h.Ticket, Origin: h.Origin}, h.Interrupt)
		}
		return ctx.Err()
	})
	return p, late, err
}

// Apply commits an operation, and puts its files in place. If the plan has come to
// involve a process that is not held, it only says so.
func (e *Engine) Apply(ctx context.Context, by Attempt, in wire.ApplyInput) (out wire.Applied, err error) {
	ctx, endSpan := e.traceStep(ctx, in.Operation, in.RewindInput)
	defer func() { endSpan(out.Refused, err) }()
	out, err = e.commitOnce(ctx, by, in)
	if err != nil {
		out.Refused, err = e.planRefusal(ctx, by, in.Name, err)
	}
	// The release's workflows take the remaining steps by themselves, and name no holds.
	if err != nil || len(out.Needs) > 0 || len(in.Held) == 0 {
		return out, err
	}
	for _, name := range out.Restore {
		warning, err := e.RestoreFiles(ctx, by, name)
		if err != nil {
			return out, err
		}
		if warning != "" {
			out.Warnings = append(out.Warnings, warning)
		}
	}
	if by.retried() {
		if err := e.tidyHeld(ctx, in); err != nil {
			return out, err
		}
	}
	out.Restore, out.Released = nil, out.Next == nil
	if out.Released {
		err = e.Release(ctx, wire.ReleaseInput{RewindInput: in.RewindInput, Parties: in.Held, Answer: wire.Answer{Refused: out.Refused, Warnings: out.Warnings}})
	}
	return out, err
}

// commitOnce plans and commits until the operation is in the journal, by this attempt or
// another, and returns what is left to do.
func (e *Engine) commitOnce(ctx context.Context, by Attempt, in wire.ApplyInput) (wire.Applied, error) {
	req, err := parse(in.RewindInput)
	if err != nil {
		return wire.Applied{}, err
	}
	for {
		done, err := Read(ctx, e, in.Name, func(tx *journal.Snapshot) (*wire.Applied, error) { return e.committed(tx, in.RewindInput, req), nil })
		if err != nil {
			return wire.Applied{}, err
		}
		if done != nil {
			return *done, nil
		}
		unheld, err := e.planAndCommit(ctx, by, in, req)
		if len(unheld) > 0 || err != nil && !errors.Is(err, errMoved) {
			return wire.Applied{Needs: e.parties(unheld)}, err
		}
	}
}

// committed returns what is left to do of an operation that has been committed or
// refused, and otherwise nil.
func (e *Engine) committed(tx *journal.Snapshot, in wire.RewindInput, req wire.Request) *wire.Applied {
	var out wire.Applied
	var answer wire.Answer
	if tx.Receipt(in.Ticket, &answer) && answer.Refused != nil {
		return &wire.Applied{Refused: answer.Refused}
	}
	names := []string{in.Name}
	if in.Operation != wire.Compensate {
		var result journal.Result
		if !tx.Receipt(in.ID, &result) {
			return nil
		}
		out = e.inShort(result.Plan)
		for _, other := range result.Plan.Cascade {
			names = append(names, other.Name)
		}
	}
	for _, name := range names {
		if party, ok := tx.Join(name); ok && party.P.Placing != nil {
			out.Restore = append(out.Restore, name)
		}
	}
	out.Next = nextReversal(tx, in, req, e.parties(names))
	return &out
}

// RestoreFiles puts an operation's files in place. If something that cannot be saved
// stands in the way it says so, and the process starts no run until that is moved.
func (e *Engine) RestoreFiles(ctx context.Context, by Attempt, name string) (warning string, err error) {
	finish := e.Files.Finish
	if by.retried() {
		finish = e.Files.Tidy
	}
	err = finish(ctx, name)
	if err == nil {
		e.disown(ctx, name)
	}
	if err == nil || fault.Transient(err) {
		return "", err
	}
	return "Not every file is restored yet: " + e.Explain(err), nil
}
