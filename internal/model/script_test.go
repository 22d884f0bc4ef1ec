package model_test

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
)

func scripted(t *testing.T, script string) model.Model {
	t.Helper()
	return open(t, "scripted:model.yaml", manifest.ModelOptions{}, model.Env{Script: []byte(script)})
}

func after(req model.Request, results ...model.Result) model.Request {
	req.Turns = append(req.Turns, model.Turn{Results: results})
	return req
}

func describe(reply model.Reply) string {
	text := reply.Text
	for _, call := range reply.Calls {
		text += call.Tool + "(" + call.Args + ")"
	}
	return text
}

func TestDocumentedScript(t *testing.T) {
	page, err := os.ReadFile("../../docs/models.md")
	if err != nil {
		t.Fatal(err)
	}
	_, script, _ := strings.Cut(string(page), "```yaml\nrules:")
	script, _, _ = strings.Cut(script, "```")
	m := scripted(t, "rules:"+script)

	for want, req := range map[string]model.Request{
		`update_state({"key":"pct","value":1.10})`:       ask("set pct to 1.10"),
		`update_state({"key":"note","value":"<\"a\">"})`: ask(`please set note to <"a">`),
		`read_file({"path": "a.txt"})`:                   ask(`call read_file {"path": "a.txt"}`),
		`read_file({"broken)`:                            ask(`call read_file {"broken`),
		`a({"n":1})b({})`:                                ask(`calls [{"tool": "a", "args": {"n": 1}}, {"tool": "b"}]`),
		`Done: {"ok":true}`:                              after(ask("set pct to 1"), model.Result{Content: `{"ok": true}`}),
		`That failed: denied`:                            after(ask("set pct to 1"), model.Result{Content: "denied", IsError: true}),
		`You said: {{run}}`:                              ask("{{run}}"),
	} {
		if got := describe(complete(t, m, req)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if got := failure(t, m, ask("overload")); *got != (model.Error{Message: "try later", Retryable: true, RetryAfter: 2 * time.Second}) {
		t.Errorf("failure: %+v", got)
	}
	if got := failure(t, m, ask("calls 7")); !strings.HasPrefix(got.Message, "model.yaml:6: call must give") {
		t.Errorf("a call that is not one: %+v", got)
	}
}

func TestScriptConditionsAndReferences(t *testing.T) {
	m := scripted(t, `
rules:
  - {when: {run: 7}, reply: "run {{run}} turn {{turn}} with {{tools}}"}
  - {when: {event: recall, history: 'user: I am (?P<who>\w+)', system: kind}, reply: "{{match.who}}"}
  - {when: {event: 'order (\d+)'}, call: {tool: find, args: {id: "{{json.1}}"}}}
  - {when: {result: 'ch_\d', failed: false}, call: {tool: refund, args: {id: "{{result.id}}", first: "{{results.0}}"}}}
  - {when: {event: loop, turn: any}, call: {tool: again}}
  - {when: {event: hook}, reply: "{{payload.data.id}}"}
  - {when: {event: slow}, delay: 1h, reply: late}
`)
	recall := model.Request{Instructions: "Be kind.", Messages: []model.Message{{Role: "user", Content: "I am Ada"}, {Role: "user", Content: "recall"}}}
	for want, req := range map[string]model.Request{
		`run 7 turn 1 with ["put","list"]`:    {Run: 7, Tools: tools},
		`Ada`:                                 recall,
		`find({"id":12})`:                     ask("order 12"),
		`refund({"id":"ch_1","first":"one"})`: after(after(ask("order 12"), model.Result{Content: "one"}), model.Result{Content: `{"id":"ch_1"}`}),
		`again({})`:                           after(after(ask("loop"))),
		`9007199254740993`:                    ask("hook {untrusted}\n```\n{\"data\": {\"id\": 9007199254740993}}\n```"),
	} {
		if got := describe(complete(t, m, req)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	for event, want := range map[string]string{
		"recall": `model.yaml has no rule for turn 1 of the event "recall"`,
		"hook":   "model.yaml:8: {{payload.data.id}} has no value",
	} {
		if got := failure(t, m, ask(event)); got.Message != want || got.Retryable {
			t.Errorf("got %+v, want %s", got, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := m.Complete(ctx, ask("slow")); !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted delay: %v", err)
	}
}

func TestCheckScript(t *testing.T) {
	for script, want := range map[string]string{
		"":                                       "the file is empty",
		"rules: []":                              "rules is missing or empty",
		"rules:\n- replay: hi":                   `:2: unknown key "replay" in rules[0] (the nearest known key is "reply")`,
		"rules:\n- when: {turn: 1}":              "gives no answer",
		"rules:\n- {reply: a, error: b}":         "both an answer and an error",
		"rules:\n- {when: {event: (}, reply: a}": "not a regular expression",
		"rules:\n- {when: {turn: 0}, reply: a}":  "whole number",
		"rules:\n- reply: '{{args.x}}'":          "cannot be used here",
		"rules:\n- call: {args: {}}":             "tool is missing",
		"rules:\n- call: update_state":           "must be a mapping",
	} {
		if err := model.CheckScript([]byte(script)); fault.As(err) == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: want %q, got %v", script, want, err)
		}
	}
}

func TestNewRefusesUnknownModels(t *testing.T) {
	for _, spec := range []string{"", "gpt-5", "openai:", "gemini:pro"} {
		if _, err := model.New(spec, manifest.ModelOptions{}, model.Env{}); fault.As(err) == nil {
			t.Errorf("%q: %v", spec, err)
		}
	}
}
