package toolcall

import (
	"context"
	"encoding/json"
	"math/big"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// check reports what is wrong with the call itself.
func (c *Call) check() error {
	binding, ok := c.deployment.Find(c.asked.Tool)
	if !ok || binding.Tool.Hidden {
		return fault.New(fault.NotFound, "there is no tool %.80q", c.asked.Tool)
	}
	c.binding = binding
	if c.asked.Malformed {
		return fault.New(fault.InvalidJSON, "the arguments are not valid JSON, or are too large or deep")
	}
	rules := binding.Rules
	if (rules.Approval != nil || rules.OncePer != "") && strictjson.Ambiguous(c.asked.Args) {
		// The plugin might read another value than the one that was approved or counted.
		return fault.New(fault.InvalidField, "the arguments have a key twice")
	}
	if err := c.core.Sandbox.CheckArgs(binding.Tool, c.asked.Args); err != nil {
		return err
	}
	if rules.OncePer == "" && rules.MaxPerDay == 0 {
		return nil
	}
	once, err := template.Text(rules.OncePer, template.Scope{"args": c.asked.Args})
	if err != nil {
		return err
	}
	c.claim = &record.Claim{Call: CallID(c.process, c.run, c.index), Tool: c.asked.Tool, Day: record.Day(c.askedAt)}
	if rules.OncePer != "" {
		c.claim.Once = tree.Hash([]byte(once))
	}
	return nil
}

// gate applies the limits and the approval that the manifest puts on the tool. It
// returns how long the call may still wait for a person, or why it is refused.
func (c *Call) gate(ctx context.Context) (wait time.Duration, refused, err error) {
	rule := c.binding.Rules.Approval
	ask := rule != nil && above(rule, c.asked.Args)
	if !ask && c.claim == nil {
		return 0, nil, nil
	}
	err = c.core.Store.Write(ctx, c.process.Name, func(tx *journal.Tx) error {
		if err := c.fence(tx); err != nil {
			return err
		}
		if refused = c.limit(tx); refused == nil && ask {
			wait, refused = c.approval(tx, rule.Timeout)
		}
		if wait > 0 && tx.P.Stop {
			tx.Interrupt(tx.P.Reason)
		}
		return nil
	})
	return wait, refused, err
}

func (c *Call) limit(tx *journal.Tx) error {
	if c.claim == nil {
		return nil
	}
	switch taken, today := tx.Rivals(*c.claim); {
	case taken:
		return c.overBudget(tx, fault.New(fault.Forbidden, "%s has already been called for this value of %s (once_per)", c.asked.Tool, c.binding.Rules.OncePer))
	case c.binding.Rules.MaxPerDay > 0 && today >= int64(c.binding.Rules.MaxPerDay):
		return c.overBudget(tx, fault.New(fault.Forbidden, "%s has been called %d times today, which is its limit (max_per_day)", c.asked.Tool, today))
	}
	return nil
}

func (c *Call) approval(tx *journal.Tx, timeout time.Duration) (time.Duration, error) {
	id, open := CallID(c.process, c.run, c.index), tx.P.Open
	if open.Approval == nil || open.Approval.ID != id {
		open.Approval = &record.Approval{ID: id, Tool: c.asked.Tool, Deadline: time.Now().Add(timeout).UTC()}
		tx.Append(c.run, *open.Approval)
		tx.Emit(journal.Event{Type: "approval.requested", Run: c.run, Tool: c.asked.Tool, Subject: id.String(), Message: string(c.asked.Args)})
	}
	a := open.Approval
	if left := time.Until(a.Deadline); a.Decision == "" && left > 0 {
		return left, nil
	} else if a.Decision == "" {
		if err := tx.Decide(id.String(), record.Denied, "timeout", "nobody approved it within "+timeout.String()); err != nil {
			return 0, err
		}
	}
	if a.Decision == record.Approved {
		return 0, nil
	}
	return 0, fault.New(fault.Forbidden, "the call was denied by %s", a.Actor).WithHint("%s", a.Note)
}

// above reports whether arguments need approval. A value that is missing or not a
// number does, since nobody can say that it is small.
func above(rule *manifest.Approval, args json.RawMessage) bool {
	const precision = 256
	for path, threshold := range rule.Above {
		value, _ := template.Lookup(args, path)
		got, _, errGot := big.ParseFloat(string(value), 10, precision, big.ToNearestEven)
		most, _, errMost := big.ParseFloat(threshold.String(), 10, precision, big.ToNearestEven)
		if errGot != nil || errMost != nil || got.Cmp(most) > 0 {
			return true
		}
	}
	return len(rule.Above) == 0
}
