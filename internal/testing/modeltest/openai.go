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
	provider: "openai",
	base:     "/v1",
	path:     "/chat/completions",
	key:      bearer,
	decode:   decodeOpenAI,
	encode:   encodeOpenAI,
	events:   openAIEvents,
	tooLong: func(tokens, limit int64) Response {
		const message = "This model's maximum context length is %d tokens. However, your messages resulted in %d tokens."
		return badRequest("context_length_exceeded", fmt.Sprintf(message, limit, tokens))
	},
}

func bearer(h http.Header) string { return strings.TrimPrefix(h.Get("Authorization"), "Bearer ") }

type openAIMessage struct {
	Role             string
	Content          openAIContent
	ReasoningContent string `json:"reasoning_content"`
	ToolCallID       string `json:"tool_call_id"`
	ToolCalls        []struct {
		ID           string
		Function     struct{ Name, Arguments string }
		ExtraContent json.RawMessage `json:"extra_content"`
	} `json:"tool_calls"`
}

// openAIContent is a string, or a list of parts.
type openAIContent struct {
	text   string
	images []model.Image
}

func (c *openAIContent) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, &c.text)
	}
	var parts []struct {
		Type, Text string
		ImageURL   struct{ URL string } `json:"image_url"`
	}
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	for _, part := range parts {
		c.text += part.Text
		if part.Type != "image_url" {
			continue
		}
		image, err := readDataURL(part.ImageURL.URL)
		if err != nil {
			return err
		}
		c.images = append(c.images, image)
	}
	return nil
}

func decodeOpenAI(t *transcript, body []byte) error {
	var sent struct {
		Model         string
		Messages      []openAIMessage
		Stream        bool
		StreamOptions *struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
		Tools []struct {
			Function struct {
				Name, Description string
				Parameters        json.RawMessage
			}
		}
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return err
	}
	if sent.Model == "" || sent.Tools != nil && len(sent.Tools) == 0 {
		return errors.New("model is missing, or tools is an empty list")
	}
	if sent.Stream != (sent.StreamOptions != nil && sent.StreamOptions.IncludeUsage) {
		return errors.New("a stream would have no usage, or stream_options came without stream")
	}
	for _, tool := range sent.Tools {
		f := tool.Function
		if err := t.offer(model.Tool{Name: f.Name, Description: f.Description, InputSchema: f.Parameters}); err != nil {
			return err
		}
	}
	for i, m := range sent.Messages {
		if i == 0 && m.Role == "system" {
			t.instruct(m.Content.text)
		} else if err := m.addTo(t); err != nil {
			return err
		}
	}
	t.markAll()
	return nil
}

func (m openAIMessage) addTo(t *transcript) error {
	if m.Role == "assistant" && m.ReasoningContent == "" {
		t.unreasoned++
	}
	switch {
	case m.Role == "tool":
		content, failed := strings.CutPrefix(m.Content.text, "Error: ")
		return t.result(m.ToolCallID, model.Result{Content: content, IsError: failed})
	case m.ToolCalls == nil:
		return t.say(model.Message{Role: m.Role, Content: m.Content.text, Images: m.Content.images})
	case len(m.ToolCalls) == 0:
		return errors.New("tool_calls is an empty list")
	}
	reply := model.Reply{Text: m.Content.text}
	for _, call := range m.ToolCalls {
		if m.ReasoningContent == thought && string(call.ExtraContent) != callSignature {
			t.unreasoned++
		}
		reply.Calls = append(reply.Calls, model.Call{ID: call.ID, Tool: call.Function.Name, Args: call.Function.Arguments})
	}
	return t.call(reply)
}

const callSignature = `{"google":{"thought_signature":"c2lnbmVk"}}`

func encodeOpenAI(a answer) object {
	message, finish := object{"role": "assistant", "content": a.Text}, "stop"
	if a.reasoning {
		message["reasoning_content"] = thought
	}
	var calls []object
	for _, call := range a.Calls {
		sent := object{"id": call.ID, "type": "function", "function": object{"name": call.Tool, "arguments": call.Args}}
		if a.reasoning {
			sent["extra_content"] = json.RawMessage(callSignature)
		}
		calls = append(calls, sent)
		message["tool_calls"], finish = calls, "tool_calls"
	}
	return object{
		"id": "chatcmpl-test", "object": "chat.completion",
		"choices": []object{{"index": 0, "message": message, "finish_reason": finish}},
		"usage": object{
			"prompt_tokens": a.Usage.InputTokens, "completion_tokens": a.Usage.OutputTokens,
			"prompt_tokens_details": object{"cached_tokens": a.Usage.CachedTokens},
		},
	}
}
