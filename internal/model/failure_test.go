package model_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
)

// kind returns a failure without its message.
func kind(failure *model.Error) model.Error {
	bare := *failure
	bare.Message = ""
	return bare
}

func TestRefusalsAreClassified(t *testing.T) {
	says := func(code, message string) string {
		return fmt.Sprintf(`{"error":{"code":%q,"message":%q}}`, code, message)
	}
	tooLong := func(size int64) model.Error { return model.Error{TooLong: true, ContextTokens: size} }
	rejected, transient, permanent := model.Error{Rejected: true}, model.Error{Retryable: true}, model.Error{}
	for name, c := range map[string]struct {
		status int
		body   string
		want   model.Error
	}{
		"OpenAI":            {400, says("context_length_exceeded", "This model's maximum context length is 8192 tokens. However, your messages resulted in 8545 tokens."), tooLong(8192)},
		"OpenAI, no size":   {400, says("", "Your input exceeds the context window of this model."), tooLong(0)},
		"OpenAI, input":     {400, says("context_length_exceeded", "Input tokens exceed the configured limit of 272000 tokens."), tooLong(272000)},
		"OpenAI, a string":  {400, says("string_above_max_length", "Invalid 'messages[1].content': string too long."), tooLong(0)},
		"OpenAI, a minute":  {429, says("rate_limit_exceeded", "Request too large for m on tokens per min (TPM): Limit 30000, Requested 45000."), tooLong(30000)},
		"Anthropic":         {400, says("", "prompt is too long: 213462 tokens > 200000 maximum"), tooLong(200000)},
		"Anthropic, output": {400, says("", "input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000"), tooLong(200000)},
		"Gemini":            {400, "[" + says("", "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).") + "]", tooLong(1048575)},
		"llama.cpp":         {400, `{"error":{"code":400,"message":"the request exceeds the available context size","n_ctx":2048}}`, tooLong(2048)},
		"LM Studio":         {200, says("", "request (29656 tokens) exceeds the available context size (8192 tokens)"), tooLong(8192)},
		"vLLM":              {400, `{"object":"error","message":"The prompt (length 5000) is longer than the maximum model length of 4096."}`, tooLong(4096)},
		"SGLang":            {400, says("", "The input (9000 tokens) is longer than the model's context length (8192 tokens)."), tooLong(8192)},
		"TGI":               {422, "{\"error\":\"`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 5000\"}", tooLong(4096)},
		"Mistral":           {400, `{"message":"Prompt contains 40000 tokens, too large for model with 32768 maximum context length"}`, tooLong(32768)},
		"xAI":               {400, `{"error":"This model's maximum prompt length is 131072 but the request contains 537812 tokens."}`, tooLong(131072)},
		"Kimi":              {400, says("", "Your request exceeded model token limit: 262144"), tooLong(262144)},
		"Groq":              {400, says("", "Please reduce the length of the messages or completion."), tooLong(0)},
		"OpenRouter":        {400, `{"error":{"message":"Provider returned error","metadata":{"raw":"Input is too long for requested model."}}}`, tooLong(0)},
		"a proxy":           {413, "<h1>Request Entity Too Large</h1>", tooLong(0)},

		"Azure's filter":    {400, says("content_filter", "The response was filtered."), rejected},
		"OpenAI's filter":   {400, says("invalid_prompt", "Your prompt was flagged."), rejected},
		"DeepSeek's filter": {400, says("", "Content Exists Risk"), rejected},
		"Qwen's filter":     {400, says("data_inspection_failed", "Input data may contain inappropriate content."), rejected},
		"moderation":        {403, says("", "m requires moderation. Your input was flagged for violence."), rejected},
		"a broken image":    {400, says("", "Could not process image"), rejected},
		"an image's format": {400, says("invalid_image_format", "You uploaded something else."), rejected},
		"a large image":     {400, says("", "messages.0.content.0.image.source.base64: image exceeds 5 MB maximum"), rejected},
		"no vision":         {500, says("", "image input is not supported - hint: you may need to provide the mmproj"), rejected},

		"a rate limit":      {429, says("rate_limit_exceeded", "Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000. Add billing."), transient},
		"a throttle":        {429, says("", "Too many tokens, please wait before trying again."), transient},
		"a loading model":   {503, says("", "Loading model"), transient},
		"an empty answer":   {200, "", transient},
		"a gateway's 502":   {200, `{"error":{"code":502,"message":"upstream"}}`, transient},
		"a gateway's 401":   {200, `{"error":{"code":401,"message":"upstream"}}`, permanent},
		"a gateway's quota": {200, says("insufficient_quota", "spent"), permanent},
		"a wrong model":     {404, says("model_not_found", "The model m does not exist."), permanent},
		"a wrong setting":   {400, says("", "max_tokens: 99999 > 64000, which is the maximum allowed number of output tokens"), permanent},
	} {
		t.Run(name, func(t *testing.T) {
			onEachProvider(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
				s.Queue(modeltest.Response{Status: c.status, Body: c.body})
				if got := failure(t, m, ask("go")); kind(got) != c.want {
					t.Errorf("got %+v, want %+v", *got, c.want)
				}
			})
		})
	}
}

func TestServersInTrouble(t *testing.T) {
	onEachProvider(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		s.LimitContext(100)
		s.Filter("walrus")
		s.StartOutage(modeltest.Overloaded)
		for range 2 {
			if got := failure(t, m, ask("go")); !got.Retryable {
				t.Errorf("an outage: %+v", *got)
			}
		}
		s.EndOutage()
		complete(t, m, ask(strings.Repeat("four", 100)))
		want := model.Error{TooLong: true, ContextTokens: 100}
		if s.Options().API == manifest.APIResponses {
			want.ContextTokens = 0 // This API does not name the size.
		}
		if got := failure(t, m, ask(strings.Repeat("four", 101))); kind(got) != want {
			t.Errorf("a long prompt: %+v", *got)
		}
		if got := failure(t, m, ask("a walrus")); kind(got) != (model.Error{Rejected: true}) {
			t.Errorf("a filtered prompt: %+v", *got)
		}
	})
}

// answering returns a model whose server gives this body to the next request.
func answering(t *testing.T, provider, body string) (*modeltest.Server, model.Model) {
	t.Helper()
	s := modeltest.Start(t, provider, toolScript)
	s.Queue(modeltest.Response{Status: 200, Body: body})
	return s, open(t, s.Spec, s.Options(), model.Env{})
}

func TestAReplyThatWasBrokenOffIsNoAnswer(t *testing.T) {
	half := func(reason string) string {
		return `{"choices":[{"message":{"content":"I have"},"finish_reason":"` + reason + `"}]}`
	}
	for _, c := range []struct {
		provider, body string
		want           model.Error
	}{
		{"openai", half("error"), model.Error{Retryable: true}},
		{"openai", half("insufficient_system_resource"), model.Error{Retryable: true}},
		{"openai", half("content_filter"), model.Error{Rejected: true}},
		{"openai", `{"choices":[{"message":{"content":"I have"},"error":{"code":502,"message":"gone"}}]}`, model.Error{Retryable: true}},
		{"responses", `{"status":"failed","output":[],"error":{"code":"server_error","message":"gone"}}`, model.Error{Retryable: true}},
		{"responses", `{"status":"cancelled","output":[]}`, model.Error{Retryable: true}},
		{"responses", `{"status":"incomplete","output":[],"incomplete_details":{"reason":"content_filter"}}`, model.Error{Rejected: true}},
		{"anthropic", `{"content":[],"stop_reason":"refusal"}`, model.Error{Rejected: true}},
		{"anthropic", `{"content":[],"stop_reason":"model_context_window_exceeded"}`, model.Error{TooLong: true}},
	} {
		_, m := answering(t, c.provider, c.body)
		if got := failure(t, m, ask("go")); kind(got) != c.want {
			t.Errorf("%s: got %+v, want %+v", c.body, *got, c.want)
		}
	}
}

func TestContentAsAListOfParts(t *testing.T) {
	_, m := answering(t, "openai", `{"choices":[{"message":{"content":[
		{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"One, "},{"type":"text","text":"two."}]}}]}`)
	if got := complete(t, m, ask("go")).Text; got != "One, two." {
		t.Errorf("text: %q", got)
	}
}

func TestARepeatedCallCountsOnce(t *testing.T) {
	given := []model.Call{
		{ID: "a", Args: `{"n":1,"m":2}`}, {ID: "a", Args: `{"m": 2, "n": 1}`},
		{ID: "a", Args: `{"n":2}`}, {ID: "b", Args: `{"n":2}`}, {Args: "{}"}, {Args: "{}"},
	}
	want := []string{`{"n":1,"m":2}`, `{"n":2}`, `{"n":2}`, "{}", "{}"}
	for provider, shape := range map[string]struct{ body, call string }{
		"openai":    {`{"choices":[{"message":{"tool_calls":[%s]}}]}`, `{"id":%q,"function":{"name":"put","arguments":%q}}`},
		"responses": {`{"output":[%s]}`, `{"type":"function_call","call_id":%q,"name":"put","arguments":%q}`},
		"anthropic": {`{"content":[%s]}`, `{"type":"tool_use","id":%q,"name":"put","input":%s}`},
	} {
		var calls, got []string
		for _, call := range given {
			calls = append(calls, fmt.Sprintf(shape.call, call.ID, call.Args))
		}
		_, m := answering(t, provider, fmt.Sprintf(shape.body, strings.Join(calls, ",")))
		ids := map[string]bool{}
		for _, call := range complete(t, m, ask("go")).Calls {
			got, ids[call.ID] = append(got, call.Args), true
		}
		if !reflect.DeepEqual(got, want) || len(ids) != len(want) {
			t.Errorf("%s: calls %v with ids %v", provider, got, ids)
		}
	}
}

// The servers fail the test on a request that is not valid Unicode.
func TestWhatIsSentIsValidUnicode(t *testing.T) {
	const broken = `{"a":"\ud83d \uDE00 \ud83d\ude00 \\ud83d ` + "\xff" + `"}`
	onEachProvider(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		req := ask("go \xf0\x9f")
		req.Instructions, req.Situation = "\xff", "\xed\xa0\x80"
		req.Tools = []model.Tool{{Name: "put", Description: "\xc3", InputSchema: json.RawMessage(`{"default":` + broken + `}`)}}
		req.Turns = []model.Turn{{
			Reply:   model.Reply{Text: "\xfe", Calls: []model.Call{{Tool: "put", Args: broken}}},
			Results: []model.Result{{Content: "\x80"}},
		}}
		complete(t, m, req)
		var args struct{ A string }
		err := json.Unmarshal([]byte(s.Prompts()[0].Turns[0].Reply.Calls[0].Args), &args)
		if want := "\uFFFD \uFFFD 😀 \\ud83d \uFFFD"; err != nil || args.A != want {
			t.Errorf("got %q, %v, want %q", args.A, err, want)
		}
	})
}
