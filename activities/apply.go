package activities

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"go.temporal.io/sdk/activity"

	"github.com/unstitch-dev/unstitch/internal/core"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// workspaceAttempts is how many workers get to look for a workspace before an
// operation is refused for the lack of it.
const workspaceAttempts = 6

var (
	errMoved   = errors.New("the view moved while the operation was planned")
	errApplied = errors.New("another attempt has applied the operation")
)

func (a activities) request(in wire.RewindInput) (wire.Request, error) {
	req, err := rewind.Parse(in.Operation, []byte(in.Body))
	req.Actor, req.Note = a.Secrets.Redact(cmp.Or(req.Actor, signalActor)), a.Secrets.Redact(req.Note)
	return req, err
}

func (a activities) parties(names []string) []wire.Party {
	parties := make([]wire.Party, len(names))
	for i, name := range names {
		parties[i] = wire.Party{Name: name, WorkflowID: a.WorkflowID(name)}
	}
	return parties
}

// validate refuses what can be refused before any process is suspended.
func (a activities) validate(ctx context.Context, in wire.RewindInput) (out wire.Validated, err error) {
	req, invalid := a.request(in)
	var applied bool
	if err := a.Store.Read(ctx, in.Name, func(tx *journal.Tx) error {
		out.Head, out.Answered, applied = tx.P.Head, tx.Receipt(in.Ticket, nil), tx.Receipt(in.ID, nil)
		if invalid == nil && in.Operation == wire.Compensate {
			invalid = checkNamed(tx, req)
		}
		return nil
	}); err != nil {
		return out, err
	}
	if out.Answered = out.Answered || applied; out.Answered {
		return out, nil
	}
	out.Parties, out.Wait, out.Interrupt = a.parties([]string{in.Name}), rewind.Wait(req), req.Interrupt
	if invalid == nil && in.Operation != wire.Compensate {
		invalid = a.look(ctx, in, req, &out)
	}
	out.Refused, err = a.planRefusal(ctx, in.Name, invalid)
	return out, err
}

func (a activities) look(ctx context.Context, in wire.RewindInput, req wire.Request, out *wire.Validated) error {
	p, err := a.Prepare(ctx, in.Name, req, out.Head)
	switch {
	case err != nil:
		return err
	case req.DryRun:
		out.Preview = new(inShort(p.Plan))
	case !p.InFlight && p.Refusal != nil:
		return p.Refusal
	}
	out.Parties = a.parties(p.Involved())
	return nil
}

// planRefusal is refusal, but gives up on a workspace that no worker sees.
func (a activities) planRefusal(ctx context.Context, name string, err error) (*wire.Refusal, error) {
	if f := fault.As(err); core.Transient(err) && ctx.Err() == nil && activity.GetInfo(ctx).Attempt >= workspaceAttempts {
		if _, ofFiles := errors.AsType[*core.WorkspaceError](err); ofFiles && f != nil {
			a.Log.Warn("refusing an operation", "process", name, "error", err)
			return &wire.Refusal{Code: string(f.Code), Message: f.Message, Hint: f.Hint}, nil
		}
	}
	return a.refusal(err)
}

func inShort(plan journal.Plan) wire.Applied {
	return wire.Applied{Summary: plan.Summary, Keys: plan.Totals.State, Removed: plan.MessagesRemoved, Files: plan.Totals.Files, Marked: plan.Totals.Effects}
}

// apply plans the operation once more, stages its files, and commits one entry to
// each process that it changes.
func (a activities) apply(ctx context.Context, in wire.ApplyInput) (out wire.Applied, err error) {
	req, err := a.request(in.RewindInput)
	for err == nil {
		var done bool
		if out, done, err = a.applied(ctx, in.RewindInput, req); err != nil || done {
			break
		}
		if out.Needs, err = a.attempt(ctx, in, req); len(out.Needs) > 0 {
			break
		}
		if errors.Is(err, errMoved) || errors.Is(err, errApplied) {
			err = nil
		}
	}
	if err != nil {
		out.Refused, err = a.planRefusal(ctx, in.Name, err)
	}
	return out, err
}

// applied returns what is left to do of an operation, if it has been committed.
func (a activities) applied(ctx context.Context, in wire.RewindInput, req wire.Request) (out wire.Applied, done bool, err error) {
	err = a.Store.Read(ctx, in.Name, func(tx *journal.Tx) error {
		names := []string{in.Name}
		if done = in.Operation == wire.Compensate; !done {
			var result journal.Result
			if done = tx.Receipt(in.ID, &result); !done {
				return nil
			}
			out = inShort(result.Plan)
			for _, other := range result.Plan.Cascade {
				names = append(names, other.Name)
			}
		}
		for _, name := range names {
			if party, ok := tx.Join(name); ok && party.P.Placing != nil {
				out.Restore = append(out.Restore, name)
			}
		}
		out.Next = nextReversal(tx, in, req, a.parties(names))
		return nil
	})
	return out, done, err
}

// attempt returns the processes that the operation needs and does not hold, or else
// commits it.
func (a activities) attempt(ctx context.Context, in wire.ApplyInput, req wire.Request) ([]wire.Party, error) {
	p, err := a.Prepare(ctx, in.Name, req, in.Head)
	if err != nil {
		return nil, err
	}
	var unheld []string
	for _, share := range p.Shares {
		if process := share.Process; process.Hold == nil || process.Hold.ID != in.ID || process.Open != nil {
			unheld = append(unheld, process.Name)
		} else if process.Placing != nil {
			// The plan was held against a disk that lacks committed changes.
			return nil, cmp.Or(a.FinishFiles(ctx, process.Name), errMoved)
		}
	}
	if len(unheld) > 0 {
		slices.Sort(unheld)
		return a.parties(unheld), nil
	}
	if p.Refusal != nil {
		return nil, p.Refusal
	}
	staged, err := a.stage(ctx, p)
	if err == nil {
		err = a.Store.Write(ctx, in.Name, func(tx *journal.Tx) error { return commit(tx, in.ID, p, staged) })
	}
	// After a failure of the database the commit may stand, so the files stay staged.
	if err != nil && (!core.Transient(err) || errors.Is(err, errMoved) || errors.Is(err, errApplied)) {
		a.unstage(p, staged)
	}
	return nil, err
}

func (a activities) withWorkspace(share core.Share, fn func(*workspace.Workspace) error) error {
	w, err := a.Workspace(share.Deployment)
	if err != nil {
		return err
	}
	return errors.Join(fn(w), w.Close())
}

func (a activities) stage(ctx context.Context, p *core.Prepared) ([]record.Placement, error) {
	staged := make([]record.Placement, len(p.Shares))
	for i, share := range p.Shares {
		if len(share.Changes) == 0 {
			continue
		}
		if retried(ctx) {
			a.warnOfFiles(share.Process.Name, a.Tidy(ctx, share.Process.Name))
		}
		staged[i] = core.NewPlacement(share.Process, share.Process.Deployment)
		if err := a.withWorkspace(share, func(w *workspace.Workspace) error {
			return w.Stage(staged[i].Stage, share.Changes, a.Blobs(ctx, share.Contents))
		}); err != nil {
			return staged, err
		}
	}
	return staged, nil
}

func (a activities) unstage(p *core.Prepared, staged []record.Placement) {
	for i, share := range p.Shares {
		if staged[i].Stage == "" {
			continue
		}
		if err := a.withWorkspace(share, func(w *workspace.Workspace) error { return w.Discard(staged[i].Stage) }); err != nil {
			a.Log.Warn("cannot remove a staging directory", "process", share.Process.Name, "error", err)
		}
	}
}

// commit is the one transaction in which every view moves. It is refused if any of
// them is not the one that was planned on.
func commit(tx *journal.Tx, workflowID string, p *core.Prepared, staged []record.Placement) error {
	if tx.Receipt(workflowID, nil) {
		return errApplied
	}
	id, _ := journal.ParseID(workflowID)
	for i, part := range p.Parts {
		party, ok := tx.Join(part.Name)
		if !ok || party.P.Hold == nil || party.P.Hold.ID != workflowID || party.P.Open != nil ||
			party.P.ViewVersion != part.ViewVersion || !part.Current(party) {
			return errMoved
		}
		seq := part.Commit(party, id)
		party.P.Hold.Applied = seq
		party.AppendFiles(0, record.FileChange{Operation: seq}, p.Shares[i].Changes, p.Shares[i].Contents, staged[i])
	}
	plan := p.Plan
	tx.PutReceipt(workflowID, journal.Result{
		Name: tx.P.Name, Mode: plan.Mode, TargetEntryID: plan.TargetEntryID, RewindEntryID: workflowID,
		EntriesAffected: plan.EntriesAffected, ContextKeys: tx.ContextKeys(), ConversationMessages: tx.P.Messages,
		Plan: plan, Prefill: p.Prefill,
	})
	return nil
}

// restoreFiles puts an operation's files in place. If something that cannot be saved
// stands in the way it says so, and the process starts no run until that is moved.
func (a activities) restoreFiles(ctx context.Context, name string) (warning string, err error) {
	finish := a.FinishFiles
	if retried(ctx) {
		finish = a.Tidy
	}
	if err = finish(ctx, name); err == nil || core.Transient(err) {
		return "", err
	}
	return "Not every file is restored yet: " + a.Explain(err), nil
}
