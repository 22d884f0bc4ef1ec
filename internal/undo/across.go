package undo

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// An operation across threads is a revert in each of them, under one id. Each thread changes
// whole or not at all, and one that cannot be changed holds up no other. Threads that changed the
// same files change in one commit, and all their effects are reversed in one order.

// acrossReceipt names the receipt of the whole. The agent's own part has the operation's id.
func acrossReceipt(operationID string) string { return operationID + "/all" }

// across is what the agent keeps of an operation across threads. It holds nothing that the
// threads said, so that erasing one leaves nothing behind here.
type across struct {
	Plan   struct{ Operation string }    `json:"plan"`
	Ticket string                        `json:"ticket"`
	Failed wire.List[wire.ThreadRefusal] `json:"failures"`
	// Newer counts the runs that began too late to be picked.
	Newer int `json:"newer,omitempty"`
	// Pruned is as in [journal.Result].
	Pruned int `json:"pruned,omitempty"`
}

// partOf returns the request that each thread gets, and the threads that it may concern.
func partOf(tx *journal.Snapshot, req wire.Request, cutoff time.Time) (wire.Request, []journal.Member, error) {
	if err := MustBeAgent(tx.P.Name, "revert across threads"); err != nil {
		return req, nil, err
	}
	req = asPart(req)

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

// asPart returns a request without what belongs to the whole.
func asPart(req wire.Request) wire.Request {
	req.OfAllThreads = true
	req.Threads = ""
	req.PlanID = ""
	req.RequestID = ""
	req.Ticket = ""
	req.DryRun = false
	return req
}

// concerns reports whether a member has anything for its part of a revert to take out.
func concerns(member *journal.Snapshot, part wire.Request) bool {
	return !rewind.Filters(part) || len(rewind.Picked(member, part)) > 0
}

// byFiles groups threads so that those whose parts restore one file are together. Each group is in
// the order of names, and so are the groups.
func byFiles(tx *journal.Snapshot, part wire.Request, names []string) (groups [][]string) {
	// leader gives each thread an earlier one of its group, or itself.
	leader := make([]int, len(names))
	first := func(i int) int {
		for leader[i] != i {
			i = leader[i]
		}
		return i
	}
	restorer := map[string]int{}
	for i, name := range names {
		leader[i] = i
		for _, path := range restoredBy(tx, part, name) {
			if other, taken := restorer[path]; taken {
				a, b := first(i), first(other)
				leader[max(a, b)] = min(a, b)
			} else {
				restorer[path] = i
			}
		}
	}
	groupOf := map[int]int{}
	for i, name := range names {
		if first(i) == i {
			groupOf[i] = len(groups)
			groups = append(groups, nil)
		}
		group := groupOf[first(i)]
		groups[group] = append(groups[group], name)
	}
	return groups
}

// restoredBy returns the absolute paths that a thread's part restores.
func restoredBy(tx *journal.Snapshot, part wire.Request, name string) (paths []string) {
	member, ok := tx.Join(name)
	if !ok || part.Operation == wire.Compensate || member.Deployed().Manifest.Workspace == nil {
		return nil
	}
	draft, err := rewind.Plan(member, part, 0)
	if err != nil {
		// The thread meets the error again by itself.
		return nil
	}
	for _, h := range draft.Parts[0].Histories {
		paths = append(paths, filepath.Join(member.Deployed().Manifest.Workspace.Path, h.Path))
	}
	return paths
}

// PlanAcross returns the one plan of a revert across threads, and changes nothing.
func (c *Core) PlanAcross(ctx context.Context, name string, req wire.Request, cutoff time.Time) (journal.Plan, error) {
	var part wire.Request
	groups, err := Read(ctx, c, name, func(tx *journal.Snapshot) (_ [][]string, err error) {
		var members []journal.Member
		var names []string
		part, members, err = partOf(tx, req, cutoff)
		for _, m := range members {
			if member, ok := tx.Join(m.Name); ok && concerns(member, part) {
				names = append(names, m.Name)
			}
		}
		return byFiles(tx, part, names), err
	})
	if err != nil {
		return journal.Plan{}, err
	}
	sum := newPlanSum(req)
	var marked []journal.MemberEffect
	for _, group := range groups {
		part.Peers = group[1:]
		p, err := c.Prepare(ctx, group[0], part, 0)
		switch {
		case err == nil && fault.Is(p.Refusal, fault.NothingToUndo):
		case err == nil:
			for i, plan := range p.ownPlans() {
				sum.add(p.Shares[i].Process, plan)
				marked = append(marked, reverse.Of(p.Parts[i].Name, p.Parts[i].Marked)...)
			}
		case ctx.Err() != nil || fault.As(err) == nil:
			return journal.Plan{}, err
		case !fault.Is(err, fault.NothingToUndo) && !fault.Is(err, fault.ProcessNotFound):
			sum.warn(group[0], "It cannot be changed: "+c.Explain(err))
		}
	}
	plan := sum.finish()
	if plan.Totals.Threads == 0 && len(plan.Warnings) == 0 {
		return plan, rewind.ErrNonePicked(name)
	}
	overlaps, err := Read(ctx, c, name, func(tx *journal.Snapshot) ([]string, error) {
		warnings := reverse.Overlaps(tx, marked, reverse.IsUndone)
		if pruned := countPruned(tx, req); pruned > 0 {
			warnings = append(warnings, "Pruned runs cannot be taken out, and that leaves at least "+printable.Count(pruned, "effect")+" standing.")
		}
		return warnings, nil
	})
	plan.Warnings = append(plan.Warnings, overlaps...)
	return plan, err
}

// coveredReceipt names the list of the threads in which an operation compensates.
func coveredReceipt(operationID string) string { return operationID + "/threads" }

// coverThreads makes a request to compensate one across threads, if it concerns any thread.
func (c *Core) coverThreads(ctx context.Context, op Operation, covered []string, out *Validated) error {
	if !slices.ContainsFunc(covered, func(name string) bool { return name != op.Name }) {
		return nil
	}
	out.Parties = nil
	out.Across = &wire.Progress{Cutoff: time.Now(), Left: len(covered)}
	return c.Store.Write(ctx, op.Name, func(tx *journal.Tx) error {
		if !tx.Receipt(coveredReceipt(op.ID), nil) {
			tx.PutReceipt(coveredReceipt(op.ID), covered)
		}
		return nil
	})
}

func (c *Core) validateAcross(ctx context.Context, name string, req wire.Request, out *Validated) error {
	cutoff := time.Now()
	plan, err := c.PlanAcross(ctx, name, req, cutoff)
	switch {
	case err != nil:
		return err
	case req.DryRun:
		// The agent's workflow outlives its threads, so it gets only their counts.
		out.Plan = &plan
	case req.PlanID != "" && req.PlanID != plan.PlanID:
		return errStale(req.PlanID)
	}
	out.Parties, out.Across = nil, &wire.Progress{Cutoff: cutoff, Left: plan.Totals.Threads}
	return nil
}

// countPruned counts the effects that stand, and that a filter would have reached if their runs had not
// been pruned. A search cannot look in those.
func countPruned(tx *journal.Snapshot, req wire.Request) int {
	if req.Operation != wire.Revert || !rewind.Filters(req) || req.Matching != "" {
		return 0
	}
	versions := tx.Versions()
	return len(tx.EffectsAcross(record.Done, journal.End, rewind.MaxListed, func(e journal.Effect) bool {
		member, ok := tx.Join(record.Within(tx.P.Name, e.Thread))
		if !ok || e.Seq >= member.P.Horizon || req.Tool != "" && e.Tool != req.Tool {
			return false
		}
		deployment := int64(1)
		for _, version := range versions {
			if !version.At.After(e.Timestamp) {
				deployment = version.Number
			}
		}
		inTime := !e.Timestamp.Before(req.Since) && (req.Until.IsZero() || e.Timestamp.Before(req.Until))
		return inTime && (req.Deployment == 0 || req.Deployment == deployment)
	}))
}
