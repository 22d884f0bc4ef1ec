package model_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
)

// TestLlama needs a llama.cpp server, which speaks all three APIs: see docs/models.md.
func TestLlama(t *testing.T) {
	url := os.Getenv("UNSTITCH_TEST_LLAMA_URL")
	if url == "" {
		t.Skip("UNSTITCH_TEST_LLAMA_URL is not set")
	}
	llama := func(t *testing.T, api string, maxTokens int64) model.Model {
		spec, opts := "openai:local", manifest.ModelOptions{BaseURL: url, API: api, MaxTokens: maxTokens, Temperature: new(0.0)}
		if api == "messages" {
			spec, opts.API, opts.BaseURL = "anthropic:local", "", strings.TrimSuffix(url, "/v1")
		}
		return open(t, spec, opts, model.Env{Secrets: secrets(nil)})
	}

	for _, api := range []string{manifest.APIChat, manifest.APIResponses, "messages"} {
		t.Run(api+": a streamed call and its result", func(t *testing.T) {
			m := streaming{llama(t, api, 60), t}
			req := ask("Please quote the product kettle.")
			req.Instructions = "You quote prices."
			req.Tools = []model.Tool{{
				Name: "quote", Description: "Prices a product at the present discount, and records the offer.",
				InputSchema: json.RawMessage(`{"properties":{"product":{"type":"string","description":"The product's name."}},"required":["product"]}`),
			}}
			first := complete(t, m, req)
			if len(first.Calls) != 1 || first.Calls[0].Tool != "quote" || !strings.Contains(first.Calls[0].Args, `"kettle"`) {
				t.Fatalf("reply: %+v", first)
			}
			req.Turns = []model.Turn{{Reply: first, Results: []model.Result{{Content: `{"product":"kettle","price":36}`}}}}
			next := complete(t, m, req)
			t.Logf("%+v, then %q with %+v", first.Calls, next.Text, next.Usage)
			if !strings.Contains(next.Text, "36") || next.Usage.CachedTokens == 0 {
				t.Errorf("the result did not reach the model, or nothing was cached: %+v", next)
			}
		})

		t.Run(api+": a prompt over the context size", func(t *testing.T) {
			got := failure(t, streaming{llama(t, api, 2), t}, ask(strings.Repeat("word ", 300_000)))
			if !got.TooLong || got.ContextTokens == 0 {
				t.Errorf("failure: %+v", *got)
			}
		})
	}

	t.Run("a conversation cut by a rewind", func(t *testing.T) {
		reply := complete(t, llama(t, "", 40), model.Request{Instructions: "Answer briefly.", Messages: []model.Message{
			{Role: "assistant", Content: "Hello."},
			{Role: "system", Content: "Two turns were undone."},
			{Role: "user", Content: "What is the capital of France?"},
		}})
		if !strings.Contains(reply.Text, "Paris") || reply.Usage.InputTokens == 0 {
			t.Errorf("reply: %+v", reply)
		}
	})

	t.Run("a cached prompt is not taken for a cut one", func(t *testing.T) {
		for range 2 {
			reply := complete(t, llama(t, "", 2), ask(strings.Repeat("the cat and the dog ", 60)+"\nTell a long story about them."))
			if !strings.Contains(reply.Warning, "cut the reply") {
				t.Errorf("reply: %+v", reply)
			}
		}
	})
}
