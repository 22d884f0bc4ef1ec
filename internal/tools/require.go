package tools

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/undo/reverse"
)

// checkRequired returns why the tool's require refuses the call, or nil. Before is the result of
// the read that comes first. The reason holds no value, which may be another customer's.
func (u *use) checkRequired(before json.RawMessage) error {
	rules := u.binding.Rules.Require
	for _, path := range slices.Sorted(maps.Keys(rules)) {
		subject := record.Quote("{{" + path + "}}")
		scope := reverse.Scope(u.args, u.facts)
		scope["before"] = reverse.Meant("before", u.asCall().Reader(), before, subject, rules[path])
		got, err := template.JSON(subject, scope)
		var want json.RawMessage
		if err == nil {
			want, err = template.JSON(rules[path], scope)
		}
		if err != nil {
			return fault.New(fault.Forbidden, "the call was refused, because %s could not be checked (require): %v", path, err)
		}
		// Two values that are both blank, or both redacted, show nothing about whose a record is.
		if len(template.Refs(rules[path])) > 0 && isBlank(want) || !sameValue(got, want) {
			return fault.New(fault.Forbidden, "the call was refused, because %s is not %s (require)", path, rules[path])
		}
	}
	return nil
}

func isBlank(value json.RawMessage) bool {
	return slices.Contains([]string{`null`, `""`, `{}`, `[]`}, string(value)) || bytes.Contains(value, []byte(secret.Redacted))
}

// sameValue takes a number for the text of its digits, since a thread's key is always text.
func sameValue(a, b json.RawMessage) bool {
	spells := func(text, number json.RawMessage) bool {
		_, isNumber := manifest.Amount(number)
		return isNumber && template.Equal(text, record.Quote(string(number)))
	}
	return template.Equal(a, b) || spells(a, b) || spells(b, a)
}

// checkEarly applies require to a call that is about to wait, so that nobody is asked to approve,
// and the model is not promised, what would be refused. The record is read again when it is made.
func (c *Call) checkEarly(ctx context.Context) (refused, err error) {
	rules := c.binding.Rules
	waits := rules.Hold > 0 || rules.Approval != nil && above(rules.Approval, c.args)
	if len(rules.Require) == 0 || !waits {
		return nil, nil
	}
	trial := c.use
	_, refused, err = trial.readBefore(ctx)
	return refused, err
}

// adoptRequire gives a call that has waited the require of today's manifest. Its read stays the
// one that its reverse was written for, so a rule about another read cannot be checked.
func adoptRequire(rules *manifest.Tool, today manifest.Tool) error {
	rules.Require = today.Require
	for path, value := range today.Require {
		readsRecord := slices.ContainsFunc(append(template.Refs(value), path), func(ref string) bool { return strings.HasPrefix(ref, "before") })
		if readsRecord && !reflect.DeepEqual(rules.Before, today.Before) {
			return fault.New(fault.Forbidden, "the manifest that was deployed while the call waited requires %s, from a read that the call does not make", path)
		}
	}
	return nil
}
