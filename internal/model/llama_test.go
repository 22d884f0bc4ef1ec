package model_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
)

// requireCall makes the server's grammar force a tool call, so that the test
// does not depend on the judgement of a tiny model.
func requireCall(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return nil, err
	}
	body = append([]byte(`{"tool_choice":"required","parallel_tool_calls":false,`), body[1:]...)
	r = r.Clone(r.Context())
	r.Body, r.ContentLength, r.GetBody = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	return http.DefaultTransport.RoundTrip(r)
}

// TestLlama needs a llama.cpp server: see docs/models.md.
func TestLlama(t *testing.T) {
	url := os.Getenv("UNSTITCH_TEST_LLAMA_URL")
	if url == "" {
		t.Skip("UNSTITCH_TEST_LLAMA_URL is not set")
	}
	llama := func(maxTokens int64, transport http.RoundTripper) model.Model {
		opts := manifest.ModelOptions{BaseURL: url, MaxTokens: maxTokens, Temperature: new(0.0)}
		return open(t, "openai:local", opts, model.Env{Secrets: secrets(nil), Transport: transport})
	}

	t.Run("a conversation cut by a rewind", func(t *testing.T) {
		reply := complete(t, llama(40, nil), model.Request{Instructions: "Answer briefly.", Messages: []model.Message{
			{Role: "assistant", Content: "Hello."},
			{Role: "system", Content: "Two turns were undone."},
			{Role: "user", Content: "What is the capital of France?"},
		}})
		if !strings.Contains(reply.Text, "Paris") || reply.Usage.InputTokens == 0 {
			t.Errorf("reply: %+v", reply)
		}
	})

	t.Run("a tool call and its result", func(t *testing.T) {
		req := ask("Turn the lamp on.")
		req.Messages = append([]model.Message{
			{Role: "user", Content: "Turn the lamp off."},
			{Role: "assistant", Content: "<tool_call>\n{\"name\": \"lamp\", \"arguments\": {\"state\": \"off\"}}\n</tool_call>"},
		}, req.Messages...)
		req.Tools = []model.Tool{{
			Name: "lamp", Description: "Switches the lamp.",
			InputSchema: json.RawMessage(`{"properties":{"state":{"enum":["on","off"]}},"required":["state"],"additionalProperties":false}`),
		}}
		first := complete(t, llama(200, transportFunc(requireCall)), req)
		if len(first.Calls) != 1 || first.Calls[0].Tool != "lamp" || !json.Valid([]byte(first.Calls[0].Args)) {
			t.Fatalf("reply: %+v", first)
		}
		req.Turns = []model.Turn{
			{Reply: model.Reply{Calls: []model.Call{{Tool: "lamp", Args: `{"state":`}}}, Results: []model.Result{{Content: "not JSON", IsError: true}}},
			{Reply: first, Results: []model.Result{{Content: "The lamp is on."}}},
		}
		if next := complete(t, llama(200, nil), req); next.Usage.InputTokens <= first.Usage.InputTokens {
			t.Errorf("the results did not reach the model: %+v", next)
		}
	})

	t.Run("a cached prompt is not taken for a cut one", func(t *testing.T) {
		for range 2 {
			reply := complete(t, llama(2, nil), ask(strings.Repeat("the cat and the dog ", 60)+"\nTell a long story about them."))
			if !strings.Contains(reply.Warning, "cut the reply") {
				t.Errorf("reply: %+v", reply)
			}
		}
	})

	t.Run("a prompt over the context size", func(t *testing.T) {
		if got := failure(t, llama(2, nil), ask(strings.Repeat("word ", 300_000))); got.Retryable || !strings.Contains(got.Message, "context") {
			t.Errorf("failure: %+v", got)
		}
	})
}
