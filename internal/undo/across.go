package undo

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// An operation across threads is a revert in each of them, under one id. Each thread changes
// whole or not at all, and one that cannot be changed holds up no other.
const (
	// acrossBatch is how many threads are changed at a time.
	acrossBatch = 50
	// acrossGrace is how long each batch waits for runs in flight once the request's own time
	// to wait is used up.
	acrossGrace = 5 * time.Second
)

// acrossReceipt names the receipt of the whole. The agent's own part has the operation's id.
func acrossReceipt(operationID string) string { return operationID + "/all" }

// across is what the agent keeps of an operation across threads. It holds nothing that the
// threads said, so that erasing one leaves nothing behind here.
type across struct {
	Plan   struct{ Operation string }    `json:"plan"`
	Ticket string                        `json:"ticket"`
	Failed wire.List[wire.ThreadRefusal] `json:"failures"`
}

// partOf returns the request that each thread gets, and the threads that it may concern.
func partOf(tx *journal.Snapshot, req wire.Request, cutoff time.Time) (wire.Request, []journal.Member, error) {
	if err := MustBeAgent(tx.P.Name, "revert across threads"); err != nil {
		return req, nil, err
	}
	req.Threads, req.PlanID, req.RequestID, req.Ticket, req.DryRun = "", "", "", "", false
	if rewind.Filters(req) {
		if req.Until.IsZero() || cutoff.Before(req.Until) {
			req.Until = cutoff
		}
		if !req.Since.Before(req.Until) {
			return req, nil, nil
		}
		return req, tx.MembersPassing(rewind.FilterOf(req)), nil
	}
	target := cmp.Or(req.TargetEntryID, strings.Join(req.Targets, ""))
	var found []uuid.UUID
	if digits := rewind.Digits(target); len(digits) >= rewind.MinPrefix {
		found = tx.OperationsLike(digits)
	}
	if len(found) != 1 {
		return req, nil, fault.New(fault.EntryNotFound, "%.60q is the id of %d operations of %s and its threads", target, len(found), tx.P.Name).
			WithHint("Across threads, revert one operation by its id, or pick runs by deployment, since, until or matching.")
	}
	req.TargetEntryID, req.Targets = journal.RewindID(found[0]), nil
	return req, tx.MembersChangedBy(found[0]), nil
}

// PlanAcross returns the one plan of a revert across threads, and changes nothing.
func (c *Core) PlanAcross(ctx context.Context, name string, req wire.Request, cutoff time.Time) (journal.Plan, error) {
	var part wire.Request
	members, err := Read(ctx, c, name, func(tx *journal.Snapshot) (members []journal.Member, err error) {
		part, members, err = partOf(tx, req, cutoff)
		return members, err
	})
	if err != nil {
		return journal.Plan{}, err
	}
	sum := newPlanSum(req)
	for _, member := range members {
		p, err := c.Prepare(ctx, member.Name, part, 0)
		switch {
		case err == nil:
			sum.add(p.Shares[0].Process, p.Plan)
		case ctx.Err() != nil || fault.As(err) == nil:
			return journal.Plan{}, err
		case !fault.Is(err, fault.NothingToUndo) && !fault.Is(err, fault.ProcessNotFound):
			sum.warn(member.Name, "It cannot be changed: "+c.Explain(err))
		}
	}
	plan := sum.finish()
	if plan.Totals.Threads == 0 && len(plan.Warnings) == 0 {
		return plan, rewind.ErrNonePicked(name)
	}
	return plan, nil
}

func (c *Core) validateAcross(ctx context.Context, name string, req wire.Request, out *Validated) error {
	cutoff := time.Now()
	plan, err := c.PlanAcross(ctx, name, req, cutoff)
	switch {
	case err != nil:
		return err
	case req.DryRun:
		// The agent's workflow outlives its threads, so it gets only their counts.
		out.Plan = &journal.Plan{Summary: plan.Summary, Mode: plan.Mode, PlanID: plan.PlanID, Totals: plan.Totals, MessagesRemoved: plan.MessagesRemoved}
	case req.PlanID != "" && req.PlanID != plan.PlanID:
		return errStale(req.PlanID)
	}
	out.Parties, out.Across = nil, &wire.Progress{Cutoff: cutoff, Left: plan.Totals.Threads}
	return nil
}

// ApplyToThreads applies an operation to its next batch of threads. After the last it records
// the result.
func (c *Core) ApplyToThreads(ctx context.Context, by Attempt, op Operation, before wire.Progress) (wire.Progress, error) {
	progress := before
	req := op.Request
	var part wire.Request
	members, err := Read(ctx, c, op.Name, func(tx *journal.Snapshot) (members []journal.Member, err error) {
		part, members, err = partOf(tx, req, progress.Cutoff)
		return slices.DeleteFunc(members, func(m journal.Member) bool { return m.Place <= progress.After }), err
	})
	if err != nil {
		return progress, err
	}
	batch := members[:min(len(members), acrossBatch)]
	wait := rewind.Wait(req)
	deadline := time.Now().Add(max(time.Until(progress.Cutoff.Add(wait)), min(wait, acrossGrace)))
	changed, errs := make([]bool, len(batch)), make([]error, len(batch))
	var working sync.WaitGroup
	for i, member := range batch {
		working.Go(func() { changed[i], errs[i] = c.applyToThread(ctx, by, op, member.Name, part, deadline) })
	}
	working.Wait()
	for i, member := range batch {
		if err := addToProgress(&progress, member, changed[i], errs[i]); err != nil {
			return before, err
		}
	}
	progress.Left = len(members) - len(batch)
	progress.Done = progress.Left == 0
	if !progress.Done {
		return progress, nil
	}
	return progress, c.Write(ctx, op.Name, func(tx *journal.Tx) error {
		whole := across{Ticket: partTicket(op.Ticket), Failed: progress.Failed}
		whole.Plan.Operation = wire.Revert
		tx.PutReceipt(acrossReceipt(op.ID), whole)
		tx.PutReceipt(meaningReceipt(acrossReceipt(op.ID)), rewind.Meaning(req))
		return nil
	})
}

// addToProgress counts what came of one thread, or returns an error to try again for.
func addToProgress(progress *wire.Progress, member journal.Member, changed bool, err error) error {
	refused, isRefusal := errors.AsType[*threadRefused](err)
	if err != nil && !isRefusal && !fault.Is(err, fault.ProcessNotFound) {
		return err
	}
	progress.After, progress.Seen = member.Place, progress.Seen+1
	if changed {
		progress.Changed++
	}
	if isRefusal {
		progress.Failed.Total++
		if len(progress.Failed.Items) < rewind.MaxListed {
			// The message stays in the thread's own receipt.
			progress.Failed.Items = append(progress.Failed.Items, wire.ThreadRefusal{Name: member.Name, Refusal: wire.Refusal{Code: refused.code}})
		}
	}
	return nil
}

// threadRefused says that an operation could not change one of its threads.
type threadRefused struct{ code string }

func (r *threadRefused) Error() string { return r.code }

func partTicket(ticket string) string { return ticket + "/part" }

// applyToThread takes one thread through the steps of an operation, as its own workflow would.
func (c *Core) applyToThread(ctx context.Context, by Attempt, whole Operation, name string, req wire.Request, deadline time.Time) (changed bool, err error) {
	op := Operation{ID: whole.ID, Name: name, Ticket: partTicket(whole.Ticket), Request: req}
	due, err := Read(ctx, c, name, func(tx *journal.Snapshot) (bool, error) {
		begun := process.Holds(tx.P, op.ID, op.Ticket)
		return !tx.Receipt(op.Ticket, nil) && (begun || !rewind.Filters(req) || len(rewind.Picked(tx, req)) > 0), nil
	})
	if err == nil && due {
		// A workspace that this worker lacks fails its thread, and is not waited for.
		steps := loop{core: c, op: op, by: Attempt{Owner: by.Owner, Number: WorkspaceAttempts}, deadline: deadline, alone: true}
		err = steps.run(ctx, c.parties([]string{name}))
	}
	if err != nil {
		return false, err
	}
	var answer wire.Answer
	p, err := Read(ctx, c, name, func(tx *journal.Snapshot) (*record.Process, error) {
		tx.Receipt(op.Ticket, &answer)
		changed = tx.Receipt(op.ID, nil)
		return tx.P, nil
	})
	if err == nil && due && (p.Ready() || p.SendsAt() != 0 || req.Interrupt) {
		c.Nudge(ctx, name, wire.Refresh)
	}
	if err == nil && answer.Refused != nil && answer.Refused.Code != string(fault.NothingToUndo) {
		return false, &threadRefused{answer.Refused.Code}
	}
	return changed, err
}
