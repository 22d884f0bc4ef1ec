package model_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
)

const toolScript = `
rules:
  - when: {event: work}
    call:
      - {tool: put, args: {n: 9007199254740993, price: 1.10}}
      - {tool: list}
  - when: {event: work, turn: 2}
    reply: One more.
    call: {tool: list}
  - when: {event: hang}
    delay: 1h
    reply: late
  - reply: "{{results}}"
`

var tools = []model.Tool{
	{Name: "put", Description: "Stores.", InputSchema: json.RawMessage(`{"properties":{"n":{"maximum":9007199254740993}},"anyOf":[{"required":["n"]}]}`)},
	{Name: "list"},
}

func ask(text string) model.Request {
	return model.Request{Messages: []model.Message{{Role: "user", Content: text}}, Run: 1}
}

func secrets(values map[string]string) *secret.Store {
	return secret.NewStore(func(name string) (string, bool) { value, ok := values[name]; return value, ok })
}

func open(t *testing.T, spec string, opts manifest.ModelOptions, env model.Env) model.Model {
	t.Helper()
	m, err := model.New(spec, opts, env)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func complete(t *testing.T, m model.Model, req model.Request) model.Reply {
	t.Helper()
	reply, err := m.Complete(t.Context(), req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

func failure(t *testing.T, m model.Model, req model.Request) *model.Error {
	t.Helper()
	reply, err := m.Complete(t.Context(), req)
	e, ok := errors.AsType[*model.Error](err)
	if !ok {
		t.Fatalf("want a *model.Error, got %+v, %v", reply, err)
	}
	return e
}

// onEachProvider runs a test on each API, with the replies whole and streamed.
func onEachProvider(t *testing.T, test func(t *testing.T, s *modeltest.Server, m model.Model)) {
	for _, provider := range modeltest.Providers {
		t.Run(provider, func(t *testing.T) {
			s := modeltest.Start(t, provider, toolScript)
			test(t, s, open(t, s.Spec, s.Options(), model.Env{}))
		})
		t.Run(provider+" streamed", func(t *testing.T) {
			s := modeltest.Start(t, provider, toolScript)
			test(t, s, streaming{open(t, s.Spec, s.Options(), model.Env{}), t})
		})
	}
}

// streaming asks for deltas, and fails the test unless they add up to the reply's text.
type streaming struct {
	model.Model
	t *testing.T
}

func (s streaming) Complete(ctx context.Context, req model.Request) (model.Reply, error) {
	var text string
	req.OnDelta = func(delta string) { text += delta }
	reply, err := s.Model.Complete(ctx, req)
	if err == nil && text != reply.Text {
		s.t.Errorf("the deltas are %q, and the reply is %q", text, reply.Text)
	}
	return reply, err
}

func TestRunWithTools(t *testing.T) {
	onEachProvider(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		req := ask("work")
		req.Instructions, req.Tools = "Be brief.", tools
		first := complete(t, m, req)
		if len(first.Calls) != 2 || first.Calls[0].Args != `{"n":9007199254740993,"price":1.10}` || first.Calls[1].Args != "{}" {
			t.Fatalf("calls: %+v", first.Calls)
		}
		req.Turns = append(req.Turns, model.Turn{Reply: first, Results: []model.Result{{Content: "1"}, {Content: "no", IsError: true}}})
		req.Turns = append(req.Turns, model.Turn{Reply: complete(t, m, req), Results: []model.Result{{Content: "3"}}})
		last := complete(t, m, req)
		if last.Text != `[1,"no",3]` || last.Calls != nil || last.Warning != "" || last.Usage.InputTokens == 0 || last.Usage.OutputTokens == 0 {
			t.Errorf("reply: %+v", last)
		}

		got, body := s.Prompts()[2], string(s.Bodies()[2])
		for i := range req.Turns {
			sent := got.Turns[i]
			if want := req.Turns[i]; sent.Reply.Text != want.Reply.Text || !reflect.DeepEqual(sent.Reply.Calls, want.Reply.Calls) || !reflect.DeepEqual(sent.Results, want.Results) {
				t.Errorf("turn %d: sent %+v, want %+v", i+1, sent, want)
			}
		}
		if got.System() != req.System() || !strings.Contains(string(got.Tools[0].InputSchema), "9007199254740993") {
			t.Errorf("system or schema changed: %s", body)
		}
		if strings.HasPrefix(s.Spec, "anthropic") && strings.Count(body, `"signature"`) != 2 {
			t.Errorf("the thinking blocks did not go back: %s", body)
		}
	})
}

// The servers fail the test on any request that is not valid.
func TestAnyOrderOfRolesIsValid(t *testing.T) {
	kinds := []model.Message{
		{Role: "user", Content: "<u>"}, {Role: "assistant", Content: "<a>"}, {Role: "system", Content: "<s>"},
		{Role: "user", Content: " \n"}, {Role: "assistant"},
		{Role: "assistant", Turns: []model.Turn{{Reply: model.Reply{Calls: []model.Call{{ID: "functions.list:0", Tool: "list"}}}}}},
	}
	conversations := [][]model.Message{nil}
	for i := 0; len(conversations[i]) < 3; i++ {
		for _, kind := range kinds {
			conversations = append(conversations, append([]model.Message{kind}, conversations[i]...))
		}
	}
	onEachProvider(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		for i, messages := range conversations {
			complete(t, m, model.Request{Instructions: " ", Situation: "n: 1", Messages: messages})
			if got := s.Prompts()[i].Situation; got != "n: 1" {
				t.Fatalf("%v has the situation %q", messages, got)
			}
			var sent string
			for _, message := range s.Prompts()[i].Messages {
				sent += message.Content
			}
			for _, message := range messages {
				var found bool
				if _, sent, found = strings.Cut(sent, strings.TrimSpace(message.Content)); !found {
					t.Fatalf("%v lost a message, or its order: %v", messages, s.Prompts()[i].Messages)
				}
			}
		}
	})
}

func TestBrokenTurnsAreValid(t *testing.T) {
	onEachProvider(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		req := ask("go")
		req.Turns = []model.Turn{
			{Reply: model.Reply{Text: "no calls"}, Results: []model.Result{{Content: "stray"}}},
			{Reply: model.Reply{Text: " ", Calls: []model.Call{{ID: "a", Tool: "multi.tool", Args: `{"cut`}, {ID: "a", Args: "[]"}}}, Results: []model.Result{{}}},
			{Reply: model.Reply{Calls: []model.Call{{Tool: "list"}}}, Results: []model.Result{{Content: "1"}, {Content: "extra"}}},
		}
		complete(t, m, req)
		if turns := s.Prompts()[0].Turns; len(turns) != 2 || !turns[0].Results[1].IsError {
			t.Errorf("turns: %+v", turns)
		}
		if req.Turns[1].Reply.Calls[0].Args != `{"cut` {
			t.Error("the caller's request was changed")
		}
	})
}

func TestFailures(t *testing.T) {
	const busy = `{"error":{"message":"busy"}}`
	for name, c := range map[string]struct {
		status       int
		header, body string
		want         model.Error
	}{
		"rate limit":   {429, "Retry-After: 7", busy, model.Error{Message: "429 busy", Retryable: true, RetryAfter: 7 * time.Second}},
		"milliseconds": {429, "Retry-After-Ms: 250", busy, model.Error{Message: "429 busy", Retryable: true, RetryAfter: 250 * time.Millisecond}},
		"far date":     {503, "Retry-After: Fri, 31 Dec 2999 23:59:59 GMT", busy, model.Error{Message: "503 busy", Retryable: true, RetryAfter: time.Hour}},
		"time-out":     {408, "Retry-After: NaN", "", model.Error{Message: "408 Request Timeout", Retryable: true}},
		"conflict":     {409, "", `{"error":"locked"}`, model.Error{Message: "409 locked", Retryable: true}},
		"overloaded":   {529, "", busy, model.Error{Message: "529 busy", Retryable: true}},
		"proxy page":   {502, "", "<h1>Bad\nGateway</h1>", model.Error{Message: "502 <h1>Bad Gateway</h1>", Retryable: true}},
		"gateway":      {200, "", busy, model.Error{Message: "busy", Retryable: true}},
		"null":         {200, "", "null", model.Error{Message: "the answer has no", Retryable: true}},
		"quota":        {429, "", `{"error":{"message":"spent","code":"insufficient_quota"}}`, model.Error{Message: "429 spent"}},
		"spend limit":  {429, "", `{"error":{"message":"spent","details":{"error_code":"enforced_spend_limit_reached"}}}`, model.Error{Message: "429 spent"}},
		"bad request":  {400, "", `{"error":{"message":"too long"}}`, model.Error{Message: "400 too long"}},
		"redirect":     {307, "Location: /elsewhere", "", model.Error{Message: "not followed"}},
		"web page":     {200, "", "<html>", model.Error{Message: "is the base URL right"}},
	} {
		t.Run(name, func(t *testing.T) {
			onEachProvider(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
				response := modeltest.Response{Status: c.status, Body: c.body}
				if key, value, ok := strings.Cut(c.header, ": "); ok {
					response.Header = http.Header{key: {value}}
				}
				s.Queue(response)
				got := failure(t, m, ask("go"))
				if !strings.Contains(got.Message, c.want.Message) || got.Retryable != c.want.Retryable || got.RetryAfter != c.want.RetryAfter {
					t.Errorf("got %+v, want %+v", *got, c.want)
				}
				if n := len(s.Prompts()); n != 1 {
					t.Errorf("%d requests", n)
				}
			})
		})
	}
}

func TestTimeoutAndInterrupt(t *testing.T) {
	onEachProvider(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		opts := s.Options()
		opts.Timeout = time.Millisecond
		if got := failure(t, open(t, s.Spec, opts, model.Env{}), ask("hang")); !got.Retryable || !strings.Contains(got.Message, "no answer within") {
			t.Errorf("time-out: %+v", got)
		}
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := m.Complete(ctx, ask("hang")); !errors.Is(err, context.Canceled) {
			t.Errorf("interrupt: %v", err)
		}
	})
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestKeysAndAddresses(t *testing.T) {
	onEachProvider(t, func(t *testing.T, s *modeltest.Server, _ model.Model) {
		provider, _, _ := strings.Cut(strings.ToUpper(s.Spec), ":")
		var none manifest.ModelOptions
		withKey := func(key string) model.Env {
			return model.Env{Secrets: secrets(map[string]string{provider + "_API_KEY": key})}
		}

		t.Setenv(provider+"_BASE_URL", s.URL)
		complete(t, open(t, s.Spec, none, withKey(modeltest.Key+"\n")), ask("go"))
		if got := failure(t, open(t, s.Spec, none, withKey("sk-wrong-key")), ask("go")); got.Retryable || !strings.HasSuffix(got.Message, secret.Redacted) {
			t.Errorf("a wrong key: %+v", got)
		}
		if got := failure(t, open(t, s.Spec, none, withKey("")), ask("go")); !strings.Contains(got.Message, "401") {
			t.Errorf("a server of one's own is asked without a key: %+v", got)
		}

		t.Setenv(provider+"_BASE_URL", "")
		offline := func(key string) model.Model {
			env := withKey(key)
			env.Transport = transportFunc(func(*http.Request) (*http.Response, error) { return nil, errors.New("offline") })
			return open(t, s.Spec, none, env)
		}
		if got := failure(t, offline(""), ask("go")); got.Retryable || !strings.Contains(got.Message, provider+"_API_KEY") {
			t.Errorf("no key: %+v", got)
		}
		if got := failure(t, offline("sk-some-key"), ask("go")); !got.Retryable || !strings.Contains(got.Message, "api."+strings.ToLower(provider)+".com: offline") {
			t.Errorf("no network: %+v", got)
		}
	})
}

// Each body is read by all clients, which skip the others' fields.
func TestCutPromptsAndReplies(t *testing.T) {
	const (
		output    = `"output":[{"type":"message","content":[{"type":"output_text","text":"hi"}]}],`
		fewTokens = `{` + output + `"choices":[{"message":{"content":"hi"}}],"content":[{"type":"text","text":"hi"}],"usage":{"prompt_tokens":2048,"input_tokens":2048}}`
		cutText   = `{"status":"incomplete",` + output + `"choices":[{"message":{"content":"hi"},"finish_reason":"length"}],"content":[{"type":"text","text":"hi"}],"stop_reason":"max_tokens"}`
		cutCall   = `{"status":"incomplete","output":[{"type":"function_call","name":"put"}],"choices":[{"message":{"tool_calls":[{"function":{"name":"put"}}]},"finish_reason":"length"}],"content":[{"type":"tool_use","name":"put","input":{}}],"stop_reason":"max_tokens"}`
	)
	onEachProvider(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		for _, c := range []struct{ prompt, body, want string }{
			{strings.Repeat("some words ", 2000), fewTokens, "counted 2048 tokens"},
			{strings.Repeat("价格", 6000), fewTokens, "counted 2048 tokens"},
			{strings.Repeat("some words ", 1000) + strings.Repeat(" -", 50000), fewTokens, ""},
			{"go", cutText, "cut the reply"},
		} {
			s.Queue(modeltest.Response{Status: 200, Body: c.body})
			if got := complete(t, m, ask(c.prompt)); got.Text != "hi" || !strings.Contains(got.Warning, c.want) || c.want == "" && got.Warning != "" {
				t.Errorf("want the warning %q, got %+v", c.want, got)
			}
		}
		s.Queue(modeltest.Response{Status: 200, Body: cutCall})
		if got := failure(t, m, ask("go")); got.Retryable || !strings.Contains(got.Message, "inside a tool call") {
			t.Errorf("a cut call: %+v", got)
		}
	})
}

func TestCompatibleServerQuirks(t *testing.T) {
	s := modeltest.Start(t, "openai", toolScript)
	m := open(t, s.Spec, s.Options(), model.Env{})
	s.Queue(modeltest.Response{Status: 200, Body: `{"choices":[{"finish_reason":"stop","message":{"content":null,"reasoning_content":"hm",
		"tool_calls":[{"function":{"name":"list","arguments":""}},{"function":{"name":"put","arguments":{"n":1}}}]}}]}`})
	req := ask("go")
	reply := complete(t, m, req)
	if want := []model.Call{{ID: "call_1_1", Tool: "list", Args: "{}"}, {ID: "call_1_2", Tool: "put", Args: `{"n":1}`}}; !reflect.DeepEqual(reply.Calls, want) {
		t.Errorf("calls: %+v", reply.Calls)
	}
	req.Turns = []model.Turn{{Reply: reply}}
	complete(t, m, req)
	if body := string(s.Bodies()[1]); !strings.Contains(body, `"reasoning_content":"hm"`) {
		t.Errorf("the reasoning did not go back: %s", body)
	}
}
