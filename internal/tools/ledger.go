package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// This file makes a [Call] the ledger of its own requests, each of which is an effect.

func (c *Call) effectID(index int) uuid.UUID {
	return c.owner.Derive("run/%d/call/%d/effect/%d", c.run, c.index, index)
}

func (c *Call) key(index int, _ record.Exchange) string { return c.effectID(index).String() }

func (c *Call) fence(tx *journal.Tx) error {
	if _, ended := tx.Find(tx.P.ResultID(c.run, c.index)); ended || !tx.IsOpen(c.run) {
		return errEnded
	}
	return nil
}

func (c *Call) find(tx *journal.Tx, index int) (*record.Effect, *record.Exchange) {
	if e, ok := tx.Effect(c.effectID(index)); ok {
		return e, &e.Exchange
	}
	return nil, nil
}

func (*Call) forcesResend(*record.Exchange) bool { return false }

func (c *Call) add(tx *journal.Tx, index int, x record.Exchange) error {
	if err := cmp.Or(c.mayHaveEffect(tx, index), repeatsDoubt(tx, x)); err != nil {
		return err
	}
	c.settleClaim(tx, true)
	e := c.newEffect(index)
	e.Exchange = x
	if index == 0 {
		e.Before = c.before
	}
	return process.AddEffect(tx, e)
}

func (c *Call) newEffect(index int) *record.Effect {
	return &record.Effect{ID: c.effectID(index), Call: c.id, Tool: c.asked.Tool, Args: c.args, Things: c.asCall().Things()}
}

func (c *Call) mayHaveEffect(tx *journal.Tx, index int) error {
	most := c.deployment.Manifest.Budget.MaxIrreversiblePerRun
	switch fork := tx.P.Fork; {
	case fork != nil && fork.NoEffects:
		return fault.New(fault.Forbidden, "%s is a fork, so the request was not sent", tx.P.Name).
			WithHint("A fork has effects only if it is made with --effects.")
	case most != nil && tx.P.Open.Effects >= *most:
		return c.overBudget(tx, fault.New(fault.Forbidden, "the request was not sent: a run may have %d effects (max_irreversible_per_run)", *most))
	case index >= maxEffects:
		return errTooManyEffects
	}
	return nil
}

var errTooManyEffects = fault.New(fault.TooLarge, "the request was not sent: a call may have %d effects", maxEffects)

func (c *Call) save(tx *journal.Tx, e *record.Effect, x *record.Exchange, step string) {
	c.noteResponse(e, x)
	process.UpdateEffect(tx, e, stepOf(x, step))
}

// closeEffects ends the call in the ledger, with its result if it succeeded.
func (c *Call) closeEffects(tx *journal.Tx, result json.RawMessage) {
	var happened []*record.Effect
	total := 0
	for ; total < tx.P.Open.Effects; total++ {
		e, _ := c.find(tx, total)
		if e == nil {
			break
		}
		process.Doubt(tx, e, "the call ended before the service answered")
		if e.Exchange.Outcome != record.Refused {
			happened = append(happened, e)
		}
	}
	c.settleClaim(tx, len(happened) > 0 || total == 0 && result != nil)
	// Rows have a reverse of their own.
	happened = slices.DeleteFunc(happened, func(e *record.Effect) bool { return e.Rows != nil })
	// The manifest's compensation reverses the call, so only one effect gets it.
	if len(happened) > 0 && !slices.ContainsFunc(happened, func(e *record.Effect) bool { return e.Compensation != nil }) {
		c.declareCompensation(tx, happened[len(happened)-1], result)
	}
	for _, e := range happened {
		c.keepReads(tx, e)
	}
}

// CompensateWith is durable at once, so that it outlasts a trap.
func (s *session) CompensateWith(ctx context.Context, tool string, args json.RawMessage) error {
	if _, reversing := s.ledger.(*reversal); reversing {
		return nil
	}
	if len(s.sent) == 0 {
		return fault.New(fault.InvalidState, "compensate_with was called before any effect").WithHint("Make the request first.")
	}
	if err := strictjson.Check(args); err != nil {
		return err
	}
	return s.write(ctx, func(tx *journal.Tx) error {
		if err := s.ledger.fence(tx); err != nil {
			return err
		}
		e, _ := s.ledger.find(tx, len(s.sent)-1)
		if e == nil {
			return errEnded
		}
		if e.Rows != nil {
			return fault.New(fault.InvalidState, "compensate_with was called after a write to a database, which has its own reverse")
		}
		d, err := tx.Deployment(e.Deployment)
		if err != nil {
			return err
		}
		reverser, ok := d.Find(tool)
		if !ok || reverser.Plugin.Name != s.Plugin.Name {
			return fault.New(fault.InvalidField, "compensate_with names %.60q, which is not a tool of the plugin %s", tool, s.Plugin.Name)
		}
		declared := &record.Compensation{Tool: tool, Args: s.env.Secrets.RedactJSON(args)}
		if e.Compensation == nil || e.Compensation.Tool != tool || !template.Equal(e.Compensation.Args, declared.Args) {
			e.Compensation = declared
			process.UpdateEffect(tx, e, record.EffectUpdate{Step: "compensation_declared", Description: tool})
		}
		return nil
	})
}
