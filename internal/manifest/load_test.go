package manifest

import (
	"encoding/binary"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

func parse(t *testing.T, source string) (*Manifest, []string) {
	t.Helper()
	m, warnings, err := Parse([]byte(source), "a.agent")
	if err != nil {
		t.Fatal(err)
	}
	return m, warnings
}

func documented(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/manifest.md")
	if err != nil {
		t.Fatal(err)
	}
	_, source, _ := strings.Cut(string(page), "```yaml\n")
	source, _, _ = strings.Cut(source, "```")
	return source
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDocumentedManifest(t *testing.T) {
	m, warnings := parse(t, documented(t))
	equal(t, warnings, nil)
	equal(t, m.Secrets(), []string{"HOOK_SECRET", "NOTIFY_SECRET", "OPENAI_API_KEY", "PAY_KEY"})
	equal(t, m.LiteralSecrets(), nil)
	equal(t, m.Triggers[0], Trigger{
		Type: "webhook", ID: "webhook:/pricing", WebhookPath: "/pricing", WebhookHost: "127.0.0.1", WebhookPort: 9783, HMACSecret: "${HOOK_SECRET}",
	})
	equal(t, m.Plugins[1].Tools["post"].Request, &Request{Method: "POST", URL: "https://chat.example.com/api/post", JSON: []byte(`{"text":"{{args.text}}"}`)})
	equal(t, m.Plugins[2].Tools["charge"], Tool{
		Approval:   &Approval{Above: map[string]json.Number{"amount": "5000"}, Timeout: 24 * time.Hour},
		OncePer:    "{{args.order}}",
		Compensate: &OtherCall{Tool: "refund", Args: []byte(`{"charge_id":"{{result.id}}"}`)},
	})
	equal(t, m.Plugins[3], Plugin{Name: "state", Wasm: "builtin:state", State: Write, Limits: Limits{30 * time.Second, 256 << 20}})

	// The journal stores it as JSON.
	stored, err := json.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	var back *Manifest
	if err := json.Unmarshal(stored, &back); err != nil {
		t.Fatal(err)
	}
	equal(t, back, m)
}

func TestDefaults(t *testing.T) {
	m, _ := parse(t, "name: a")
	equal(t, *m, Manifest{
		Path: m.Path, Name: "a", MaxConsecutiveFailures: 5,
		Context: Context{ConversationMaxMessages: 100, ConversationHistory: true, ToolHistory: true},
		Journal: Journal{Level: "full", RecoverOnStart: true},
		Budget:  Budget{MaxLLMTurnsPerRun: 25, MaxToolCallsPerRun: 50},
	})
	m, _ = parse(t, "{name: a, context: {conversation_max_messages: 0}, budget: {max_irreversible_per_run: 0}, triggers: [{type: webhook, webhook_port: 0}]}")
	equal(t, []int{m.Context.ConversationMaxMessages, *m.Budget.MaxIrreversiblePerRun, m.Triggers[0].WebhookPort}, []int{0, 0, 0})
}

func TestLoadResolvesPaths(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.agent")
	if _, _, err := Load(path); !fault.Is(err, fault.InvalidManifest) {
		t.Errorf("a missing file: %v", err)
	}
	source := "{name: a, model: 'scripted:m.yaml', workspace: ./work, plugins: [{wasm: x/t.wasm}, {wasm: y/t.wasm}]}"
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	m, _, err := Load(path)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, []string{m.Model, m.Workspace.Path, m.Plugins[0].Wasm, m.Plugins[0].Name, m.Plugins[1].Name},
		[]string{"scripted:" + filepath.Join(dir, "m.yaml"), filepath.Join(dir, "work"), filepath.Join(dir, "x", "t.wasm"), "t", "t-2"})
}

func TestEncodingsLoadAlike(t *testing.T) {
	const source = "name: a\ninstructions: |\n  Grüße 🧵\n  second line\n"
	wide := func(order binary.AppendByteOrder, text string) string {
		var b []byte
		for _, unit := range utf16.Encode([]rune(text)) {
			b = order.AppendUint16(b, unit)
		}
		return string(b)
	}
	crlf := strings.ReplaceAll(source, "\n", "\r\n")
	for _, variant := range []string{
		source, "\ufeff" + source, crlf, strings.ReplaceAll(source, "\n", "\r"),
		wide(binary.LittleEndian, "\ufeff"+crlf), wide(binary.BigEndian, "\ufeff"+source), wide(binary.LittleEndian, source),
	} {
		m, _ := parse(t, variant)
		equal(t, m.Instructions, "Grüße 🧵\nsecond line\n")
	}
}

func TestWorldIsExact(t *testing.T) {
	for written, want := range map[string]string{
		"9007199254740993": "9007199254740993", "1.10": "1.10", "1e999": "1e999", `"1.10"`: `"1.10"`,
		"null": "null", `""`: `""`, `"\0"`: `"\u0000"`, "🧵 <b>": `"🧵 <b>"`,
		"no": `"no"`, "2026-01-02": `"2026-01-02"`, "{b: 1, a: [true]}": `{"b":1,"a":[true]}`,
	} {
		m, _ := parse(t, "name: a\nworld:\n  k: "+written)
		equal(t, string(m.World["k"]), want)
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	tool := func(body string) string { return "plugins: [{wasm: 'builtin:http', tools: {t: " + body + "}}]" }
	for source, want := range map[string]string{
		"instrutions: x":                        `:2: unknown key "instrutions" (the nearest known key is "instructions")`,
		"context:\n\n  writeable_keys: [a]":     `:4: unknown key "writeable_keys" in context (the nearest known key is "writable_keys")`,
		"triggers: [{type: webhook, path: /a}]": `nearest known key is "webhook_path"`,
		"name: b":                               `:2: the file has the key "name" twice`,
		"---\nname: b":                          "a second YAML document",
		"instructions: caf\xe9":                 ":2: this line is not UTF-8",
		"context:\n\tstate_tool: true":          "not valid YAML",
		"version: 2":                            "not one that this release reads",
		"model: gpt-5":                          `model cannot be "gpt-5"`,
		"model_options: {timeout: 30}":          "must be a duration",
		"model_options: {api_key: $KEY}":        "malformed variable reference",
		"world: {zip: 01234}":                   "could be a number or text",
		"world: &w {self: *w}":                  "nested more than 64 deep",
		"# " + strings.Repeat("x", 1<<20):       "larger than 1 MiB",
		"workspace: {path: w, protect: [../x]}": "not a pattern inside the workspace",

		"notify: [{url: 'https://a.example', events: [rewound]}]":                                             `cannot be "rewound"`,
		"triggers: [{type: webhook}, {type: webhook}]":                                                        "repeats the trigger",
		"triggers: [{type: webhook, hmac_secret: ''}]":                                                        "hmac_secret is empty",
		"triggers: [{type: webhook, hmac_secret: }]":                                                          "hmac_secret is empty",
		"triggers: [{type: webhook, signature_scheme: github}]":                                               "hmac_secret is missing",
		"triggers: [{type: message, topic: a, match: {a: 1}}]":                                                "does not apply to a message trigger",
		"triggers: [{type: cron, cron_expression: '0 0 30 2 *'}]":                                             "never fires",
		"triggers: [{type: webhook, events: [push]}]":                                                         "only with signature_scheme: github",
		"triggers: [{type: webhook, signature_scheme: github, hmac_secret: '${H}', events: [issues.opened]}]": "cannot be",
		"triggers: [{type: cron, cron_expression: '* * *'}]":                                                  "not a cron expression",
		"triggers: [{type: cron, cron_expression: '@daily', cron_timezone: Berlin}]":                          "not a time zone",
		"plugins: [{wasm: 'builtin:files'}]":                                                                  "no workspace",
		"plugins: [{wasm: a.wasm, limits: {memory: 256}}]":                                                    "must be a size",
		"plugins: [{wasm: a.wasm, http: ['https://*.example.com/']}]":                                         "wildcard",
		"plugins: [{wasm: a.wasm, tools: {a.b: {}}}]":                                                         "models cannot call",
		"plugins: [{wasm: a.wasm, tools: {t: {request: {url: 'http://a/'}}}}]":                                "applies only to builtin:http",

		"plugins: [{wasm: a.wasm, env: {A: b}}]":                                  "applies only to a WASI command",
		"plugins: [{wasm: a.wasm, command: true, mounts: {./tool: /tool}}]":       "not a place to mount",
		"plugins: [{wasm: a.wasm, command: true, mounts: {/: tool}}]":             "not a place to mount",
		"plugins: [{wasm: a.wasm, command: true, exit_codes: [256]}]":             "from 0 to 255",
		"workspace: w\nplugins: [{wasm: a.wasm, command: true, mounts: {/a: .}}]": "holds the workspace",
		"servers: {a: {url: 'http://a/', env: {A: b}}}":                           "does not apply to a server of the type http",
		"servers: {a: {command: a, tools: {t: {before: {tool: u}}}}}":             "may change things",
		"servers: {a: {command: a, read_only: [t], tools: {t: {hold: 1m}}}}":      "result would be lost",
		"servers: {a: {command: [a, b]}}":                                         "one program",

		tool("{request: {url: 'https://{{args.host}}/'}}"):                 "not an http or https URL",
		tool("{request: {url: 'http://a/', json: {}, form: {a: b}}}"):      "both json and form",
		tool("{request: {url: 'http://a/', json: {a: ['{{result.x}}']}}}"): "{{result.x}} cannot be used here",
		tool("{request: {url: 'http://a/', json: {a: {{args.x}}}}}"):       "has a mapping as a key",
		tool("{approval: {above: {amount: '5,000'}}}"):                     "must be a number",
		tool("{compensate: {tool: u, args: [1]}}"):                         "must be a mapping",
	} {
		_, _, err := Parse([]byte("name: a\n"+source), "a.agent")
		if e := fault.As(err); e == nil || !strings.Contains(e.Message, want) || !strings.Contains(e.Message, "a.agent:") || e.Hint == "" || strings.Contains(e.Message, "\n") {
			t.Errorf("%.80q: want only %q, with a hint, got %v", source, want, err)
		}
	}
}

func TestPastedTextGetsItsOwnHint(t *testing.T) {
	for source, want := range map[string]string{
		"```yaml\nname: a\n```":        "```",
		"version:\u00a01\nname: a":     "no-break spaces",
		"context:\n\tstate_tool: true": "tabs",
	} {
		_, _, err := Parse([]byte(source), "a.agent")
		if e := fault.As(err); e == nil || !strings.Contains(e.Hint, want) {
			t.Errorf("%q: want a hint with %q, got %#v", source, want, e)
		}
	}
}

func TestWarnings(t *testing.T) {
	m, warnings := parse(t, `name: a
model: anthropic:claude
journal: {backend: file}
triggers: [{type: webhook, webhook_host: 0.0.0.0}]
plugins: [{wasm: a.wasm, http: [{url: "https://a.example/", headers: {Authorization: Bearer abc123, Accept: text/plain}}]}]
`)
	for _, want := range []string{"--journal", ":4: triggers[0].webhook_host is open to the network", ":5: plugins[0].http[0].headers.Authorization is written out"} {
		if !slices.ContainsFunc(warnings, func(w string) bool { return strings.Contains(w, want) }) {
			t.Errorf("no warning has %q: %q", want, warnings)
		}
	}
	equal(t, strings.Contains(strings.Join(warnings, ""), "abc123"), false)
	equal(t, m.LiteralSecrets(), []string{"Bearer abc123", "abc123"})
}

func TestCheckName(t *testing.T) {
	for name, ok := range map[string]bool{"a": true, "Pricing_2-b": true, "": false, "-a": false, "a/b": false, "a\n": false, strings.Repeat("a", 65): false} {
		if err := CheckName(name); (err == nil) != ok {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestNotifyWants(t *testing.T) {
	events := []string{"process.rewound", "run.completed", "effect.marked"}
	wanted := func(patterns ...string) []string {
		return slices.DeleteFunc(slices.Clone(events), func(e string) bool { return !Notify{Events: patterns}.Wants(e) })
	}
	equal(t, wanted(), []string{"process.rewound", "effect.marked"})
	equal(t, wanted("*"), events)
	equal(t, wanted("run.completed", "effect.*"), events[1:])
}

func TestACredentialInTheShellsEnvironmentDrawsAWarning(t *testing.T) {
	_, warnings, err := Parse([]byte("name: p\nworkspace: work\nshell: {env: {NPM_TOKEN: abc12345, CI: '1'}}"), "p.agent")
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "shell.env.NPM_TOKEN is written out") {
		t.Errorf("got %q and %v", warnings, err)
	}
}
