package model_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
)

const providersKey = "sk-the-providers-own"

// onTransport returns a model of an API. Its requests go to transport, and open no connection.
func onTransport(t *testing.T, api string, opts manifest.ModelOptions, transport http.RoundTripper) model.Model {
	spec := "openai:m"
	switch api {
	case "responses":
		opts.API = manifest.APIResponses
	case "anthropic":
		spec = "anthropic:m"
	}
	keys := secrets(map[string]string{"OPENAI_API_KEY": providersKey, "ANTHROPIC_API_KEY": providersKey})
	return open(t, spec, opts, model.Env{Secrets: keys, Transport: transport})
}

// recorder is a transport that gives one answer, and refuses the requests that hold some text.
type recorder struct {
	answer  string
	refuses string
	refusal string

	request *http.Request
	body    string
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	r.request = req
	r.body = string(body)
	if r.refuses != "" && strings.Contains(r.body, r.refuses) {
		refusal := fmt.Sprintf(`{"error":{"message":%q}}`, r.refusal)
		return &http.Response{StatusCode: http.StatusBadRequest, Body: io.NopCloser(strings.NewReader(refusal))}, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(r.answer))}, err
}

func sayingHi(api string) *recorder {
	return &recorder{answer: streamOf(api, []string{"hi"}, nil, "stop")}
}

func TestAKeyGoesOnlyToItsServer(t *testing.T) {
	for _, api := range modeltest.Providers {
		provider := strings.Replace(api, "responses", "openai", 1)
		for _, c := range []struct {
			baseURL, variable, apiKey string
			want                      string
		}{
			{want: providersKey},
			{baseURL: "https://eu.api." + provider + ".com/v1", want: providersKey},
			{baseURL: "http://api." + provider + ".com/v1"},
			{baseURL: "https://api." + provider + ".com.example/v1"},
			{baseURL: "https://gateway.example/v1"},
			{baseURL: "https://gateway.example/v1", apiKey: "its-own-key", want: "its-own-key"},
			{variable: "https://gateway.example/v1", want: providersKey},
			{variable: "https://gateway.example/v1", baseURL: "https://gateway.example/v2", want: providersKey},
			{variable: "https://gateway.example/v1", baseURL: "https://gateway.example:8443/v1"},
		} {
			t.Setenv(strings.ToUpper(provider)+"_BASE_URL", c.variable)
			t.Setenv(strings.ToUpper(provider)+"_API_KEY", providersKey)
			server := sayingHi(api)
			complete(t, onTransport(t, api, manifest.ModelOptions{BaseURL: c.baseURL, APIKey: c.apiKey}, server), ask("go"))
			header := server.request.Header
			got := cmp.Or(header.Get("X-Api-Key"), strings.TrimPrefix(header.Get("Authorization"), "Bearer "))
			if got != c.want {
				t.Errorf("%s with %+v sent the key %q", api, c, got)
			}
		}
	}
}

func TestABaseURLKeepsItsQuery(t *testing.T) {
	for api, path := range map[string]string{"openai": "chat/completions", "responses": "responses", "anthropic": "v1/messages"} {
		server := sayingHi(api)
		complete(t, onTransport(t, api, manifest.ModelOptions{BaseURL: "https://gateway.example/d?api-version=2026-01-01&a=%2F"}, server), ask("go"))
		check.Equal(t, server.request.URL.String(), "https://gateway.example/d/"+path+"?api-version=2026-01-01&a=%2F")
	}
}

func TestARefusedTokenLimitIsGivenAnotherWay(t *testing.T) {
	server := sayingHi("openai")
	server.refuses = `"max_tokens"`
	server.refusal = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
	opts := manifest.ModelOptions{MaxTokens: 77, APIKey: "its-own-key"}
	complete(t, onTransport(t, "openai", opts, server), ask("go"))
	check.Contains(t, server.body, `"max_completion_tokens":77`)

	server.refuses = `"max_completion_tokens"`
	server.refusal = "Unrecognized request argument supplied: max_completion_tokens"
	complete(t, open(t, "openai:gpt-4o", opts, model.Env{Transport: server}), ask("go"))
	check.Contains(t, server.body, `"max_tokens":77`)

	server = sayingHi("anthropic")
	server.refuses = `"max_tokens":8192`
	server.refusal = "max_tokens: 8192 > 4096, which is the maximum allowed number of output tokens for m"
	complete(t, onTransport(t, "anthropic", manifest.ModelOptions{}, server), ask("go"))
	check.Contains(t, server.body, `"max_tokens":4096`)
}

func TestSchemasAreOfferedAsProvidersTakeThem(t *testing.T) {
	for _, api := range modeltest.Providers {
		for schema, want := range map[string]string{
			`{"properties":{"z":{"type":"string"},"a":{"type":"array","items":{}}}}`:   `"properties":{"z":{"type":"string"},"a":{"type":"array","items":{}}}`,
			`{"properties":{"a":{"anyOf":[{"type":["array","null"]}]}}}`:               `{"anyOf":[{"items":{},"type":["array","null"]}]}`,
			`{"$defs":{"rows":{"type":"array","items":{"type":"array"}}}}`:             `{"items":{"items":{},"type":"array"},"type":"array"}`,
			`{"properties":{"a":{"type":"array","items":[{"type":"number"}]}}}`:        `"items":{"anyOf":[{"type":"number"}]}`,
			`{"properties":{"a":{"const":{"type":"array"}}}}`:                          `{"const":{"type":"array"}}`,
			`{"oneOf":[{"properties":{"a":{"const":1}}},{"properties":{"b":{}}}]}`:     `"properties":{"a":{"const":1},"b":{}}`,
			`{"$ref":"#/$defs/in","$defs":{"in":{"properties":{"a":{}}}}}`:             `"properties":{"a":{}},"type":"object"`,
			`{"properties":{"$top":{},"_top":{}},"required":["$top"],"type":"object"}`: `{"_top":{},"_top_2":{"description":"Stands for \"$top\"."}},"required":["_top_2"]`,
		} {
			server := sayingHi(api)
			req := ask("go")
			req.Tools = []model.Tool{{Name: "put", InputSchema: json.RawMessage(schema)}}
			complete(t, onTransport(t, api, manifest.ModelOptions{}, server), req)
			check.Contains(t, server.body, want)
		}
	}
}

func TestARenamedArgumentReachesItsTool(t *testing.T) {
	for _, api := range modeltest.Providers {
		server := &recorder{answer: streamOf(api, nil, []string{`{\"_filter\":9007199254740993}`}, "stop")}
		m := onTransport(t, api, manifest.ModelOptions{}, server)
		req := ask("go")
		req.Tools = []model.Tool{{Name: "put", InputSchema: json.RawMessage(`{"properties":{"$filter":{}}}`)}}
		reply := complete(t, m, req)
		check.Equal(t, reply.Calls[0].Args, `{"$filter":9007199254740993}`)
		req.Turns = []model.Turn{{Reply: reply}}
		complete(t, m, req)
		check.Contains(t, strings.ReplaceAll(server.body, `\`, ""), `{"_filter":9007199254740993}`)
	}
}

func TestToolsPastAServersLimitAreRelayed(t *testing.T) {
	req := ask("go")
	for i := range 320 {
		req.Tools = append(req.Tools, model.Tool{Name: fmt.Sprint("tool", i)})
	}
	for _, api := range modeltest.Providers {
		relayed := streamOf(api, nil, []string{`{\"tool\":\"tool319\",\"args\":{\"n\":1}}`}, "stop")
		server := &recorder{
			answer:  strings.ReplaceAll(relayed, `"put"`, `"call_other_tool"`),
			refuses: `"name":"tool128"`,
			refusal: "Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length 320 instead.",
		}
		m := onTransport(t, api, manifest.ModelOptions{}, server)
		reply := complete(t, m, req)
		check.Equal(t, reply.Calls, []model.Call{{ID: "a", Tool: "tool319", Args: `{"n":1}`}})
		check.Equal(t, strings.Count(server.body, `"name":`), model.MaxTools)
		check.Contains(t, server.body, "- tool127:", "- tool319:")
		next := req
		next.Turns = []model.Turn{{Reply: reply}}
		complete(t, m, next)
		check.Equal(t, strings.Count(server.body, `"name":"call_other_tool"`), 2)
	}
}

func TestAResultsImageIsShownUnlessItIsRefused(t *testing.T) {
	const encoded = "cGljdHVyZQ=="
	req := ask("go")
	req.Turns = []model.Turn{{
		Reply:   model.Reply{Calls: []model.Call{{ID: "a", Tool: "shoot", Args: "{}"}}},
		Results: []model.Result{{Content: "taken", Images: []model.Image{{MediaType: "image/png", Data: []byte("picture")}}}},
	}}
	for _, api := range modeltest.Providers {
		server := sayingHi(api)
		m := onTransport(t, api, manifest.ModelOptions{}, server)
		complete(t, m, req)
		check.Contains(t, server.body, encoded)
		server.refuses = encoded
		server.refusal = "this model does not support image input"
		complete(t, m, req)
		check.Contains(t, server.body, "taken", "the provider refused them")
	}
}
