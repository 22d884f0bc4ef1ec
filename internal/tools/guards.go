package tools

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
	"github.com/unstitch-dev/unstitch/journal"
)

// checkArgs reports arguments that the tool's schema or its guards cannot take.
func (u *use) checkArgs() error {
	rules := u.binding.Rules
	guarded := rules.Approval != nil || rules.OncePer != "" || len(rules.MaxTotalPerDay) > 0 || rules.Before != nil || len(rules.Require) > 0
	if guarded && strictjson.Ambiguous(u.args) {
		// The plugin might read another value than the one that was approved or counted.
		return fault.New(fault.InvalidField, "the arguments have a key twice")
	}
	u.args = u.env.Sandbox.DropNulls(u.binding.Tool, u.args)
	return u.env.Sandbox.CheckArgs(u.binding.Tool, u.args)
}

// makeClaim works out what the call counts against its tool's limits, if it has any.
func (u *use) makeClaim() error {
	rules := u.binding.Rules
	if rules.OncePer == "" && rules.MaxPerDay == 0 && len(rules.MaxTotalPerDay) == 0 {
		return nil
	}
	claim := &record.Claim{Call: u.id, Tool: u.binding.Tool.Name, Day: record.Day(u.at), Amounts: map[string]json.Number{}}
	if rules.OncePer != "" {
		once, err := template.Text(rules.OncePer, reverse.Scope(u.args, u.facts))
		if err != nil {
			return err
		}
		claim.Once = tree.Hash([]byte(once))
	}
	for _, path := range slices.Sorted(maps.Keys(rules.MaxTotalPerDay)) {
		value, _ := template.Lookup(u.args, path)
		if u.binding.Function != nil {
			// A client sends a decimal as text, which keeps its digits.
			value = json.RawMessage(record.Plain(value))
		}
		if _, ok := manifest.Amount(value); !ok {
			return fault.New(fault.InvalidField, "%s must be given as a number that is not negative, since it counts towards a daily total", path)
		}
		claim.Amounts[path] = json.Number(value)
	}
	u.claim = claim
	return nil
}

// overLimit returns why the tool's limits refuse the call, or nil.
func (u *use) overLimit(tx *journal.Tx) error {
	if u.claim == nil {
		return nil
	}
	tx.LockClaims()
	rules, claim := u.binding.Rules, *u.claim
	if tx.OnceTaken(claim) {
		return u.overBudget(tx, fault.New(fault.Forbidden, "%s has already been called for this value of %s (once_per)", claim.Tool, rules.OncePer).
			WithHint("If that call was taken back, an operator can allow another with: unstitch allow %s EFFECT", record.AgentOf(u.name)))
	}
	if rules.MaxPerDay > 0 && tx.CountSameDay(claim) >= int64(rules.MaxPerDay) {
		return u.overBudget(tx, fault.New(fault.Forbidden, "%s has been called %d times today, which is its limit (max_per_day)", claim.Tool, rules.MaxPerDay))
	}
	for _, path := range slices.Sorted(maps.Keys(rules.MaxTotalPerDay)) {
		most := rules.MaxTotalPerDay[path]
		if total(append(tx.SameDay(claim), claim), path).Cmp(amountOf(most)) > 0 {
			return u.overBudget(tx, fault.New(fault.Forbidden, "this call would take today's total of %s for %s over %s (max_total_per_day)", path, claim.Tool, most))
		}
	}
	return nil
}

func total(claims []record.Claim, path string) *big.Rat {
	sum := new(big.Rat)
	for _, claim := range claims {
		sum.Add(sum, amountOf(claim.Amounts[path]))
	}
	return sum
}

// amountOf returns zero for a call that was made before its tool had the limit.
func amountOf(number json.Number) *big.Rat {
	if amount, ok := manifest.Amount(json.RawMessage(number)); ok {
		return amount
	}
	return new(big.Rat)
}

func (u *use) overBudget(tx *journal.Tx, why error) error {
	tx.Emit(journal.Event{Type: "budget.exceeded", Run: u.run, Tool: u.binding.Tool.Name, Message: why.Error()})
	return why
}

// settleClaim counts the call if it had an effect, or succeeded without trying to.
func (u *use) settleClaim(tx *journal.Tx, counts bool) {
	switch {
	case u.claim == nil:
	case counts:
		tx.Claim(*u.claim)
	default:
		tx.Unclaim(u.id)
	}
}

// repeatsDoubt refuses a request that may already have taken effect, for this process or
// for the one that it was forked from.
func repeatsDoubt(tx *journal.Tx, x record.Exchange) error {
	twin, found := tx.Unresolved(x.Fingerprint)
	if fork := tx.P.Fork; !found && fork != nil {
		if original, ok := tx.Join(fork.Of); ok {
			twin, found = original.Unresolved(x.Fingerprint)
		}
	}
	if !found {
		return nil
	}
	return fault.New(fault.InvalidState, "the request was not sent: the same one, effect %s, may already have taken effect", twin.ID).
		WithHint("An operator has to check with the service, and resolve it.")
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

// meet holds a call that has waited against the manifest that is deployed by now. Its limits, its
// hold and its grants are then that manifest's.
func (u *use) meet(today *manifest.Deployment) error {
	name := u.binding.Tool.Name
	current, offered := today.Find(name)
	if !offered && u.binding.Function != nil {
		// The replica that registered last need not have every function.
		return nil
	}
	if !offered || current.Tool.Hidden {
		return fault.New(fault.Forbidden, "%s was taken out of the manifest while the call waited", name)
	}
	if err := u.env.Sandbox.CheckArgs(current.Tool, u.args); err != nil {
		return fault.New(fault.Forbidden, "the manifest that was deployed while the call waited refuses it: %s", fault.Explain(err))
	}
	needsApproval := func(rule *manifest.Approval) bool { return rule != nil && above(rule, u.args) }
	if needsApproval(current.Rules.Approval) && !needsApproval(u.binding.Rules.Approval) {
		return fault.New(fault.Forbidden, "the manifest that was deployed while the call waited needs an approval for it, which nobody gave")
	}
	binding, err := rebind(u.deployment, today, name)
	binding.Rules.OncePer = current.Rules.OncePer
	binding.Rules.MaxPerDay = current.Rules.MaxPerDay
	binding.Rules.MaxTotalPerDay = current.Rules.MaxTotalPerDay
	binding.Rules.Hold = current.Rules.Hold
	if err == nil {
		err = adoptRequire(&binding.Rules, current.Rules)
	}
	u.binding = binding
	if binding.Database != nil {
		u.deployment = today
	}
	return err
}
