package model

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest/strictyaml"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
)

// maxPayloadTries bounds the search for JSON in an event full of braces.
const maxPayloadTries = 32

// scene is a prompt as a script's rules see it.
type scene struct {
	req            Request
	event, history string
	// last holds the previous turn's results.
	last []Result
}

func newScene(req Request) scene {
	s := scene{req: req}
	if n := len(req.Messages); n > 0 {
		lines := make([]string, n-1)
		for i, m := range req.Messages[:n-1] {
			lines[i] = m.Role + ": " + m.Content
		}
		s.event, s.history = req.Messages[n-1].Content, strings.Join(lines, "\n")
	}
	if n := len(req.Turns); n > 0 {
		s.last = req.Turns[n-1].Results
	}
	return s
}

func (s scene) turn() int { return len(s.req.Turns) + 1 }

// Complete answers with the first rule that holds.
func (s *script) Complete(ctx context.Context, req Request) (Reply, error) {
	now := newScene(req)
	for _, r := range s.rules {
		captures, ok := r.match(now)
		if !ok {
			continue
		}
		if r.delay > 0 {
			select {
			case <-ctx.Done():
				return Reply{}, ctx.Err()
			case <-time.After(r.delay):
			}
		}
		reply, failure, err := r.answer(now.scope(captures))
		switch {
		case err != nil:
			return Reply{}, &Error{Message: fmt.Sprintf("%s:%d: %v", s.name, r.line, err)}
		case failure != nil:
			return Reply{}, failure
		}
		reply.Calls = withIDs(reply.Calls, req.Turns)
		out := deltas{onDelta: req.OnDelta}
		for word := range strings.SplitAfterSeq(reply.Text, " ") {
			out.pass(word)
		}
		return reply, nil
	}
	return Reply{}, &Error{Message: fmt.Sprintf("%s has no rule for turn %d of the event %s", s.name, now.turn(), strictyaml.Quote(now.event))}
}

func (r rule) match(now scene) (captures map[string]string, ok bool) {
	var results []string
	var failed bool
	for _, result := range now.last {
		results, failed = append(results, result.Content), failed || result.IsError
	}
	switch {
	case r.turn != 0 && r.turn != now.turn(), r.run != 0 && int64(r.run) != now.req.Run:
		return nil, false
	case (r.result != nil || r.failed != nil) && len(results) == 0, r.failed != nil && *r.failed != failed:
		return nil, false
	}
	captures = map[string]string{}
	capture := func(pattern *regexp.Regexp, text string) bool {
		if pattern == nil {
			return true
		}
		groups := pattern.FindStringSubmatch(text)
		for i, group := range groups {
			if name := pattern.SubexpNames()[i]; name != "" {
				captures[name] = group
			}
			if pattern == r.event {
				captures[strconv.Itoa(i)] = group
			}
		}
		return groups != nil
	}
	return captures, capture(r.event, now.event) && capture(r.history, now.history) &&
		capture(r.system, now.req.System()) && capture(r.result, strings.Join(results, "\n"))
}

func (s scene) scope(captures map[string]string) template.Scope {
	typed := map[string]json.RawMessage{}
	for name, text := range captures {
		typed[name] = jsonOrText(text)
	}
	tools := make([]string, len(s.req.Tools))
	for i, tool := range s.req.Tools {
		tools[i] = tool.Name
	}
	scope := template.Scope{
		"match": encode(captures), "json": encode(typed),
		"event": encode(s.event), "history": encode(s.history), "system": encode(s.req.System()),
		"payload": firstObject(s.event), "tools": encode(tools),
		"run": encode(s.req.Run), "turn": encode(s.turn()),
	}
	results := []json.RawMessage{}
	for _, turn := range s.req.Turns {
		for _, result := range turn.Results {
			itself, _, _ := strings.Cut(result.Content, BesideResult)
			scope["result"] = jsonOrText(itself)
			results = append(results, scope["result"])
		}
	}
	scope["results"] = encode(results)
	return scope
}

// answer gives the rule's reply or its failure. An error is a fault of the script.
func (r rule) answer(scope template.Scope) (reply Reply, failure *Error, err error) {
	if r.err != nil {
		failure = new(*r.err)
		failure.Message, err = template.Text(failure.Message, scope)
		return Reply{}, failure, err
	}
	if reply.Text, err = template.Text(r.reply, scope); err != nil || r.calls == nil {
		return reply, nil, err
	}
	filled, err := template.JSON(r.calls, scope)
	if err != nil {
		return Reply{}, nil, err
	}
	if filled[0] != '[' {
		filled = encode([]json.RawMessage{filled})
	}
	var calls []struct {
		Tool string
		Args json.RawMessage
	}
	if json.Unmarshal(filled, &calls) != nil {
		return Reply{}, nil, fmt.Errorf("call must give {tool, args} or a list of them, not %s", strictyaml.Quote(string(filled)))
	}
	for _, call := range calls {
		// A string is passed on as written, and null or nothing means no arguments.
		args := "{}"
		if len(call.Args) > 0 && json.Unmarshal(call.Args, &args) != nil {
			args = string(call.Args)
		}
		reply.Calls = append(reply.Calls, Call{Tool: call.Tool, Args: args})
	}
	return reply, nil, nil
}

func firstObject(text string) json.RawMessage {
	for range maxPayloadTries {
		start := strings.IndexByte(text, '{')
		if start < 0 {
			break
		}
		var object json.RawMessage
		if json.NewDecoder(strings.NewReader(text[start:])).Decode(&object) == nil {
			return object
		}
		text = text[start+1:]
	}
	return nil
}

func jsonOrText(text string) json.RawMessage {
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	return encode(text)
}
