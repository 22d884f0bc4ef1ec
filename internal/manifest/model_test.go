package manifest

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
)

func TestModelOptionsAndContext(t *testing.T) {
	m, warnings := parse(t, `
name: a
model: openai:local
workspace: ./work
model_options:
  api: responses
  reasoning_effort: low
  headers: {X-Team: "${TEAM}"}
  extra: {top_p: 0.90}
  context_tokens: 128000
  retry_for: 15m
context: {tool_history: true, compaction: true, instruction_files: [./AGENTS.md, docs/rules.md]}
`)
	equal(t, warnings, nil)
	equal(t, m.ModelOptions, ModelOptions{
		API: APIResponses, ReasoningEffort: "low", Headers: map[string]string{"X-Team": "${TEAM}"},
		Extra: map[string]json.RawMessage{"top_p": []byte("0.90")}, ContextTokens: 128000, RetryFor: 15 * time.Minute,
	})
	equal(t, m.Context, Context{
		ConversationMaxMessages: 100, ConversationHistory: true,
		ToolHistory: true, Compaction: true, InstructionFiles: []string{"AGENTS.md", "docs/rules.md"},
	})
	equal(t, m.Secrets(), []string{"OPENAI_API_KEY", "TEAM"})

	m, _ = parse(t, "{name: a, model_options: {retry_for: 0, headers: {Api-Key: written-out}}}")
	equal(t, m.ModelOptions.RetryFor, time.Nanosecond)
	equal(t, m.LiteralSecrets(), []string{"written-out"})
}

func TestMistakesInModelOptionsAndContext(t *testing.T) {
	files := func(list string) string { return "workspace: w\ncontext: {instruction_files: [" + list + "]}" }
	for source, want := range map[string]string{
		"model_options: {api: completions}":                              "model_options.api",
		"model: anthropic:m\nmodel_options: {api: chat}":                 "only for openai:",
		"model_options: {reasoning_effort: lots}":                        "model_options.reasoning_effort",
		"model_options: {headers: {'a b': c}}":                           "not a header name",
		"model: anthropic:m\nmodel_options: {reasoning_effort: minimal}": "cannot be minimal",
		"model_options: {headers: {Accept-Encoding: br}}":                "set by the HTTP client",
		"model_options: {extra: {stream: true}}":                         "can only be false",
		"model_options: {extra: {messages: []}}":                         "would replace the prompt",
		"model_options: {retry_for: -1s}":                                "must be a duration",
		"model_options: {context_tokens: 0}":                             "model_options.context_tokens",
		"context: {instruction_files: [AGENTS.md]}":                      "there is none",
		files("../AGENTS.md"):                                            "not a file inside the workspace",
		files("/etc/passwd"):                                             "not a file inside the workspace",
		files("a, ./a"):                                                  "listed twice",
		files(strings.Repeat("a, ", 16) + "a"):                           "the limit is 16",
	} {
		_, _, err := Parse([]byte("name: a\n"+source), "a.agent")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q, got %v", source, want, err)
		}
	}
}
