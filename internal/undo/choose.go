package undo

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// choice is the effects of one process that a request to compensate is about.
type choice struct {
	entries span.Set
	// named holds those that it gave by their own ids.
	named []*record.Effect
	tool  string
}

// choose reads a request's ids, each of which is an effect's or an operation's, and may be another
// thread's. An operation stands for the effects that it marked, and no id at all for every marked one.
func choose(tx *journal.Snapshot, req wire.Request) choice {
	marked := tx.Dead()[record.Effects]
	c := choice{tool: req.Tool}
	if len(req.Effects) == 0 {
		c.entries = marked
	}
	for _, id := range req.Effects {
		if e, err := FindEffect(tx, id); err == nil {
			c.named = append(c.named, e)
			c.entries = c.entries.Union(span.Of(e.Seq, e.Seq))
		} else if op, ok := findOperation(tx, id); ok {
			c.entries = c.entries.Union(op.Undid[record.Effects].Intersect(marked))
		}
	}
	return c
}

func findOperation(tx *journal.Snapshot, id string) (record.Operation, bool) {
	e, err := rewind.Target(tx, id)
	if err != nil || e.Type != record.TypeRewind.String() || !strings.HasPrefix(rewind.Digits(e.ID), rewind.Digits(id)) {
		return record.Operation{}, false
	}
	return tx.OperationBefore(e.Seq + 1)
}

func (c choice) names(e *record.Effect) bool {
	return slices.ContainsFunc(c.named, func(other *record.Effect) bool { return other.ID == e.ID })
}

// effects returns the chosen ones that keep accepts.
func (c choice) effects(tx *journal.Snapshot, keep func(*record.Effect) bool) []*record.Effect {
	return tx.EffectsIn(c.entries, 0, func(e *record.Effect) bool { return (c.tool == "" || c.tool == e.Tool) && keep(e) })
}

// membersToCompensate returns the names of the processes that a request to compensate concerns. An
// agent includes its threads.
func membersToCompensate(tx *journal.Snapshot, req wire.Request) (names []string, err error) {
	if req.Threads != "" {
		if err := MustBeAgent(tx.P.Name, "compensate across threads"); err != nil {
			return nil, err
		}
	}
	var members []journal.Member
	if len(req.Effects) == 0 {
		members = tx.MembersWithEffectsToReverse()
	}
	for _, id := range req.Effects {
		owner, err := OwnerOf(tx, id)
		if err == nil {
			names = append(names, owner)
			continue
		}
		digits := rewind.Digits(id)
		operations := tx.OperationsLike(digits)
		if len(digits) < rewind.MinPrefix || len(operations) != 1 {
			return nil, err
		}
		members = append(members, tx.MembersChangedBy(operations[0])...)
	}
	for _, member := range members {
		names = append(names, member.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// CompensationPlan is what a request to compensate would do.
type CompensationPlan struct {
	// Effects holds the first of those that would be reversed, in that order.
	Effects []journal.Effect
	// Total counts them all, and Left the chosen ones that stand and cannot be reversed.
	Total, Left int
	Warnings    []string
	PlanID      string
}

// compensationDraft gathers a [CompensationPlan] from each process in turn.
type compensationDraft struct {
	effects []journal.MemberEffect
	left    int
	// names holds the processes that have any of the effects.
	names    []string
	warnings []string
}

// PlanCompensation returns what a request to compensate would do, or why it is refused. An
// effect that already has been compensated is no error, so that asking twice is safe.
func PlanCompensation(tx *journal.Snapshot, req wire.Request) (CompensationPlan, error) {
	draft, err := draftCompensation(tx, req)
	if err != nil {
		return CompensationPlan{}, err
	}
	return draft.finish(tx), nil
}

func draftCompensation(tx *journal.Snapshot, req wire.Request) (*compensationDraft, error) {
	names, err := membersToCompensate(tx, req)
	draft := &compensationDraft{warnings: []string{}}
	for i := 0; i < len(names) && err == nil; i++ {
		if member, ok := tx.Join(names[i]); ok {
			err = draft.add(member, choose(member, req))
		}
	}
	return draft, err
}

func (d *compensationDraft) add(tx *journal.Snapshot, c choice) error {
	for _, e := range c.named {
		if !e.Reversible() && e.Settlement != record.Compensated {
			return irreversible(tx, e)
		}
	}
	before := len(d.effects)
	for _, e := range c.effects(tx, (*record.Effect).Stands) {
		if !e.Reversible() {
			d.left++
			continue
		}
		switch anew := reverse.Anew(tx, e, c.names(e)); {
		case anew != nil:
			e.Compensation = anew
		case len(e.Check.NotBack) > 0 && len(d.warnings) < rewind.MaxListed:
			d.warnings = append(d.warnings, fmt.Sprintf(
				"The reverse of %.8s (%s) was sent, and brought nothing back. It is only checked again, unless you name it by its id.", e.ID.String(), e.Tool))
		}
		d.effects = append(d.effects, journal.MemberEffect{Name: tx.P.Name, Effect: e})
	}
	if len(d.effects) > before {
		d.names = append(d.names, tx.P.Name)
	}
	return nil
}

func (d *compensationDraft) finish(tx *journal.Snapshot) CompensationPlan {
	reverse.NewestFirst(d.effects)
	noneGoes := func(*journal.Snapshot, *record.Effect) bool { return false }
	plan := CompensationPlan{
		Effects:  []journal.Effect{},
		Total:    len(d.effects),
		Left:     d.left,
		Warnings: append(d.warnings, reverse.Overlaps(tx, d.effects, noneGoes)...),
	}
	var digest []byte
	for i, e := range d.effects {
		digest = append(digest, e.ID[:]...)
		digest = append(digest, e.Compensation.Deployment...)
		if i < rewind.MaxListed {
			member, _ := tx.Join(e.Name)
			plan.Effects = append(plan.Effects, ShowEffect(member, e.Effect))
		}
	}
	plan.PlanID = tree.Hash(digest)[:32]
	return plan
}

// checkCompensation returns the processes in which a request would reverse anything.
func checkCompensation(tx *journal.Snapshot, req wire.Request) ([]string, error) {
	draft, err := draftCompensation(tx, req)
	if err == nil && req.PlanID != "" && req.PlanID != draft.finish(tx).PlanID {
		err = fault.New(fault.PlanStale, "the effects to reverse are no longer those of the plan %.40s", req.PlanID).
			WithHint("Nothing is changed. Look at the new plan, and apply that.")
	}
	return draft.names, err
}

func irreversible(tx *journal.Snapshot, e *record.Effect) error {
	why := "has no compensation"
	if !e.Stands() || e.Exchange.Outcome != record.Done {
		why = "is " + e.Status(true)
	}
	refused := fault.New(fault.InvalidState, "the effect %.8s (%s) %s, so it cannot be compensated", e.ID.String(), e.Tool, why)
	switch {
	case e.Exchange.Outcome == record.Held:
		return refused.WithHint("It has not been sent. Drop it with: unstitch cancel %s %.8s", tx.P.Name, e.ID.String())
	case e.Stands():
		return refused.WithHint("Settle it by other means, then record that with: unstitch resolve %s %.8s", tx.P.Name, e.ID.String())
	}
	return refused
}
