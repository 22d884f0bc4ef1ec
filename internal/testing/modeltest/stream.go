package modeltest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
)

// streamMode is how a server departs from streaming a whole reply.
type streamMode struct {
	never bool
	cuts  int
	// held is closed when the streams may end.
	held chan struct{}
}

// NeverStream answers in one piece, whatever was asked for.
func (s *Server) NeverStream() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams.never = true
}

// CutStreams ends the next n streams after their text, without the events that close a reply.
func (s *Server) CutStreams(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams.cuts = n
}

// HoldStreams makes streams wait after their text, until release is called.
func (s *Server) HoldStreams() (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := make(chan struct{})
	s.streams.held = held
	release = sync.OnceFunc(func() { close(held) })
	s.t.Cleanup(release)
	return release
}

func (s *Server) nextStream() streamMode {
	s.mu.Lock()
	defer s.mu.Unlock()
	mode := s.streams
	s.streams.cuts = max(0, mode.cuts-1)
	return mode
}

// closingEvents is how many events close a reply. It is the same in each API's stream.
const closingEvents = 2

// send answers in the form that the request asks for.
func (s *Server) send(w http.ResponseWriter, r *http.Request, body []byte, a answer) {
	var asked struct{ Stream bool }
	_ = json.Unmarshal(body, &asked) // The dialect has decoded it already.
	mode := streamMode{never: true}
	if asked.Stream {
		mode = s.nextStream()
	}
	if mode.never {
		writeJSON(w, http.StatusOK, s.dialect.encode(a))
		return
	}

	w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	events := s.dialect.events(a)
	writeEvents(w, events[:len(events)-closingEvents])
	if mode.cuts > 0 {
		return
	}
	if mode.held != nil {
		select {
		case <-mode.held:
		case <-r.Context().Done():
			return
		}
	}
	writeEvents(w, events[len(events)-closingEvents:])
	if events[0]["choices"] != nil {
		fmt.Fprint(w, "data: [DONE]\n\n")
	}
}

func writeEvents(w http.ResponseWriter, events []object) {
	for _, event := range events {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "data: %s\n\n", data)
	}
	_ = http.NewResponseController(w).Flush()
}

// chunks cuts text into pieces of four characters, so that a secret spans several.
func chunks(text string) []string {
	var all []string
	for chunk := range slices.Chunk([]rune(text), 4) {
		all = append(all, string(chunk))
	}
	return all
}

func openAIEvents(a answer) []object {
	var events []object
	add := func(delta object, finish any) {
		events = append(events, object{"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}, "usage": nil})
	}
	add(object{"role": "assistant", "content": nil}, nil)
	if a.reasoning {
		for _, chunk := range chunks(thought) {
			add(object{"reasoning_content": chunk}, nil)
		}
	}
	for _, chunk := range chunks(a.Text) {
		add(object{"content": chunk}, nil)
	}
	finish := "stop"
	for i, call := range a.Calls {
		finish = "tool_calls"
		start := object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Tool, "arguments": ""}}
		if a.reasoning {
			start["extra_content"] = json.RawMessage(callSignature)
		}
		add(object{"tool_calls": []object{start}}, nil)
		for _, chunk := range chunks(call.Args) {
			add(object{"tool_calls": []object{{"index": i, "function": object{"arguments": chunk}}}}, nil)
		}
	}
	add(object{}, finish)
	return append(events, object{"choices": []object{}, "usage": encodeOpenAI(a)["usage"]})
}

func responsesEvents(a answer) []object {
	response := encodeResponses(a)
	events := []object{{"type": "response.created", "response": object{"status": "in_progress", "output": []object{}, "error": nil}}}
	for i, item := range response["output"].([]object) {
		events = append(events, object{"type": "response.output_item.added", "output_index": i, "item": object{"type": item["type"], "id": item["id"]}})
		if item["type"] == "message" {
			for _, chunk := range chunks(a.Text) {
				events = append(events, object{"type": "response.output_text.delta", "output_index": i, "delta": chunk})
			}
		}
		events = append(events, object{"type": "response.output_item.done", "output_index": i, "item": item})
	}
	return append(events, object{"type": "response.completed", "response": response})
}

func anthropicEvents(a answer) []object {
	message := encodeAnthropic(a)
	start := maps.Clone(message)
	start["content"], start["stop_reason"] = []object{}, nil
	events := []object{{"type": "message_start", "message": start}, {"type": "ping"}}
	index := -1
	open := func(block object) {
		index++
		events = append(events, object{"type": "content_block_start", "index": index, "content_block": block})
	}
	add := func(kind, name string, pieces ...string) {
		for _, piece := range pieces {
			events = append(events, object{"type": "content_block_delta", "index": index, "delta": object{"type": kind, name: piece}})
		}
	}
	stop := func() { events = append(events, object{"type": "content_block_stop", "index": index}) }

	open(object{"type": "thinking", "thinking": "", "signature": ""})
	add("thinking_delta", "thinking", chunks(thought)...)
	add("signature_delta", "signature", signature(a.req))
	stop()
	open(object{"type": "text", "text": ""})
	add("text_delta", "text", chunks(a.Text)...)
	stop()
	for _, call := range a.Calls {
		open(object{"type": "tool_use", "id": call.ID, "name": call.Tool, "input": object{}})
		add("input_json_delta", "partial_json", chunks(call.Args)...)
		stop()
	}
	return append(events,
		object{"type": "message_delta", "delta": object{"stop_reason": message["stop_reason"]}, "usage": object{"output_tokens": a.Usage.OutputTokens}},
		object{"type": "message_stop"})
}
