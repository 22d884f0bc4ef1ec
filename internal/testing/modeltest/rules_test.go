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
		{"anthropic", "text block is empty", []string{strings.Replace(userBlock, "hi", " ", 1)}},
		{"anthropic", "mid-conversation", []string{userBlock, strings.Replace(userBlock, "user", "system", 1)}},
		{"anthropic", "has no result", []string{userBlock, `{"role":"assistant","content":[` + use + `]}`}},
		{"anthropic", "has no call", []string{userBlock, answer}},
		{"anthropic", "thinking block", []string{userBlock, `{"role":"assistant","content":[{"type":"thinking","signature":"x"},` + use + `]}`, answer}},
	} {
		body := `{"model":"m","max_tokens":1,"messages":[` + strings.Join(c.messages, ",") + `]}`
		if _, err := dialects[c.provider].read([]byte(body)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: want %q, got %v for %s", c.provider, c.want, err, body)
		}
	}
}
