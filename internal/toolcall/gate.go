package toolcall

import (
	"bytes"
	"context"
	"encoding/json"
	"math/big"

	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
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
	if c.owner.Redacted && bytes.Contains(c.asked.Args, []byte(secret.Redacted)) {
		return fault.New(fault.InvalidField, "the arguments hold the mark that stands for a secret, so the tool was not run").
			WithHint("It would get the mark in the secret's place. Leave that text out: to change a file that holds it, edit the lines around it.")
	}
	rules := binding.Rules
	if (rules.Approval != nil || rules.OncePer != "") && strictjson.Ambiguous(c.asked.Args) {
		// The plugin might read another value than the one that was approved or counted.
		return fault.New(fault.InvalidField, "the arguments have a key twice")
	}
	c.asked.Args = c.env.Sandbox.DropNulls(binding.Tool, c.asked.Args)
	if err := c.env.Sandbox.CheckArgs(binding.Tool, c.asked.Args); err != nil {
		return err
	}
	if rules.OncePer == "" && rules.MaxPerDay == 0 {
		return nil
	}
	once, err := template.Text(rules.OncePer, template.Scope{"args": c.asked.Args})
	if err != nil {
		return err
	}
	c.claim = &record.Claim{Call: c.owner.CallID(c.run, c.index), Tool: c.asked.Tool, Day: record.Day(c.askedAt)}
	if rules.OncePer != "" {
		c.claim.Once = tree.Hash([]byte(once))
	}
	return nil
}

// gate applies the limits and the approval that the manifest puts on the tool. It reports
// that the call waits for a person, or why it is refused.
func (c *Call) gate(ctx context.Context) (waits bool, refused, err error) {
	rule := c.binding.Rules.Approval
	ask := rule != nil && above(rule, c.asked.Args)
	if !ask && c.claim == nil {
		return false, nil, nil
	}
	err = c.env.Store.Write(ctx, c.owner.Name, func(tx *journal.Tx) error {
		if err := c.fence(tx); err != nil {
			return err
		}
		refused = c.limit(tx)
		if refused != nil || !ask {
			return nil
		}
		approval, err := process.AwaitApproval(tx, c.owner.CallID(c.run, c.index), c.asked, rule.Timeout)
		waits = approval.Decision == ""
		if approval.Decision == record.Denied {
			refused = fault.New(fault.Forbidden, "the call was denied by %s", approval.Actor).WithHint("%s", approval.Note)
		}
		return err
	})
	return waits, refused, err
}

func (c *Call) limit(tx *journal.Tx) error {
	if c.claim == nil {
		return nil
	}
	switch taken, today := tx.OtherClaims(*c.claim); {
	case taken:
		return c.overBudget(tx, fault.New(fault.Forbidden, "%s has already been called for this value of %s (once_per)", c.asked.Tool, c.binding.Rules.OncePer))
	case c.binding.Rules.MaxPerDay > 0 && today >= int64(c.binding.Rules.MaxPerDay):
		return c.overBudget(tx, fault.New(fault.Forbidden, "%s has been called %d times today, which is its limit (max_per_day)", c.asked.Tool, today))
	}
	return nil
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
