package model_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path"
	"reflect"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
)

// parseOptions reads model_options as a manifest has them, and points them at a server.
func parseOptions(t *testing.T, s *modeltest.Server, written string) manifest.ModelOptions {
	t.Helper()
	m, _, err := manifest.Parse([]byte("name: a\nmodel_options: {"+written+"}"), "a.agent")
	if err != nil {
		t.Fatal(err)
	}
	opts := m.ModelOptions
	if s != nil {
		opts.BaseURL, opts.APIKey, opts.API = s.URL, modeltest.Key, s.Options().API
	}
	return opts
}

func TestOptionsReachTheBody(t *testing.T) {
	for _, c := range []struct{ provider, spec, options, want, absent string }{
		{"openai", "openai:gpt-5.5", "max_tokens: 64000", `"max_completion_tokens":64000`, "reasoning"},
		{"openai", "openai:llama3", "max_tokens: 64000, temperature: 0", `"max_tokens":64000,"model":"llama3","temperature":0`, ""},
		{"openai", "openai:m", "reasoning_effort: low", `"reasoning_effort":"low"`, ""},
		{"openai", "openai:m", "temperature: 1, extra: {temperature: null, a.b: 0.90}", `"a.b":0.90`, "temperature"},
		{"responses", "openai:m", "max_tokens: 64000, temperature: 0", `"max_output_tokens":64000,"model":"m","store":false,"temperature":0`, `"reasoning"`},
		{"responses", "openai:m", "reasoning_effort: low, extra: {reasoning: {summary: auto}}", `"reasoning":{"effort":"low","summary":"auto"}`, ""},
		{"anthropic", "anthropic:m", "max_tokens: 64000, temperature: 0", `"max_tokens":64000,"model":"m","temperature":0`, "output_config"},
		{"anthropic", "anthropic:claude-haiku-4-5", "", `"max_tokens":8192`, ""},
		{"anthropic", "anthropic:claude-haiku-5-5", "", `"max_tokens":32000`, ""},
		{"anthropic", "anthropic:m", "reasoning_effort: high", `"output_config":{"effort":"high"}`, "thinking"},
		{"anthropic", "anthropic:m", "reasoning_effort: none", `"thinking":{"type":"disabled"}`, "effort"},
		{"anthropic", "anthropic:m", "extra: {cache_control: null, top_k: 5}", `"top_k":5`, "cache_control"},
	} {
		s := modeltest.Start(t, c.provider, toolScript)
		complete(t, open(t, c.spec, parseOptions(t, s, c.options), model.Env{}), ask("go"))
		if body := lastBody(s); !strings.Contains(body, c.want) || c.absent != "" && strings.Contains(body, c.absent) {
			t.Errorf("%s with {%s} sent %s", c.spec, c.options, body)
		}
	}
}

func TestHeadersAreSecrets(t *testing.T) {
	onEachProvider(t, func(t *testing.T, s *modeltest.Server, _ model.Model) {
		with := func(team string) model.Model {
			opts := parseOptions(t, s, `headers: {x-team: "team ${TEAM}", User-Agent: mine}`)
			return open(t, s.Spec, opts, model.Env{Secrets: secrets(map[string]string{"TEAM": team})})
		}
		s.Queue(modeltest.Response{Status: 403, Body: `{"error":{"message":"no team t-8841"}}`})
		if got := failure(t, with("t-8841\n"), ask("go")); !strings.HasSuffix(got.Message, secret.Redacted) {
			t.Errorf("a refusal that repeats the header: %+v", *got)
		}
		if got := s.Headers()[0]; got.Get("X-Team") != "team t-8841" || !reflect.DeepEqual(got["User-Agent"], []string{"mine"}) {
			t.Errorf("headers: %v", got)
		}
		for team, want := range map[string]string{"": "${TEAM} is not set", "one\ntwo": "headers.x-team has a line break"} {
			if got := failure(t, with(team), ask("go")); got.Retryable || !strings.Contains(got.Message, want) {
				t.Errorf("want %q, got %+v", want, *got)
			}
		}
	})
}

func TestWhichAPIIsAsked(t *testing.T) {
	t.Setenv("OPENAI_BASE_URL", "")
	for _, c := range []struct {
		name, options string
		tools         []model.Tool
		want          string
	}{
		{"gpt-4o", "", tools, "completions"},
		{"gpt-35-turbo", "", tools, "completions"},
		{"gpt-5.5", "", tools, "completions"},
		{"gpt-5.5", "reasoning_effort: low", tools, "responses"},
		{"gpt-5.5", "api: responses", nil, "responses"},
		{"gpt-5.5-pro", "", nil, "responses"},
		{"gpt-5.6-terra", "", tools, "responses"},
		{"gpt-5.10", "", tools, "responses"},
		{"gpt-6-luna", "", tools, "responses"},
		{"gpt-6-luna", "", nil, "completions"},
		{"gpt-6-luna", "extra: {text: {verbosity: low}}", nil, "responses"},
		{"gpt-6-luna", "api: chat", tools, "completions"},
		{"gpt-6-luna", "base_url: 'https://eu.api.openai.com/v1'", tools, "responses"},
		{"gpt-6-luna", "base_url: 'https://gateway.example/v1'", tools, "completions"},
		{"deepseek-v4-pro", "base_url: 'https://gateway.example/v1'", tools, "completions"},
	} {
		var asked string
		// This transport opens no connection.
		offline := transportFunc(func(r *http.Request) (*http.Response, error) {
			asked = path.Base(r.URL.Path)
			return nil, errors.New("offline")
		})
		env := model.Env{Secrets: secrets(map[string]string{"OPENAI_API_KEY": "sk-some-key"}), Transport: offline}
		req := ask("go")
		req.Tools = c.tools
		_ = failure(t, open(t, "openai:"+c.name, parseOptions(t, nil, c.options), env), req)
		if asked != c.want {
			t.Errorf("%s with {%s} and %d tools asked %q", c.name, c.options, len(c.tools), asked)
		}
	}
}

func TestAServerThatAsksForResponsesGetsIt(t *testing.T) {
	s := modeltest.Start(t, "responses", toolScript)
	opts := s.Options()
	opts.API = ""
	run(t, open(t, s.Spec, opts, model.Env{}), model.Request{Tools: tools}, "work")
	if got := strings.Count(lastBody(s), `"encrypted_content":`); got != 2 {
		t.Errorf("%d of 2 replies kept their reasoning", got)
	}
	opts.API = manifest.APIChat
	if got := failure(t, open(t, s.Spec, opts, model.Env{}), ask("go")); got.Retryable || !strings.Contains(got.Message, "use /v1/responses") {
		t.Errorf("with api: chat: %+v", *got)
	}
}

func TestResponsesItemsGoBackWholeOrNotAtAll(t *testing.T) {
	s := modeltest.Start(t, "responses", "rules: [{reply: Hello.}]")
	m := open(t, s.Spec, s.Options(), model.Env{})
	history, _ := run(t, m, model.Request{}, "hi")
	run(t, m, model.Request{Messages: history}, "again")
	var sent struct{ Input []any }
	var given struct{ Items []any }
	if json.Unmarshal([]byte(lastBody(s)), &sent) != nil || json.Unmarshal(history[1].Opaque, &given) != nil ||
		!reflect.DeepEqual(sent.Input[1:3], given.Items) || !strings.Contains(lastBody(s), `"phase":"final_answer"`) {
		t.Errorf("sent %s", lastBody(s))
	}

	history[1].Content = "Shortened."
	run(t, m, model.Request{Messages: history}, "again")
	if body := lastBody(s); strings.Contains(body, "Hello.") || !strings.Contains(body, "Shortened.") {
		t.Errorf("a changed message was sent as %s", body)
	}

	s.Queue(modeltest.Response{Status: 200, Body: `{"output":[{"type":"reasoning","id":"rs_1","summary":[]},
		{"type":"function_call","id":"fc_1","call_id":"a","name":"list","arguments":"{}"}]}`})
	run(t, m, model.Request{}, "hi")
	if body := lastBody(s); strings.Contains(body, "rs_1") {
		t.Errorf("reasoning that is only an id went back: %s", body)
	}
}

func TestNewerOpenAIModelsAreToldWhatToCache(t *testing.T) {
	s := modeltest.Start(t, "responses", "rules: [{reply: Hello.}]")
	m := open(t, "openai:gpt-6-luna", s.Options(), model.Env{})
	req := model.Request{Instructions: "Be brief."}
	var cached []int64
	for n := range 4 {
		var usage model.Usage
		req.Situation = fmt.Sprint("n: ", n)
		req.Messages, usage = run(t, m, req, "four")
		cached = append(cached, usage.CachedTokens)
	}
	// The instructions are 3 tokens, an event is 1, and a reply is 2.
	if want := []int64{0, 3, 4, 7}; !reflect.DeepEqual(cached, want) {
		t.Errorf("cached %v, want %v", cached, want)
	}
}
