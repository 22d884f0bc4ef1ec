package modeltest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/model"
)

// AgentServer is the model of another coding agent, in the streamed APIs of Anthropic, OpenAI
// and Google. Those prompts are not ours, so it does not judge them: it only looks for cues.
type AgentServer struct {
	*httptest.Server

	mu      sync.Mutex
	waiting []cued
	calls   int
	last    string
}

// cued is a reply that waits for a prompt which holds some text.
type cued struct {
	cue   string
	reply model.Reply
}

// StartForAgent runs a server until the test ends.
func StartForAgent(t testing.TB) *AgentServer {
	s := NewAgentServer()
	t.Cleanup(s.Close)
	return s
}

// NewAgentServer runs a server until it is closed.
func NewAgentServer() *AgentServer {
	s := &AgentServer{}
	mux := http.NewServeMux()
	mux.Handle("POST /v1/messages", s.streaming(anthropicEvents))
	mux.Handle("POST /v1/chat/completions", s.streaming(openAIEvents))
	mux.Handle("POST /v1/responses", s.streaming(codexEvents))
	mux.Handle("POST /v1beta/models/{call}", s.streaming(geminiEvents))
	s.Server = httptest.NewServer(mux)
	return s
}

// Cue queues a reply. A request that offers tools takes the oldest reply whose cue it holds.
// Any other is answered "Done."
func (s *AgentServer) Cue(cue string, reply model.Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range reply.Calls {
		s.calls++
		reply.Calls[i].ID = "call_" + strconv.Itoa(s.calls)
	}
	s.waiting = append(s.waiting, cued{cue, reply})
}

// LastRequest returns the body of the last request that offered tools.
func (s *AgentServer) LastRequest() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.last
}

func (s *AgentServer) streaming(events func(answer) []object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The client hung up.
		}
		w.Header().Set("Content-Type", "text/event-stream")
		// The ids of a reply are made from its prompt.
		prompt := model.Request{Messages: []model.Message{{Content: string(body)}}}
		writeEvents(w, events(answer{Reply: s.replyTo(body), req: prompt}))
	}
}

func (s *AgentServer) replyTo(body []byte) model.Reply {
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := model.Reply{Text: "Done."}
	var sent struct{ Tools []json.RawMessage }
	if json.Unmarshal(body, &sent) != nil || len(sent.Tools) == 0 {
		return reply
	}
	s.last = string(body)
	if i := slices.IndexFunc(s.waiting, func(c cued) bool { return strings.Contains(s.last, c.cue) }); i >= 0 {
		reply = s.waiting[i].reply
		s.waiting = slices.Delete(s.waiting, i, i+1)
	}
	return reply
}

// codexEvents sends whole items. A call whose arguments are not JSON is to a free-form tool.
func codexEvents(a answer) (events []object) {
	response := encodeResponses(a)
	for _, item := range response["output"].([]object) {
		if args, isCall := item["arguments"].(string); isCall && !json.Valid([]byte(args)) {
			item = object{"type": "custom_tool_call", "call_id": item["call_id"], "name": item["name"], "input": args}
		}
		events = append(events, object{"type": "response.output_item.done", "item": item})
	}
	return append(events, object{"type": "response.completed", "response": object{"id": response["id"]}})
}

func geminiEvents(a answer) []object {
	var parts []object
	if a.Text != "" {
		parts = append(parts, object{"text": a.Text})
	}
	for _, call := range a.Calls {
		parts = append(parts, object{"functionCall": object{"name": call.Tool, "args": json.RawMessage(call.Args)}})
	}
	return []object{{"candidates": []object{{"content": object{"role": "model", "parts": parts}, "finishReason": "STOP"}}}}
}
