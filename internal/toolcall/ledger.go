package toolcall

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxEffects is how many effects one call can have.
const maxEffects = 1000

// A Call is the book of its own effects.

func (c *Call) effectID(index int) uuid.UUID {
	return c.owner.Derive("run/%d/call/%d/effect/%d", c.run, c.index, index)
}

func (c *Call) key(index int) string { return c.effectID(index).String() }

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

func (*Call) again(*record.Exchange) bool { return false }

func (c *Call) add(tx *journal.Tx, index int, x record.Exchange) error {
	if fork := tx.P.Fork; fork != nil && fork.NoEffects {
		return fault.New(fault.Forbidden, "%s is a fork, so the request was not sent", tx.P.Name).
			WithHint("A fork has effects only if it is made with --effects.")
	}
	most := c.deployment.Manifest.Budget.MaxIrreversiblePerRun
	if most != nil && tx.P.Open.Effects >= *most {
		return c.overBudget(tx, fault.New(fault.Forbidden, "the request was not sent: a run may have %d effects (max_irreversible_per_run)", *most))
	}
	if index >= maxEffects {
		return fault.New(fault.TooLarge, "the request was not sent: a call may have %d effects", maxEffects)
	}
	if twin, ok := tx.Unresolved(x.Fingerprint); ok {
		return fault.New(fault.InvalidState, "the request was not sent: the same one, effect %s, may already have taken effect", twin.ID).
			WithHint("An operator has to check with the service, and resolve it.")
	}
	if c.claim != nil {
		tx.Claim(*c.claim)
	}
	return process.AddEffect(tx, &record.Effect{ID: c.effectID(index), Tool: c.asked.Tool, Args: c.asked.Args, Exchange: x})
}

func (c *Call) overBudget(tx *journal.Tx, why error) error {
	tx.Emit(journal.Event{Type: "budget.exceeded", Run: c.run, Tool: c.asked.Tool, Message: why.Error()})
	return why
}

func (c *Call) save(tx *journal.Tx, e *record.Effect, x *record.Exchange, step string) {
	// A declared tool's result is its response, so its reversal is known even if
	// the call never ends.
	if x.Outcome == record.Done && x.Response != nil && c.binding.Rules.Request != nil {
		e.Compensation = c.reversal(x.Response.JSON())
	}
	process.UpdateEffect(tx, e, update(x, step))
}

func update(x *record.Exchange, step string) record.EffectUpdate {
	u := record.EffectUpdate{Step: step}
	if x.Outcome != record.Pending {
		if u.Note = x.Error; x.Response != nil {
			u.HTTPStatus = x.Response.Status
		}
	}
	return u
}

// reversal fills in the manifest's compensation, or returns nil if there is none or
// the result lacks what it needs.
func (c *Call) reversal(result json.RawMessage) *record.Compensation {
	rule := c.binding.Rules.Compensate
	if rule == nil {
		return nil
	}
	args, err := template.JSON(rule.Args, template.Scope{"args": c.asked.Args, "result": result})
	if body, ok := template.Lookup(result, "body"); err != nil && ok && c.binding.Rules.Request != nil {
		args, err = template.JSON(rule.Args, template.Scope{"args": c.asked.Args, "result": body})
	}
	if err != nil {
		c.env.Log.Warn("an effect has no compensation", "process", c.owner.Name, "tool", c.asked.Tool, "error", err)
		return nil
	}
	if args == nil {
		args = json.RawMessage(`{}`)
	}
	return &record.Compensation{Tool: rule.Tool, Args: args}
}

// settleEffects closes the call's books, with its result if it succeeded.
func (c *Call) settleEffects(tx *journal.Tx, result json.RawMessage) {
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
	if c.claim != nil && (len(happened) > 0 || total == 0 && result != nil) {
		tx.Claim(*c.claim)
	} else if c.claim != nil {
		tx.Unclaim(c.claim.Call)
	}
	// The manifest's compensation reverses the call, so only one effect gets it.
	if len(happened) > 0 && !slices.ContainsFunc(happened, func(e *record.Effect) bool { return e.Compensation != nil }) {
		last := happened[len(happened)-1]
		if last.Compensation = c.reversal(result); last.Compensation != nil {
			process.UpdateEffect(tx, last, record.EffectUpdate{Step: "compensation_declared", Description: last.Compensation.Tool})
		}
	}
}

// CompensateWith is durable at once, so that it outlasts a trap.
func (s *sandbox) CompensateWith(ctx context.Context, tool string, args json.RawMessage) error {
	if s.reversing {
		return nil
	}
	if s.sent == 0 {
		return fault.New(fault.InvalidState, "compensate_with was called before any effect").WithHint("Make the request first.")
	}
	if err := strictjson.Check(args); err != nil {
		return err
	}
	return s.change(ctx, func(tx *journal.Tx) error {
		if err := s.book.fence(tx); err != nil {
			return err
		}
		e, _ := s.book.find(tx, s.sent-1)
		if e == nil {
			return errEnded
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
