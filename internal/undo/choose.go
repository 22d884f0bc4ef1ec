package undo

import (
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// choice is the effects that a request to compensate is about.
type choice struct {
	entries span.Set
	// named holds those that it gave by their own ids.
	named []*record.Effect
	tool  string
}

// choose reads a request's ids, each of which is an effect's or an operation's. An operation
// stands for the effects that it marked, and no id at all for every marked one.
func choose(tx *journal.Snapshot, req wire.Request) (choice, error) {
	marked := tx.Dead()[record.Effects]
	c := choice{tool: req.Tool}
	if len(req.Effects) == 0 {
		c.entries = marked
	}
	for _, id := range req.Effects {
		e, err := FindEffect(tx, id)
		if err == nil {
			c.named, c.entries = append(c.named, e), c.entries.Union(span.Of(e.Seq, e.Seq))
			continue
		}
		op, ok := findOperation(tx, id)
		if !ok {
			return c, err
		}
		c.entries = c.entries.Union(op.Undid[record.Effects].Intersect(marked))
	}
	return c, nil
}

func findOperation(tx *journal.Snapshot, id string) (record.Operation, bool) {
	e, err := rewind.Target(tx, id)
	if err != nil || e.Type != record.TypeRewind.String() || !strings.HasPrefix(rewind.Digits(e.ID), rewind.Digits(id)) {
		return record.Operation{}, false
	}
	return tx.OperationBefore(e.Seq + 1)
}

func (c choice) has(e *record.Effect) bool { return c.tool == "" || c.tool == e.Tool }

// reversible returns the newest chosen effects that can be reversed. A limit of zero means all.
func (c choice) reversible(tx *journal.Snapshot, limit int) []*record.Effect {
	return tx.EffectsIn(c.entries, limit, func(e *record.Effect) bool { return c.has(e) && e.Reversible() })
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

// PlanCompensation returns what a request to compensate would do, or why it is refused. An
// effect that already has been compensated is no error, so that asking twice is safe.
func PlanCompensation(tx *journal.Snapshot, req wire.Request) (CompensationPlan, error) {
	c, err := choose(tx, req)
	if err != nil {
		return CompensationPlan{}, err
	}
	for _, e := range c.named {
		if !e.Reversible() && e.Settlement != record.Compensated {
			return CompensationPlan{}, irreversible(tx, e)
		}
	}
	effects := c.reversible(tx, 0)
	plan := CompensationPlan{
		Effects: []journal.Effect{}, Total: len(effects), Warnings: append([]string{}, rewind.Overlaps(tx, effects, nil)...),
		Left: len(tx.EffectsIn(c.entries, 0, func(e *record.Effect) bool { return c.has(e) && e.Stands() && !e.Reversible() })),
	}
	var ids []byte
	for i, e := range effects {
		ids = append(ids, e.ID[:]...)
		if i < rewind.MaxListed {
			plan.Effects = append(plan.Effects, ShowEffect(tx, e))
		}
	}
	plan.PlanID = tree.Hash(ids)[:32]
	return plan, nil
}

func checkCompensation(tx *journal.Snapshot, req wire.Request) error {
	plan, err := PlanCompensation(tx, req)
	if err == nil && req.PlanID != "" && req.PlanID != plan.PlanID {
		return fault.New(fault.PlanStale, "the effects to reverse are no longer those of the plan %.40s", req.PlanID).
			WithHint("Nothing is changed. Look at the new plan, and apply that.")
	}
	return err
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
