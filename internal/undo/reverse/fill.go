// Package reverse owns the rules of a reverse: how the manifest's is filled in, what reads of a
// record show about it, and in which order several may run. It sends nothing.
package reverse

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/journal"
)

// Facts returns what templates can use of a run's event.
func Facts(tx *journal.Snapshot, number int64) template.Scope {
	run, _ := tx.Run(number)
	event, _ := tx.Event(run)
	facts := template.Scope{"metadata": event.Metadata, "payload": event.Payload}
	if tx.P.Thread != "" {
		facts["thread"] = record.Quote(tx.P.Thread)
	}
	return facts
}

// Scope returns what the templates of a call can refer to.
func Scope(args json.RawMessage, facts template.Scope) template.Scope {
	scope := template.Scope{"args": args}
	maps.Copy(scope, facts)
	return scope
}

// Args fills in the arguments of a tool's before or compensate.
func Args(rule *manifest.OtherCall, scope template.Scope) (json.RawMessage, error) {
	if len(rule.Args) == 0 {
		return json.RawMessage(`{}`), nil
	}
	return template.JSON(rule.Args, scope)
}

// Call is a call of a tool, as far as its reverse depends on it.
type Call struct {
	Deployment *manifest.Deployment
	Tool       manifest.Binding
	// Scope holds its arguments, and the facts of its run.
	Scope template.Scope
	// Before is the result of the read that came first, if the tool has one.
	Before json.RawMessage
}

// Reader returns the tool that reads the record, which is the zero value if there is none.
func (c Call) Reader() manifest.Binding {
	if c.Tool.Rules.Before == nil {
		return manifest.Binding{}
	}
	reader, _ := c.Deployment.Find(c.Tool.Rules.Before.Tool)
	return reader
}

// Fill returns the manifest's reverse of the call, or nil if it has none. It fails if a result
// lacks what the reverse needs.
func (c Call) Fill(result json.RawMessage) (*record.Compensation, error) {
	rule := c.Tool.Rules.Compensate
	if rule == nil {
		return nil, nil
	}
	scope := maps.Clone(c.Scope)
	scope["result"] = Meant("result", c.Tool, result, rule.Args)
	scope["before"] = Meant("before", c.Reader(), c.Before, rule.Args)
	own, err := c.narrowed(*rule)
	if err != nil {
		return nil, err
	}
	args, err := Args(&own, scope)
	if err != nil {
		return nil, err
	}
	return &record.Compensation{Tool: rule.Tool, Args: args}, nil
}

// narrowed returns a partial reverse with only the arguments that the call was given, and any
// other as it is. It fails for an argument that the reverse would not put back.
func (c Call) narrowed(rule manifest.OtherCall) (manifest.OtherCall, error) {
	if !rule.Partial {
		return rule, nil
	}
	var given, listed map[string]json.RawMessage
	err := errors.Join(json.Unmarshal(c.Scope["args"], &given), json.Unmarshal(rule.Args, &listed))
	if err != nil {
		return rule, err
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if listed[name] == nil {
			return rule, fault.New(fault.MissingField, "the call gave %.80q, which its partial reverse does not list", name)
		}
		given[name] = listed[name]
	}
	rule.Args, err = record.Encode(given)
	return rule, err
}

// Meant returns what a root stands for in some templates: a tool's result, or the body of a
// declared request's if more of their references are found there.
func Meant(root string, binding manifest.Binding, result json.RawMessage, templates ...json.RawMessage) json.RawMessage {
	body, ok := template.Lookup(result, "body")
	if !ok || binding.Rules.Request == nil {
		return result
	}
	found := func(doc json.RawMessage) (count int) {
		for _, tmpl := range templates {
			for _, ref := range template.Refs(tmpl) {
				own, path, _ := strings.Cut(ref, ".")
				if _, has := template.Lookup(doc, path); has && own == root {
					count++
				}
			}
		}
		return count
	}
	if found(body) > found(result) {
		return body
	}
	return result
}

// Things returns digests of what the call acts on: the read that comes before it, and any address
// with a value in its path.
func (c Call) Things() []string {
	things := addressOf(c.Tool, c.Scope)
	// A function's before gets all of the call's arguments, so they do not say which record it reads.
	if c.Tool.Rules.Before == nil || c.Tool.Function != nil {
		return things
	}
	reader := c.Reader()
	args, _ := Args(c.Tool.Rules.Before, c.Scope) // Such a call fails before it has an effect.
	things = append(things, tree.Hash(fmt.Append(nil, reader.Tool.Name, string(args))))
	things = append(things, addressOf(reader, c.scopeWith(args))...)
	return slices.Compact(slices.Sorted(slices.Values(things)))
}

// Made returns digests of what a reverse acts on, and the call itself does not name.
func (c Call) Made(used *record.Compensation) []string {
	if used == nil {
		return nil
	}
	reverser, _ := c.Deployment.Find(used.Tool)
	own := c.Things()
	theirs := Call{Deployment: c.Deployment, Tool: reverser, Scope: c.scopeWith(used.Args)}.Things()
	return slices.DeleteFunc(theirs, func(thing string) bool { return slices.Contains(own, thing) })
}

// scopeWith returns the scope of another call in the same run.
func (c Call) scopeWith(args json.RawMessage) template.Scope {
	scope := maps.Clone(c.Scope)
	scope["args"] = args
	return scope
}

func addressOf(binding manifest.Binding, scope template.Scope) []string {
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
