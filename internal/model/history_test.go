package model_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
)

// run plays one run to its end, and returns the conversation with that run in it.
func run(t *testing.T, m model.Model, req model.Request, event string) ([]model.Message, model.Usage) {
	t.Helper()
	req.Messages = append(req.Messages, model.Message{Role: "user", Content: event})
	var usage model.Usage
	for {
		reply := complete(t, m, req)
		usage = usage.Plus(reply.Usage)
		if len(reply.Calls) == 0 {
			return append(req.Messages, model.Message{Role: "assistant", Content: reply.Text, Turns: req.Turns, Opaque: reply.Opaque}), usage
		}
		turn := model.Turn{Reply: reply}
		for _, call := range reply.Calls {
			turn.Results = append(turn.Results, model.Result{Content: call.Tool + " is done"})
		}
		req.Turns = append(req.Turns, turn)
	}
}

func lastBody(s *modeltest.Server) string {
	bodies := s.Bodies()
	return string(bodies[len(bodies)-1])
}

func TestEarlierRunsKeepTheirCalls(t *testing.T) {
	onEachProvider(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		s.Reason()
		req := model.Request{Instructions: "Be brief.", Tools: tools}
		for n := range 3 {
			req.Situation = fmt.Sprint("n: ", n)
			req.Messages, _ = run(t, m, req, "work")
		}
		prompts := s.Prompts()
		if len(prompts) != 9 {
			t.Fatalf("three runs of three turns took %d requests", len(prompts))
		}
		got := prompts[8]
		if got.System() != "Be brief.\n\nn: 2" || len(got.Messages) != 5 || got.Messages[4].Content != "work" || len(got.Turns) != 2 {
			t.Fatalf("prompt: %+v", got)
		}
		for _, i := range []int{1, 3} {
			turns := got.Messages[i].Turns
			if len(turns) != 2 || turns[1].Reply.Text != "One more." || turns[0].Results[1].Content != "list is done" {
				t.Errorf("message %d has the turns %+v", i, turns)
			}
		}
	})
}

func TestAHistoryOutlivesItsProvider(t *testing.T) {
	req := model.Request{Tools: tools}
	for range 2 {
		for _, provider := range modeltest.Providers {
			s := modeltest.Start(t, provider, toolScript)
			s.Reason()
			req.Situation = fmt.Sprint("n: ", len(req.Messages))
			earlier := len(req.Messages)
			req.Messages, _ = run(t, open(t, s.Spec, s.Options(), model.Env{}), req, "work")
			if got := s.Prompts()[0].Messages; len(got) != earlier+1 {
				t.Errorf("%s got %d messages, want %d", provider, len(got), earlier+1)
			}
		}
	}
}

func TestAShortenedPromptDropsTheThinkingBoundToIt(t *testing.T) {
	onEachProvider(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		s.Reason()
		req := ask("work, and a long text")
		req.Turns = []model.Turn{{Reply: complete(t, m, req), Rewritten: true}}
		req.Messages[0].Content = "work"
		req.Turns = append(req.Turns, model.Turn{Reply: complete(t, m, req)})
		complete(t, m, req)
		want := 2
		if strings.HasPrefix(s.Spec, "anthropic") {
			want = 1
		}
		if got := strings.Count(lastBody(s), "Let me see"); got != want || len(s.Prompts()) != 3 {
			t.Errorf("%d replies kept their reasoning, want %d: %s", got, want, lastBody(s))
		}
	})
}

func TestAttachmentsGoBackUnchanged(t *testing.T) {
	const call = `"tool_calls":[{"id":"a","type":"function","function":{"name":"list","arguments":"{}"}}]`
	for server, message := range map[string]string{
		"DeepSeek":   `{"role":"assistant","reasoning_content":"",` + call + `}`,
		"vLLM":       `{"role":"assistant","reasoning":"a <b> & c",` + call + `}`,
		"OpenRouter": `{"role":"assistant","reasoning_details":[{"type":"reasoning.encrypted","data":"x","index":0}],` + call + `}`,
		"Mistral":    `{"role":"assistant","content":[{"type":"thinking","thinking":[{"type":"text","text":"hm"}]},{"type":"text","text":"So."}],` + call + `}`,
		"Gemini": `{"role":"assistant","extra_content":{"google":{"thought":true}},"tool_calls":[
			{"id":"a","type":"function","function":{"name":"list","arguments":"{}"}},
			{"id":"b","type":"function","function":{"name":"list","arguments":"{}"},"extra_content":{"google":{"thought_signature":"c2ln"}}}]}`,
	} {
		s, m := answering(t, "openai", `{"choices":[{"message":`+message+`}]}`)
		req := ask("go")
		req.Turns = []model.Turn{{Reply: complete(t, m, req)}}
		complete(t, m, req)
		var sent struct{ Messages []any }
		var want any
		if json.Unmarshal([]byte(lastBody(s)), &sent) != nil || json.Unmarshal([]byte(message), &want) != nil || !reflect.DeepEqual(sent.Messages[1], want) {
			t.Errorf("%s gave %s and got %s", server, message, lastBody(s))
		}

		complete(t, open(t, "openai:another", s.Options(), model.Env{}), req)
		for _, attached := range []string{"reasoning", "thinking", "extra_content"} {
			if strings.Contains(lastBody(s), attached) {
				t.Errorf("another model got what %s attached: %s", server, lastBody(s))
			}
		}
	}
}

func TestOpaqueFromOlderJournalsGoesBack(t *testing.T) {
	s := modeltest.Start(t, "openai", toolScript)
	req := ask("go")
	req.Turns = []model.Turn{{Reply: model.Reply{Calls: []model.Call{{Tool: "list"}}, Opaque: []byte(`{"reasoning_content":"hm"}`)}}}
	complete(t, open(t, s.Spec, s.Options(), model.Env{}), req)
	if !strings.Contains(lastBody(s), `"reasoning_content":"hm"`) {
		t.Errorf("sent %s", lastBody(s))
	}
}

func TestARefusedExtraIsLeftOut(t *testing.T) {
	for _, c := range []struct{ provider, refusal, extra string }{
		{"anthropic", "messages.1.content.0: Invalid `signature` in `thinking` block", "signature"},
		{"anthropic", "system.0.cache_control: Extra inputs are not permitted", "cache_control"},
		{"responses", "The encrypted content gAAA could not be verified.", "encrypted_content"},
		{"openai", "property 'reasoning_content' is unsupported", "reasoning_content"},
	} {
		s := modeltest.Start(t, c.provider, toolScript)
		m := open(t, s.Spec, s.Options(), model.Env{})
		refusal := modeltest.Response{Status: 400, Body: fmt.Sprintf(`{"error":{"message":%q}}`, c.refusal)}
		s.Reason()
		req := ask("work")
		req.Turns = []model.Turn{{Reply: complete(t, m, req)}}
		s.Queue(refusal, refusal)
		if got := failure(t, m, req); !strings.Contains(got.Message, c.refusal) {
			t.Errorf("failure: %+v", *got)
		}
		bodies := s.Bodies()
		if len(bodies) != 3 || !strings.Contains(string(bodies[1]), c.extra) || strings.Contains(string(bodies[2]), c.extra) {
			t.Errorf("%s: want one request with it and one without, got %s", c.extra, bodies[1:])
		}
	}
}

func TestImages(t *testing.T) {
	png, jpeg := model.Image{MediaType: "image/png", Data: []byte("\x89PNG\xff")}, model.Image{MediaType: "image/jpeg", Data: []byte("\xff\xd8")}
	onEachProvider(t, func(t *testing.T, s *modeltest.Server, m model.Model) {
		complete(t, m, model.Request{Situation: "n: 1", Messages: []model.Message{
			{Role: "user", Images: []model.Image{png}},
			{Role: "assistant", Content: "A cat."},
			{Role: "user", Content: "And this?", Images: []model.Image{jpeg}},
			{Role: "user", Content: "And this?", Images: []model.Image{png}},
		}})
		got := s.Prompts()[0].Messages
		if !reflect.DeepEqual(got[0].Images, []model.Image{png}) || !reflect.DeepEqual(got[2].Images, []model.Image{jpeg, png}) {
			t.Errorf("messages: %+v", got)
		}
	})
}

// Each run has another situation, and more blocks than Anthropic looks back over.
func TestPromptsAreCached(t *testing.T) {
	script := "rules: [{call: [" + strings.Repeat("{tool: list},", 12) + "]}, {reply: Done.}]"
	for _, provider := range modeltest.Providers {
		s := modeltest.Start(t, provider, script)
		m := open(t, s.Spec, s.Options(), model.Env{})
		req := model.Request{Instructions: "Be brief.", Tools: tools}
		var total model.Usage
		for n := range 40 {
			var usage model.Usage
			req.Situation = fmt.Sprint("n: ", n)
			req.Messages, usage = run(t, m, req, fmt.Sprint("event ", n))
			total = total.Plus(usage)
		}

		// Every second body opens a run.
		var sent, repeated int
		bodies := s.Bodies()
		for i := 2; i < len(bodies); i += 2 {
			sent += len(bodies[i])
			repeated += sharedPrefix(bodies[i-1], bodies[i])
		}
		cachedShare, repeatedShare := 100*total.CachedTokens/total.InputTokens, 100*repeated/sent
		t.Logf("%s: %d%% of tokens cached, %d%% of bytes repeated", provider, cachedShare, repeatedShare)
		if cachedShare < 85 || repeatedShare < 85 {
			t.Errorf("%s: want 85%% of each", provider)
		}
	}
}

func sharedPrefix(a, b []byte) int {
	n := 0
	for n < len(a) && n < len(b) && a[n] == b[n] {
		n++
	}
	return n
}
