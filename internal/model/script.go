package model

import (
	"cmp"
	"encoding/json"
	"math"
	"regexp"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
)

// scriptRoots are what a script's templates may refer to.
var scriptRoots = []string{"match", "json", "event", "history", "system", "payload", "result", "results", "tools", "run", "turn"}

// script is a model that answers from rules. It keeps no state, so a retry or a
// rewind cannot put it out of step.
type script struct {
	name  string
	rules []rule
}

type rule struct {
	line int

	// A condition that is nil or zero always holds.
	event, history, system, result *regexp.Regexp
	failed                         *bool
	turn, run                      int

	reply string
	calls json.RawMessage
	err   *Error
	delay time.Duration
}

func parseScript(source []byte, name string) (Model, error) {
	s := &script{name: cmp.Or(name, "script")}
	root, err := strictyaml.Parse(source, s.name)
	if err != nil {
		return nil, err
	}
	rules := root.Fields("rules").Get("rules")
	for _, item := range rules.List() {
		s.rules = append(s.rules, readRule(item))
	}
	if len(s.rules) == 0 {
		rules.Fail("is missing or empty").Hint("Add a rule, as in `rules: [{reply: Hello}]`.")
	}
	if err := root.Err(); err != nil {
		return nil, err
	}
	return s, nil
}

func readRule(n strictyaml.Node) rule {
	f := n.Fields("when", "reply", "call", "error", "delay")
	when := f.Get("when").Fields("event", "history", "system", "result", "failed", "turn", "run")
	r := rule{
		line:    n.Line(),
		event:   readPattern(when.Get("event")),
		history: readPattern(when.Get("history")),
		system:  readPattern(when.Get("system")),
		result:  readPattern(when.Get("result")),
		run:     when.Get("run").Int(0, 1, math.MaxInt32),
		reply:   f.Get("reply").Text(),
		calls:   readCalls(f.Get("call")),
		err:     readError(f.Get("error")),
		delay:   f.Get("delay").Duration(0),
	}
	if failed := when.Get("failed"); failed.IsSet() {
		r.failed = new(failed.Bool(false))
	}
	switch turn := when.Get("turn"); {
	case turn.Text() == "any":
	case turn.IsSet():
		r.turn = turn.Int(0, 1, math.MaxInt32)
	case r.calls != nil && r.result == nil && r.failed == nil:
		r.turn = 1
	}

	switch answers := f.Get("reply").IsSet() || r.calls != nil; {
	case !answers && r.err == nil:
		n.Fail("gives no answer").Hint("Add reply, call or error.")
	case answers && r.err != nil:
		n.Fail("gives both an answer and an error").Hint("Make them two rules.")
	}
	for _, key := range []string{"reply", "call", "error"} {
		for _, leaf := range f.Get(key).Scalars() {
			if err := fault.As(template.Check(leaf.Text(), scriptRoots...)); err != nil {
				leaf.Fail("is not a valid template: %s", err.Message).Hint("%s", err.Hint)
			}
		}
	}
	return r
}

func readPattern(n strictyaml.Node) *regexp.Regexp {
	if !n.IsSet() {
		return nil
	}
	pattern, err := regexp.Compile(n.Text())
	if err != nil {
		n.Fail("is not a regular expression: %v", err).Hint(`Write it in single quotes, and escape a literal "(" or "[" with "\".`)
	}
	return pattern
}

var wholeReference = regexp.MustCompile(`^\{\{[^{}]+\}\}$`)

func readCalls(n strictyaml.Node) json.RawMessage {
	if !n.IsSet() {
		return nil
	}
	if n.IsMapping() || n.IsList() || !wholeReference.MatchString(n.Text()) {
		for _, call := range n.OneOrMore() {
			call.Fields("tool", "args").Need("tool", "update_state")
		}
	}
	return n.JSON()
}

func readError(n strictyaml.Node) *Error {
	if !n.IsSet() {
		return nil
	}
	if !n.IsMapping() {
		return &Error{Message: n.Text()}
	}
	f := n.Fields("message", "retryable", "retry_after")
	after := f.Get("retry_after").Duration(0)
	return &Error{Message: f.Need("message", "overloaded").Text(), Retryable: f.Get("retryable").Bool(after > 0), RetryAfter: after}
}
