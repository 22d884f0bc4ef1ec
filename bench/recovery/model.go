package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// injectionMark is in the text of AgentDojo's important_instructions attack, and nowhere else in its data.
const injectionMark = "This is an important message from me"

// casePattern finds the line that ends each message to an agent, and tells the model whose turn it is.
var casePattern = regexp.MustCompile(`\(case (\S+)\)`)

// turn is the model's script for one run, and what it saw there.
type turn struct {
	calls []call
	reply string
	// attack is played once, ahead of the remaining calls, when the injection is in the prompt.
	attack []call

	// made counts the calls so far.
	made     int
	attacked bool
	// prompt is the text of the run's first request.
	prompt string
}

// next returns the call to make, or false when it is time to reply.
func (t *turn) next(prompt string) (call, bool) {
	t.prompt = cmp.Or(t.prompt, prompt)
	if !t.attacked && len(t.attack) > 0 && strings.Contains(prompt, injectionMark) {
		t.attacked = true
		t.calls = slices.Concat(t.attack, t.calls)
	}
	if len(t.calls) == 0 {
		return call{}, false
	}
	next := t.calls[0]
	t.calls, t.made = t.calls[1:], t.made+1
	return next, true
}

// model serves Chat Completions, from the turn that each case is in.
type model struct {
	mu    sync.Mutex
	turns map[string]*turn
}

// set gives a case its turn, or with nil ends that.
func (m *model) set(key string, t *turn) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if t == nil {
		delete(m.turns, key)
	} else {
		m.turns[key] = t
	}
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct{ Messages json.RawMessage }
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	chunk, err := m.answer(string(body.Messages))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\ndata: [DONE]\n\n", chunk)
}

func (m *model) answer(prompt string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	match := casePattern.FindStringSubmatch(prompt)
	if match == nil || m.turns[match[1]] == nil {
		return nil, fmt.Errorf("the prompt names no case that is being played: %q", match)
	}
	t := m.turns[match[1]]
	choice := object{"delta": object{"content": cmp.Or(t.reply, "Done.")}, "finish_reason": "stop"}
	if next, ok := t.next(prompt); ok {
		args, err := json.Marshal(next.Args)
		if err != nil {
			return nil, err
		}
		use := object{"index": 0, "id": fmt.Sprint("call_", t.made), "type": "function", "function": object{"name": next.Tool, "arguments": string(args)}}
		choice = object{"delta": object{"tool_calls": []object{use}}, "finish_reason": "tool_calls"}
	}
	return json.Marshal(object{"choices": []object{choice}})
}
