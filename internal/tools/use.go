package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// use is a tool with its arguments, and the manifest's rules for it. A call that is made
// at once and one that is held have it in common.
type use struct {
	env        *Env
	name       string
	deployment *manifest.Deployment
	binding    manifest.Binding
	// id is the tool_call's, and at the time that it was asked for.
	id    uuid.UUID
	run   int64
	at    time.Time
	args  json.RawMessage
	facts template.Scope
	claim *record.Claim
	// before is the result of the tool that runs first.
	before json.RawMessage
}

// factsOf returns what templates can use of a run's event.
func factsOf(tx *journal.Snapshot, number int64) template.Scope {
	run, _ := tx.Run(number)
	event, _ := tx.Event(run)
	facts := template.Scope{"metadata": event.Metadata, "payload": event.Payload}
	if tx.P.Thread != "" {
		facts["thread"] = record.Quote(tx.P.Thread)
	}
	return facts
}

func scopeOf(args json.RawMessage, facts template.Scope) template.Scope {
	scope := template.Scope{"args": args}
	maps.Copy(scope, facts)
	return scope
}

func (u *use) session(binding manifest.Binding) *session {
	return &session{env: u.env, name: u.name, Binding: binding, context: u.deployment.Manifest.Context, facts: u.facts, id: u.id, now: u.at}
}

// beforeCall returns the call that runs first, filled in.
func (u *use) beforeCall() (manifest.Binding, json.RawMessage, error) {
	rule := u.binding.Rules.Before
	binding, _ := u.deployment.Find(rule.Tool)
	args, err := fillArgs(rule, scopeOf(u.args, u.facts))
	return binding, args, err
}

// readBefore runs the tool that comes first, unless an earlier attempt has recorded its
// result: by now that tool could see the call's own effect. Failed says why the call is not
// to be made.
func (u *use) readBefore(ctx context.Context) (reads []record.Read, failed, err error) {
	if u.binding.Rules.Before == nil || u.before != nil {
		return nil, nil, nil
	}
	binding, args, failed := u.beforeCall()
	s := u.session(binding)
	s.readOnly = "a tool that runs before another"
	if failed == nil {
		u.before, failed, err = s.runReadOnly(ctx, u.deployment, args)
	}
	if failed != nil {
		failed = fault.New(fault.InvalidState, "the call was not made, because %s, which runs before it, failed: %s", binding.Tool.Name, fault.Explain(failed))
	}
	return s.reads, failed, err
}

// things returns digests of what the call acts on: the call that runs before it, and any
// address with a value in its path.
func (u *use) things() []string {
	things := thingAt(u.binding, scopeOf(u.args, u.facts))
	if u.binding.Rules.Before == nil {
		return things
	}
	binding, args, _ := u.beforeCall()
	things = append(things, tree.Hash(fmt.Append(nil, binding.Tool.Name, string(args))))
	return slices.Compact(slices.Sorted(slices.Values(append(things, thingAt(binding, scopeOf(args, u.facts))...))))
}

func thingAt(binding manifest.Binding, scope template.Scope) []string {
	if binding.Rules.Request == nil {
		return nil
	}
	path, _, _ := strings.Cut(binding.Rules.Request.URL, "?")
	// What follows the last value, such as /email, is a part of the same thing.
	end := strings.LastIndex(path, "}}")
	if end < 0 {
		return nil
	}
	address, err := template.Text(path[:end+len("}}")], scope)
	if err != nil {
		return nil
	}
	return []string{tree.Hash([]byte(address))}
}

// compensation fills in the manifest's reverse, or returns nil if there is none or a result
// lacks what it needs.
func (u *use) compensation(result json.RawMessage) *record.Compensation {
	rule := u.binding.Rules.Compensate
	if rule == nil {
		return nil
	}
	var first manifest.Binding
	if before := u.binding.Rules.Before; before != nil {
		first, _ = u.deployment.Find(before.Tool)
	}
	scope := scopeOf(u.args, u.facts)
	var err error
	for _, ownResult := range readings(u.binding, result) {
		for _, earlierResult := range readings(first, u.before) {
			scope["result"], scope["before"] = ownResult, earlierResult
			var args json.RawMessage
			args, err = fillArgs(rule, scope)
			if err == nil {
				return &record.Compensation{Tool: rule.Tool, Args: args}
			}
		}
	}
	u.env.Log.Warn("an effect has no compensation", "process", u.name, "tool", u.binding.Tool.Name, "error", err)
	return nil
}

// readings returns what a reference to a tool's result can mean: the result, or else the
// body of a declared request's.
func readings(binding manifest.Binding, result json.RawMessage) []json.RawMessage {
	if body, ok := template.Lookup(result, "body"); ok && binding.Rules.Request != nil {
		return []json.RawMessage{result, body}
	}
	return []json.RawMessage{result}
}

func fillArgs(rule *manifest.OtherCall, scope template.Scope) (json.RawMessage, error) {
	if len(rule.Args) == 0 {
		return json.RawMessage(`{}`), nil
	}
	return template.JSON(rule.Args, scope)
}

// noteResponse gives a declared request or a server's call its reverse as soon as it is done,
// so that this is known even if the call never ends.
func (u *use) noteResponse(e *record.Effect, x *record.Exchange) {
	switch {
	case x.Outcome != record.Done || x.Response == nil:
	case u.binding.Rules.Request != nil:
		e.Compensation = u.compensation(x.Response.JSON())
	case u.binding.Server != nil:
		result, _ := u.session(u.binding).asJSON(x.Response.Body)
		e.Compensation = u.compensation(result)
	}
}

// declareCompensation gives an effect the manifest's reverse of its call.
func (u *use) declareCompensation(tx *journal.Tx, e *record.Effect, result json.RawMessage) {
	e.Compensation = u.compensation(result)
	if e.Compensation != nil {
		process.UpdateEffect(tx, e, record.EffectUpdate{Step: "compensation_declared", Description: e.Compensation.Tool})
	}
}
