package manifest

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

func TestAManifestWithPromptisesCommonKeys(t *testing.T) {
	m, warnings := parse(t, `version: "1.0"
name: night-porter
model: openai:gpt-6-luna
instructions: Watch the doors.
servers:
  doors: {type: http, url: "http://doors.example/mcp"}
  lifts: {type: streamable-http, url: "http://lifts.example/mcp"}
triggers:
  - {type: cron, cron_expression: "0 2 * * *"}
  - {type: webhook, webhook_path: /alarm, webhook_port: 8100}
world: {shift: null}
config:
  concurrency: 2
  heartbeat_interval: 20
  max_consecutive_failures: 7
`)
	equal(t, []any{m.MaxConsecutiveFailures, m.Servers[1].Type, len(m.Triggers), len(warnings)}, []any{7, ServerHTTP, 2, 2})
	equal(t, strings.Contains(warnings[0], ":13: config.concurrency is a key of Promptise Foundry, and is ignored"), true)

	m, warnings = parse(t, "name: bare\nservers: {}\ntriggers: []")
	equal(t, len(m.Servers)+len(m.Triggers)+len(warnings), 0)
}

func TestPromptisesKeysAreNamed(t *testing.T) {
	for source, advice := range map[string]string{
		"memory: {provider: chroma}":                                    "memory server",
		"hooks: [{event: stop, command: x}]":                            "approval",
		"execution_mode: open":                                          "cannot change its own",
		"health: {enabled: true}":                                       "max_consecutive_failures",
		"config: {max_lifetime: 60}":                                    "unstitch stop",
		"config: {mission: {enabled: true}}":                            "cron trigger",
		"config: {model: x}":                                            "top level",
		"context: {memory_max: 3}":                                      "compaction",
		"context: {initial_state: {a: 1}}":                              "world",
		"budget: {max_cost_per_day: 3}":                                 "max_per_day",
		"journal: {level: none}":                                        "retention",
		"triggers: [{type: file_watch}]":                                "webhook",
		"triggers: [{type: webhook, allowed_sources: [10.0.0.0/8]}]":    "hmac_secret",
		"servers: {a: {url: 'http://a.example', bearer_token: '${T}'}}": "headers",
		"servers: {a: {url: 'http://a.example', type: sse}}":            "Streamable HTTP",
	} {
		_, _, err := Parse([]byte("name: a\n"+source), "a.agent")
		e := fault.As(err)
		if e == nil || !strings.Contains(e.Message, "Promptise Foundry") || strings.Contains(e.Message, "\n") || !strings.Contains(e.Hint, advice) {
			t.Errorf("%s: want one error with the advice %q, got %#v", source, advice, e)
		}
	}
	for _, source := range []string{
		"hooks: []", "memory:", "execution_mode: strict", "health: {stuck_threshold: 3}", "budget: {enabled: true}",
		"config: {max_lifetime: 0}", "servers: {a: {command: x, keep_alive: true}}",
	} {
		_, warnings := parse(t, "name: a\n"+source)
		if len(warnings) != 1 || !strings.Contains(warnings[0], "Promptise Foundry, and is ignored") {
			t.Errorf("%s: got the warnings %q", source, warnings)
		}
	}
}

func TestAllErrorsAreReportedOnce(t *testing.T) {
	_, _, err := Parse([]byte(`namme: a
budget: {max_runs_per_day: many}
model: gpt
triggers:
  - webhook
  - {type: cronn, cron_expression: "* * * * *"}
  - {type: cron, cron_expresion: "* * * * *"}
plugins:
  - {wasm: a.wasm, limits: {timeout: 3, memory: 4}}
model: again
`), "a.agent")
	var lines []string
	for _, match := range regexp.MustCompile(`a\.agent:(\d+): `).FindAllStringSubmatch(fmt.Sprint(err), -1) {
		lines = append(lines, match[1])
	}
	if got := strings.Join(lines, " "); got != "1 2 3 5 6 7 9 9 10" || !strings.Contains(err.Error(), `Did you mean "cron"?`) {
		t.Errorf("got errors on the lines %s: %v", got, err)
	}

	_, _, err = Parse([]byte("name: a\ntriggers:\n"+strings.Repeat("  - 1\n", 5000)), "a.agent")
	equal(t, []any{strings.HasPrefix(err.Error(), "there are 5000 errors"), strings.Count(err.Error(), "a.agent")}, []any{true, 20})
}
