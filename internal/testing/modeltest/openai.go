package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/model"
)

var openAI = dialect{
	base:   "/v1",
	path:   "/chat/completions",
	key:    bearer,
	decode: decodeOpenAI,
	encode: encodeOpenAI,
	tooLong: func(tokens, limit int64) Response {
		const message = "This model's maximum context length is %d tokens. However, your messages resulted in %d tokens."
		return badRequest("context_length_exceeded", fmt.Sprintf(message, limit, tokens))
	},
}

func bearer(h http.Header) string { return strings.TrimPrefix(h.Get("Authorization"), "Bearer ") }

type openAIMessage struct {
	Role, Content string
	ToolCallID    string `json:"tool_call_id"`
	ToolCalls     []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func decodeOpenAI(body []byte) (model.Request, error) {
	var sent struct {
		Model    string
		Messages []openAIMessage
		Tools    []struct {
			Function struct {
				Name, Description string
				Parameters        json.RawMessage
			}
		}
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return model.Request{}, err
	}
	if sent.Model == "" || sent.Tools != nil && len(sent.Tools) == 0 {
		return model.Request{}, errors.New("model is missing, or tools is an empty list")
	}
	var t transcript
	for _, tool := range sent.Tools {
		f := tool.Function
		if err := t.offer(model.Tool{Name: f.Name, Description: f.Description, InputSchema: f.Parameters}); err != nil {
			return model.Request{}, err
		}
	}
	for i, m := range sent.Messages {
		if i == 0 && m.Role == "system" {
			t.req.Instructions = m.Content
		} else if err := m.addTo(&t); err != nil {
			return model.Request{}, err
		}
	}
	return t.end()
}

func (m openAIMessage) addTo(t *transcript) error {
	switch {
	case m.Role == "tool":
		content, failed := strings.CutPrefix(m.Content, "Error: ")
		return t.result(m.ToolCallID, model.Result{Content: content, IsError: failed})
	case m.ToolCalls == nil:
		return t.say(m.Role, m.Content)
	case len(m.ToolCalls) == 0:
		return errors.New("tool_calls is an empty list")
	}
	reply := model.Reply{Text: m.Content}
	for _, call := range m.ToolCalls {
		reply.Calls = append(reply.Calls, model.Call{ID: call.ID, Tool: call.Function.Name, Args: call.Function.Arguments})
	}
	return t.call(reply)
}

func encodeOpenAI(_ model.Request, reply model.Reply) any {
	message, finish := object{"role": "assistant", "content": reply.Text}, "stop"
	var calls []object
	for _, call := range reply.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Tool, "arguments": call.Args}})
		message["tool_calls"], finish = calls, "tool_calls"
	}
	return object{
		"id": "chatcmpl-test", "object": "chat.completion",
		"choices": []object{{"index": 0, "message": message, "finish_reason": finish}},
		"usage":   object{"prompt_tokens": reply.Usage.InputTokens, "completion_tokens": reply.Usage.OutputTokens},
	}
}
