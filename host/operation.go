package host

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/unstitch-dev/unstitch/internal/engine/tracing"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/engine"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// The modes of an operation.
const (
	// Both undoes the conversation, the state and the files, and marks the effects.
	Both = rewind.Both
	// ConversationOnly undoes the messages, and keeps all else.
	ConversationOnly = rewind.ConversationOnly
	// CodeOnly is Both, but keeps the messages.
	CodeOnly = rewind.CodeOnly
	// FilesOnly undoes the files, and keeps all else.
	FilesOnly = rewind.FilesOnly
	// Summarize undoes nothing, and adds a note to the conversation.
	Summarize = rewind.Summarize
)

// Operation is a change to what is live. Make one with [Rewind], [Revert], [Undo] or
// [Redo], and then set any options.
//
// A target is "run:N", an entry's id or a prefix of it, or an RFC 3339 time.
type Operation struct {
	kind    string
	targets []string
	count   *int
	// whole is the request of an operation that arrived as one.
	whole *wire.Request

	// Mode defaults to [Both]. Redo takes none.
	Mode string
	// Paths narrows a rewind or a revert to these files, and those under these directories.
	// The mode is then [FilesOnly].
	Paths []string
	// Actor is recorded, and defaults to "api".
	Actor string
	// Note is recorded too, and says why.
	Note string
	// PlanID makes Apply fail with PLAN_STALE unless the changes are that plan's.
	PlanID string
	// RequestID makes a repeat return the first result, and change nothing.
	RequestID string
	// Wait is how long the run in flight may take before the operation fails with
	// REWIND_BUSY. Zero means a minute, and less than zero means not at all.
	Wait time.Duration
	// Interrupt ends the run in flight instead.
	Interrupt bool
	// Compensate reverses the effects that are marked, newest first.
	Compensate bool
	// Conflicts is "keep" or "overwrite". Otherwise a file that cannot be merged
	// refuses the whole operation.
	Conflicts string
	// Diff adds each file's diff to the plan.
	Diff bool
	// WithDependents also reverts the runs that read what the target wrote.
	WithDependents bool
	// Cascade also takes back the messages that were sent to other processes.
	Cascade bool
	// AllThreads applies a revert to an agent and all its threads, as one operation. It takes
	// a filter, or the id of such an operation as its target.
	AllThreads bool
	// Filter picks the runs of a revert that has no targets.
	Filter RunFilter
	// Rerun queues the undone events again, but for the runs in Except. It refuses
	// while one of their effects stands, unless RepeatEffects is set.
	Rerun         bool
	Except        []string
	RepeatEffects bool
}

// RunFilter picks runs by the number of their deployment, by when they began, or by a search
// of their messages and tool results.
type RunFilter = journal.RunFilter

// Rewind goes back to just before a target.
func Rewind(target string) Operation { return Operation{kind: wire.Rewind, targets: []string{target}} }

// Revert takes out runs or rewinds, and keeps what came after them. A target may also
// be a range, such as "run:7..12".
func Revert(targets ...string) Operation { return Operation{kind: wire.Revert, targets: targets} }

// Undo reverts the last turns that are live in the conversation.
func Undo(turns int) Operation { return Operation{kind: wire.Undo, count: &turns} }

// Redo reverts the latest operation that has not been reversed.
func Redo() Operation { return Operation{kind: wire.Redo} }

// Requested returns the operation of a request that the HTTP API has read and checked.
// Other programs cannot name its type.
func Requested(req wire.Request) Operation { return Operation{whole: &req} }

func (h *Host) request(op Operation) (wire.Request, error) {
	if op.whole != nil {
		req := *op.whole
		req.Actor, req.DryRun = cmp.Or(req.Actor, defaultActor), false
		return req, nil
	}
	if op.kind == "" {
		return wire.Request{}, fault.New(fault.MissingField, "the operation is empty").WithHint("Make one with Rewind, Revert, Undo or Redo.")
	}
	req := wire.Request{
		Operation: op.kind, Count: op.count, Mode: op.Mode, Paths: op.Paths, Actor: cmp.Or(op.Actor, defaultActor), Diff: op.Diff,
		Note: op.Note, PlanID: op.PlanID, RequestID: op.RequestID, WaitTimeout: seconds(op.Wait), Interrupt: op.Interrupt, Compensate: op.Compensate,
		Conflicts: op.Conflicts, WithDependents: op.WithDependents, Cascade: op.Cascade,
		Rerun: op.Rerun, Except: op.Except, RepeatEffects: op.RepeatEffects,
		Deployment: op.Filter.Deployment, Since: op.Filter.Since, Until: op.Filter.Until, Matching: op.Filter.Matching,
	}
	if op.AllThreads {
		req.Threads = wire.AllThreads
	}
	if len(op.targets) > 0 {
		req.TargetEntryID, req.Targets = op.targets[0], op.targets[1:]
	}
	return req, rewind.Check(req)
}

func seconds(wait time.Duration) *float64 {
	if wait == 0 {
		return nil
	}
	return new(max(wait, 0).Seconds())
}

// Plan returns what an operation would change. It changes nothing, and needs no
// Temporal client. If the operation would be refused, the plan's warnings say why.
func (h *Host) Plan(ctx context.Context, name string, op Operation) (Plan, error) {
	req, err := h.request(op)
	if err != nil {
		return Plan{}, err
	}
	if req.Threads != "" {
		return h.engine.PlanAcross(ctx, name, req, time.Now())
	}
	prepared, err := h.engine.Prepare(ctx, name, req, 0)
	if err != nil {
		return Plan{}, err
	}
	return prepared.Plan, nil
}

// Apply suspends the process, commits an operation, and resumes the process. It takes
// the same path as a signal, and waits for the end. If ctx ends first the operation
// goes on; a RequestID makes it safe to ask again.
func (h *Host) Apply(ctx context.Context, name string, op Operation) (Result, error) {
	req, err := h.request(op)
	if err != nil {
		return Result{}, err
	}
	id, answer, err := h.operate(ctx, name, req)
	if err != nil {
		return Result{}, err
	}
	return read(ctx, h, name, func(tx *journal.Snapshot) (Result, error) { return engine.Result(tx, id, req, answer) })
}

// operate signals an operation, and waits for its answer in the journal. It returns
// the id of its workflow.
func (h *Host) operate(ctx context.Context, name string, req wire.Request) (id string, answer wire.Answer, err error) {
	// The signal is sent again now and then, in case Temporal has lost it.
	const resend = 15 * time.Second
	req.Ticket, req.Traceparent = uuid.NewString(), tracing.Parent(ctx)
	// Temporal stores the signal, so it passes the gate too.
	h.engine.Redact(&req)
	if body, err := record.Encode(req); err != nil || len(body) > rewind.MaxRequest {
		return "", answer, fault.New(fault.TooLarge, "the request is over %d KiB", rewind.MaxRequest>>10)
	}
	done, err := read(ctx, h, name, func(tx *journal.Snapshot) (bool, error) {
		id = wire.OperationID(tx.P.UUID, req.Operation, cmp.Or(req.RequestID, req.Ticket))
		applied, err := engine.Applied(tx, id, req)
		return applied && (tx.P.Hold == nil || tx.P.Hold.ID != id), cmp.Or(err, h.online())
	})
	if err != nil || done {
		return id, answer, err
	}
	if err := h.temporal.Signal(ctx, name, req.Operation, req); err != nil {
		return id, answer, err
	}
	for {
		waiting, cancel := context.WithTimeout(ctx, resend)
		err := h.engine.Store.Await(waiting, name, func(tx *journal.Tx) (bool, error) { return tx.Receipt(req.Ticket, &answer), nil })
		cancel()
		switch refused := answer.Refused; {
		case err == nil && refused != nil:
			return id, answer, &Error{Code: fault.Code(refused.Code), Message: refused.Message, Hint: refused.Hint}
		case err == nil || ctx.Err() != nil || !errors.Is(waiting.Err(), context.DeadlineExceeded):
			return id, answer, err
		}
		if err := h.temporal.Signal(ctx, name, req.Operation, req); err != nil {
			h.engine.Log.Warn("cannot reach Temporal; still waiting for an operation", "process", name, "error", err)
		}
	}
}
