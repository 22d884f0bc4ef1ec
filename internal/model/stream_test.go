package model_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
)

const streamScript = `
rules:
  - when: {event: broken}
    call: {tool: put, args: '{"n":'}
  - reply: Grüße 🧵 to all
`

func onEachStream(t *testing.T, test func(t *testing.T, s *modeltest.Server, m model.Model)) {
	for _, provider := range modeltest.Providers {
		t.Run(provider, func(t *testing.T) {
			s := modeltest.Start(t, provider, streamScript)
			test(t, s, open(t, s.Spec, s.Options(), model.Env{}))
		})
	}
}

func deltasOf(t *testing.T, m model.Model) []string {
	t.Helper()
	var deltas []string
	req := ask("go")
	req.OnDelta = func(delta string) { deltas = append(deltas, delta) }
	complete(t, m, req)
	return deltas
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func TestDeltasComeBeforeTheReplyEnds(t *testing.T) {
	onEachStream(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		release := s.HoldStreams()
		var deltas []string
		req := ask("go")
		req.OnDelta = func(delta string) {
			deltas = append(deltas, delta)
			release()
		}
		reply := complete(t, m, req)
		if want := []string{"Grüß", "e 🧵 ", "to a", "ll"}; !reflect.DeepEqual(deltas, want) || reply.Usage.InputTokens != 1 {
			t.Errorf("deltas %q, reply %+v", deltas, reply)
		}
	})
}

func TestAnInterruptEndsAStream(t *testing.T) {
	onEachStream(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		s.HoldStreams()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		req := ask("go")
		req.OnDelta = func(string) { cancel() }
		if _, err := m.Complete(ctx, req); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAServerThatDoesNotStream(t *testing.T) {
	want := []string{"Grüße 🧵 to all"}
	onEachStream(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		if got := deltasOf(t, open(t, s.Spec, parseOptions(t, s, "extra: {stream: false}"), model.Env{})); !reflect.DeepEqual(got, want) {
			t.Errorf("told not to: %q", got)
		}
		s.Queue(modeltest.Response{Status: 400, Body: `{"error":{"message":"Your organization must be verified to stream this model."}}`})
		if got := deltasOf(t, m); !reflect.DeepEqual(got, want) {
			t.Errorf("refusing to: %q", got)
		}
		s.Queue(modeltest.Response{Status: 200, Body: events(`{"type":["odd"],"choices":7}`, `{"type":"content_block_stop","index":3}`)})
		if got := deltasOf(t, m); !reflect.DeepEqual(got, want) {
			t.Errorf("with events that cannot be read: %q", got)
		}
		s.NeverStream()
		if got := deltasOf(t, m); !reflect.DeepEqual(got, want) {
			t.Errorf("ignoring the request: %q", got)
		}
	})
}

func TestAScriptStreamsItsWords(t *testing.T) {
	m := open(t, "scripted:s", manifest.ModelOptions{}, model.Env{Script: []byte(streamScript)})
	if got, want := deltasOf(t, m), []string{"Grüße ", "🧵 ", "to ", "all"}; !reflect.DeepEqual(got, want) {
		t.Errorf("deltas: %q", got)
	}
}

func TestBrokenArgumentsStayBrokenInAStream(t *testing.T) {
	onEachStream(t, func(t *testing.T, _ *modeltest.Server, m model.Model) {
		if got := complete(t, streaming{m, t}, ask("broken")).Calls; len(got) != 1 || got[0].Args != `{"n":` {
			t.Errorf("calls: %+v", got)
		}
	})
}

// Wherever a stream is cut, and however, the result is the whole reply or a transient error.
func TestAStreamCutShortIsTransient(t *testing.T) {
	for _, provider := range modeltest.Providers {
		s := modeltest.Start(t, provider, "rules: [{reply: On it., call: {tool: put, args: {n: 1}}}]")
		var stream []byte
		var cut int
		var end io.Reader
		replay := transportFunc(func(r *http.Request) (*http.Response, error) {
			if stream == nil {
				resp, err := http.DefaultTransport.RoundTrip(r)
				if err != nil {
					return nil, err
				}
				defer resp.Body.Close()
				stream, _ = io.ReadAll(resp.Body)
			}
			body := io.MultiReader(strings.NewReader(string(stream[:cut])), end)
			return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: io.NopCloser(body)}, nil
		})
		m := streaming{open(t, s.Spec, s.Options(), model.Env{Transport: replay}), t}
		whole := 0
		for ; cut <= len(stream); cut += 3 {
			for _, end = range []io.Reader{strings.NewReader(""), iotest.ErrReader(io.ErrUnexpectedEOF)} {
				reply, err := m.Complete(t.Context(), ask("go"))
				failure, failed := errors.AsType[*model.Error](err)
				switch {
				case failed && failure.Retryable:
				case err == nil && reply.Text == "On it." && len(reply.Calls) == 1 && reply.Calls[0].Args == `{"n":1}`:
					whole++
				default:
					t.Fatalf("%s cut after %q: %+v, %v", provider, stream[:cut], reply, err)
				}
			}
		}
		if whole == 0 {
			t.Errorf("%s never gave the whole reply", provider)
		}
	}
}

func TestFailuresInAStream(t *testing.T) {
	onEachStream(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		m = streaming{m, t}
		s.CutStreams(1)
		if got := failure(t, m, ask("go")); !got.Retryable || !strings.Contains(got.Message, "ended before") {
			t.Errorf("a cut stream: %+v", *got)
		}
		for event, want := range map[string]model.Error{
			modeltest.Overloaded.Body: {Retryable: true},
			`{"type":"error","code":"context_length_exceeded","message":"no"}`: {TooLong: true},
			`{"error":{"code":402,"message":"no credit"}}`:                     {},
			`[DONE]`: {Retryable: true},
		} {
			s.Queue(modeltest.Response{Status: 200, Body: events("{}", event)})
			if got := failure(t, m, ask("go")); kind(got) != want {
				t.Errorf("%s: got %+v, want %+v", event, *got, want)
			}
		}
	})
}

func TestAnAnswerThatNeverEnds(t *testing.T) {
	s := modeltest.Start(t, "openai", streamScript)
	m := open(t, s.Spec, s.Options(), model.Env{})
	for want, body := range map[string]string{
		"larger than 16 MiB": "{" + strings.Repeat(" ", 16<<20),
		"larger than 64 MiB": events("{}") + strings.Repeat(":"+strings.Repeat(" ", 1<<16)+"\n", 1<<10),
	} {
		s.Queue(modeltest.Response{Status: 200, Body: body})
		if got := failure(t, m, ask("go")); got.Retryable || !strings.Contains(got.Message, want) {
			t.Errorf("want %q, got %+v", want, *got)
		}
	}
}

func TestStreamsOfCompatibleServers(t *testing.T) {
	delta := func(members string) string { return `{"choices":[{"delta":{` + members + `}}],"error":null}` }
	call := func(members string) string { return delta(`"tool_calls":[{` + members + `}]`) }
	const stop = `{"choices":[{"delta":{},"finish_reason":"stop"}]}`
	a, b := model.Call{ID: "a", Tool: "put", Args: `{"n":1}`}, model.Call{ID: "b", Tool: "put", Args: `{"n":2}`}
	const wholeA, wholeB = `"id":"a","function":{"name":"put","arguments":"{\"n\":1}"}`, `"id":"b","function":{"name":"put","arguments":{"n":2}}`
	for name, c := range map[string]struct {
		body   string
		calls  []model.Call
		opaque string
	}{
		"no index, and a signature by itself": {
			events(call(wholeA), call(`"extra_content":{"google":{"thought_signature":"s"}}`), call(wholeB), stop),
			[]model.Call{a, b}, `"call_extras":{"0":{"google":{"thought_signature":"s"}}}`,
		},
		"one index for all": {events(call(`"index":0,`+wholeA), call(`"index":0,`+wholeB), stop), []model.Call{a, b}, ""},
		"a repeated call":   {events(call(`"index":0,`+wholeA), call(`"index":0,`+wholeA), call(`"index":1,`+wholeA), stop), []model.Call{a}, ""},
		"calls in turns, with the name each time": {events(
			call(`"index":0,"id":"a","function":{"name":"put","arguments":"{\"n\""}`),
			call(`"index":1,"id":"b","function":{"name":"put","arguments":"{\"n\""}`),
			call(`"index":0,"id":"a","function":{"name":"put","arguments":":1}"}`),
			call(`"index":1,"id":"","function":{"name":null,"arguments":":2}"}`), stop,
		), []model.Call{a, b}, ""},
		"one event, left open": {`data: {"choices":[{"message":{"tool_calls":[{` + wholeA + `}]},"finish_reason":"stop"}]}`, []model.Call{a}, ""},
		"keep-alives":          {"\n\n" + events("ping") + ": wait\r\n\r\n" + events(delta(`"reasoning":"h"`), delta(`"reasoning":"m"`), stop), nil, `"reasoning":"hm"`},
		"no finish_reason":     {events(call(wholeA), "[DONE]"), []model.Call{a}, ""},
		"details in pieces": {events(
			delta(`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"h","signature":""}]`),
			delta(`"reasoning_details":[{"type":"reasoning.text","index":0,"text":"m","signature":"s"},{"type":"reasoning.encrypted","data":"x"}]`), stop,
		), nil, `[{"index":0,"signature":"s","text":"hm","type":"reasoning.text"},{"data":"x","type":"reasoning.encrypted"}]`},
	} {
		t.Run(name, func(t *testing.T) {
			_, m := answering(t, "openai", c.body)
			got := complete(t, streaming{m, t}, ask("go"))
			if !reflect.DeepEqual(got.Calls, c.calls) || !strings.Contains(string(got.Opaque), c.opaque) || c.opaque == "" && got.Opaque != nil {
				t.Errorf("calls %+v, opaque %s", got.Calls, got.Opaque)
			}
		})
	}
}

func TestAResponsesStreamWhoseLastEventHasNoOutput(t *testing.T) {
	_, m := answering(t, "responses", events(
		`{"type":"response.output_item.done","item":{"type":"message","content":[{"type":"output_text","text":"hi"}]}}`,
		`{"type":"response.completed","response":{"status":"completed","output":[]}}`))
	if got := complete(t, streaming{m, t}, ask("go")); got.Text != "hi" {
		t.Errorf("reply: %+v", got)
	}
}
