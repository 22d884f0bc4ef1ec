package model_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
)

// streamOf returns a reply as an API streams it. Each piece is the inside of a JSON string.
func streamOf(api string, text, args []string, reason string) string {
	var list []string
	add := func(format string, values ...any) { list = append(list, fmt.Sprintf(format, values...)) }
	switch api {
	case "openai":
		for _, piece := range text {
			add(`{"choices":[{"delta":{"content":"%s"}}]}`, piece)
		}
		for _, piece := range args {
			add(`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"put","arguments":"%s"}}]}}]}`, piece)
		}
		add(`{"choices":[{"delta":{},"finish_reason":%q}]}`, reason)
	case "responses":
		for _, piece := range text {
			add(`{"type":"response.output_text.delta","delta":"%s"}`, piece)
		}
		add(`{"type":"response.output_item.done","item":{"type":"message","content":[{"type":"output_text","text":"%s"}]}}`, strings.Join(text, ""))
		if args != nil {
			add(`{"type":"response.output_item.done","item":{"type":"function_call","call_id":"a","name":"put","arguments":"%s"}}`, strings.Join(args, ""))
		}
		if reason == "stop" {
			add(`{"type":"response.completed","response":{"status":"completed"}}`)
		} else {
			add(`{"type":"response.incomplete","response":{"status":"incomplete","incomplete_details":{"reason":%q}}}`, reason)
		}
	default:
		add(`{"type":"message_start","message":{"content":[]}}`)
		add(`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`)
		for _, piece := range text {
			add(`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"%s"}}`, piece)
		}
		if args != nil {
			add(`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"put","input":{}}}`)
		}
		for _, piece := range args {
			add(`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"%s"}}`, piece)
		}
		add(`{"type":"message_delta","delta":{"stop_reason":%q}}`, reason)
		add(`{"type":"message_stop"}`)
	}
	return events(list...)
}

func TestOnlyAKnownEndingIsASuccess(t *testing.T) {
	garbled := model.Error{Retryable: true, Garbled: true}
	for _, api := range modeltest.Providers {
		for reason, want := range map[string]model.Error{
			"function_call_filter: MALFORMED_FUNCTION_CALL": garbled,
			"pause_turn":                         garbled,
			"something_new":                      garbled,
			"tool_calls":                         garbled,
			"network_error":                      {Retryable: true},
			"SAFETY":                             {Rejected: true},
			"content_filter: PROHIBITED_CONTENT": {Rejected: true},
		} {
			_, m := answering(t, api, streamOf(api, []string{"I have refunded it"}, nil, reason))
			check.Equal(t, kind(failure(t, m, ask("go"))), want)
		}
		for reason, cut := range map[string]bool{"STOP": false, "eos": false, "MAX_TOKENS": true} {
			_, m := answering(t, api, streamOf(api, []string{"hi"}, nil, reason))
			check.Equal(t, complete(t, m, ask("go")).Cut, cut)
		}
		_, m := answering(t, api, streamOf(api, []string{"<think>Let me"}, nil, "stop"))
		check.Equal(t, kind(failure(t, m, ask("go"))), garbled)
	}
	for _, body := range []string{
		`{"choices":[{"message":{"content":"Done"},"finish_reason":"stop","native_finish_reason":"MALFORMED_FUNCTION_CALL"}]}`,
		streamOf("openai", []string{"Done"}, nil, "OTHER") + streamOf("openai", nil, nil, "stop"),
	} {
		_, m := answering(t, "openai", body)
		check.Equal(t, kind(failure(t, m, ask("go"))), garbled)
	}
}

func TestPiecesMakeTheWholeReply(t *testing.T) {
	for name, c := range map[string]struct {
		text, args         []string
		wantText, wantArgs string
	}{
		"reasoning":           {text: []string{`\n<th`, "ink>a < b</th", `ink>\n\n`, "Yes."}, wantText: "Yes."},
		"reasoning, twice":    {text: []string{"<think></think> <thought>hm</thought>Yes."}, wantText: "Yes."},
		"reasoning to a call": {text: []string{"<think>hm</think>"}, args: []string{"{}"}, wantArgs: "{}"},
		"a tag in the reply":  {text: []string{"Write ", "<think>x</think>"}, wantText: "Write <think>x</think>"},
		"nearly a tag":        {text: []string{" <t", "able>"}, wantText: " <table>"},
		"the start of a tag":  {text: []string{"<"}, wantText: "<"},
		"split surrogates":    {text: []string{`a\ud83e`, `\uddf5\ud83d`, `\ude00b`}, wantText: "a🧵😀b"},
		"split bytes":         {text: []string{"a\xf0", "\x9f", "\xa7\xb5\xc3", "\xa9"}, wantText: "a🧵é"},
		"no escape":           {text: []string{`\\ud83e`, "!"}, wantText: `\ud83e!`},
		"split in arguments":  {args: []string{`{\"s\":\"\ud83e`, `\uddf5\"}`}, wantArgs: `{"s":"🧵"}`},
		"a placeholder first": {args: []string{"{}", `{\"n\"`, ":1}"}, wantArgs: `{"n":1}`},
		"a placeholder last":  {args: []string{`{\"n\":1}`, "{}"}, wantArgs: `{"n":1}`},
		"said twice":          {args: []string{`{\"n\":1}{\"n\": 1}`}, wantArgs: `{"n":1}`},
		"two that differ":     {args: []string{`{\"n\":1}{\"n\":2}`}, wantArgs: `{"n":1}{"n":2}`},
	} {
		for _, api := range modeltest.Providers {
			t.Run(name+" "+api, func(t *testing.T) {
				_, m := answering(t, api, streamOf(api, c.text, c.args, "stop"))
				got := complete(t, streaming{m, t}, ask("go"))
				check.Equal(t, got.Text, c.wantText)
				var want []model.Call
				if c.wantArgs != "" {
					want = []model.Call{{ID: "a", Tool: "put", Args: c.wantArgs}}
				}
				check.Equal(t, got.Calls, want)
			})
		}
	}
}

// trickling returns a model whose server sends a line a minute, and then falls silent.
func trickling(t *testing.T, api, stream string) model.Model {
	transport := transportFunc(func(r *http.Request) (*http.Response, error) {
		body, w := io.Pipe()
		go func() {
			defer func() { w.CloseWithError(r.Context().Err()) }()
			for event := range strings.SplitAfterSeq(stream, "\n\n") {
				select {
				case <-time.After(time.Minute):
					_, _ = io.WriteString(w, event)
				case <-r.Context().Done():
					return
				}
			}
			<-r.Context().Done()
		}()
		return &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {"text/event-stream"}}, Body: body}, nil
	})
	return onTransport(t, api, manifest.ModelOptions{}, transport)
}

func TestTheTimeoutCountsSilence(t *testing.T) {
	for _, api := range modeltest.Providers {
		synctest.Test(t, func(t *testing.T) {
			words := strings.Split(strings.Repeat("a", 40), "")
			whole := streamOf(api, words, nil, "stop")
			check.Equal(t, complete(t, trickling(t, api, whole), ask("go")).Text, strings.Join(words, ""))
			waiting := strings.Repeat(": wait\n\n", 10)
			check.Equal(t, complete(t, trickling(t, api, waiting+whole), ask("go")).Text, strings.Join(words, ""))

			for stream, want := range map[string]string{
				events("{}", "{}"): "no answer within 5m0s",
				strings.Repeat(events(`{"type":"ping"}`), 99): "no answer within 30m0s, only keep-alives",
				strings.Repeat(events("{}"), 200):             "did not end within 2h0m0s",
			} {
				got := failure(t, trickling(t, api, stream), ask("go"))
				check.Contains(t, got.Message, want)
				check.Equal(t, kind(got), model.Error{Retryable: true})
			}
		})
	}
}
