package modeltest

import (
	"strings"
	"testing"
)

func TestServersRefuseWhatProvidersRefuse(t *testing.T) {
	const (
		user   = `{"role":"user","content":"hi"}`
		calls  = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"t","arguments":"{}"}}]}`
		result = `{"role":"tool","tool_call_id":"a","content":"ok"}`

		userBlock = `{"role":"user","content":[{"type":"text","text":"hi"}]}`
		use       = `{"type":"tool_use","id":"a","name":"t","input":{}}`
		answer    = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"}]}`

		callItem  = `{"type":"function_call","call_id":"a","name":"t","arguments":"{}"}`
		output    = `{"type":"function_call_output","call_id":"a","output":"ok"}`
		reasoning = `{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"` + sealed + `"}`
	)
	for _, c := range []struct {
		provider, want string
		messages       []string
	}{
		{"openai", "do not alternate", nil},
		{"openai", "do not alternate", []string{user, user}},
		{"openai", "has no result", []string{user, calls, user}},
		{"openai", "has no call", []string{user, result}},
		{"openai", "repeated", []string{user, calls, result, calls, result}},
		{"openai", "empty list", []string{user, `{"role":"assistant","content":"x","tool_calls":[]}`, user}},
		{"openai", "not portable", []string{user, strings.Replace(calls, `"t"`, `"a.b"`, 1), result}},
		{"openai", "not an object", []string{user, strings.Replace(calls, `{}`, `{`, 1), result}},
		{"openai", "not UTF-8", []string{strings.Replace(user, "hi", "\xff", 1)}},
		{"openai", "surrogate", []string{strings.Replace(user, "hi", `\ud83d`, 1)}},
		{"openai", "surrogate", []string{user, strings.Replace(calls, `{}`, `{\"a\":\"\\ude00\"}`, 1), result}},
		{"responses", "has no result", []string{user, callItem}},
		{"responses", "has no call", []string{user, output}},
		{"responses", "cannot be verified", []string{user, strings.Replace(reasoning, sealed, "", 1), callItem, output}},
		{"responses", "following item", []string{user, reasoning, user}},
		{"responses", "without its reasoning", []string{user, strings.Replace(callItem, "{", `{"id":"fc_1",`, 1), output}},
		{"anthropic", "text block is empty", []string{strings.Replace(userBlock, "hi", " ", 1)}},
		{"anthropic", "mid-conversation", []string{userBlock, strings.Replace(userBlock, "user", "system", 1)}},
		{"anthropic", "has no result", []string{userBlock, `{"role":"assistant","content":[` + use + `]}`}},
		{"anthropic", "has no call", []string{userBlock, answer}},
		{"anthropic", "thinking block", []string{userBlock, `{"role":"assistant","content":[{"type":"thinking","signature":"x"},` + use + `]}`, answer}},
	} {
		body := `{"model":"m","max_tokens":1,"messages":[` + strings.Join(c.messages, ",") + `]}`
		if c.provider == "responses" {
			body = strings.Replace(body, `"messages"`, `"store":false,"input"`, 1)
		}
		if _, err := dialects[c.provider].read([]byte(body)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: want %q, got %v for %s", c.provider, c.want, err, body)
		}
	}
}
