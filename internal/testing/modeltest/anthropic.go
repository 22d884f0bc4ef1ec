package modeltest

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/model"
)

var anthropic = dialect{
	provider: "anthropic",
	path:     "/v1/messages",
	key:      func(h http.Header) string { return cmp.Or(h.Get("X-Api-Key"), bearer(h)) },
	decode:   decodeAnthropic,
	encode:   encodeAnthropic,
	events:   anthropicEvents,
	lookback: 20,
	tooLong: func(tokens, limit int64) Response {
		return badRequest("", fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, limit))
	},
}

// thought opens every reply, as on a model that thinks.
const thought = "Let me see <what> is asked & why."

type block struct {
	Type, Text          string
	Thinking, Signature string
	ID, Name            string
	Input               json.RawMessage
	ToolUseID           string `json:"tool_use_id"`
	IsError             bool   `json:"is_error"`
	Content             []block
	CacheControl        json.RawMessage `json:"cache_control"`
	Source              struct {
		MediaType string `json:"media_type"`
		Data      string
	}
}

func decodeAnthropic(t *transcript, body []byte) error {
	var sent struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		System    []block
		Messages  []struct {
			Role    string
			Content []block
		}
		Tools []struct {
			Name, Description string
			InputSchema       json.RawMessage `json:"input_schema"`
			CacheControl      json.RawMessage `json:"cache_control"`
		}
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return err
	}
	if sent.Model == "" || sent.MaxTokens < 1 {
		return errors.New("model or max_tokens is missing")
	}
	if bytes.Count(body, []byte(`"cache_control":`)) > 4 {
		return errors.New("more than 4 blocks have cache_control")
	}
	for _, tool := range sent.Tools {
		if err := t.offer(model.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.InputSchema}); err != nil {
			return err
		}
		if tool.CacheControl != nil {
			t.mark()
		}
	}
	instructions, err := textOf(sent.System)
	if err != nil {
		return err
	}
	if instructions != "" {
		t.instruct(instructions)
		markEnd(t, sent.System)
	}
	for _, m := range sent.Messages {
		if err := addBlocks(t, m.Role, m.Content); err != nil {
			return err
		}
		markEnd(t, m.Content)
	}
	return nil
}

func markEnd(t *transcript, blocks []block) {
	if blocks[len(blocks)-1].CacheControl != nil {
		t.mark()
	}
}

func addBlocks(t *transcript, role string, blocks []block) error {
	text, err := textOf(blocks)
	if err != nil {
		return err
	}
	if role == "user" && len(blocks) > 0 && blocks[0].Type == "tool_result" {
		return addResults(t, blocks)
	}
	reply := model.Reply{Text: text}
	var images []model.Image
	for i, b := range blocks {
		switch b.Type {
		case "tool_use":
			if !toolName.MatchString(b.ID) {
				return fmt.Errorf("the call id %q has a character that is not allowed", b.ID)
			}
			reply.Calls = append(reply.Calls, model.Call{ID: b.ID, Tool: b.Name, Args: string(b.Input)})
		case "image":
			image, err := readImage(b.Source.MediaType, b.Source.Data)
			if err != nil {
				return err
			}
			images = append(images, image)
		case "thinking":
			// A reply may have no thinking, but what it has must be whole and in its place.
			if i > 0 || b.Thinking != thought || b.Signature != signature(t.req) {
				return errors.New("a thinking block was changed or moved, or the prompt before it was")
			}
		}
	}
	if role != "assistant" || len(reply.Calls) == 0 {
		return t.say(model.Message{Role: role, Content: text, Images: images})
	}
	return t.call(reply)
}

func addResults(t *transcript, blocks []block) error {
	for _, b := range blocks {
		content, err := textOf(b.Content)
		if err != nil {
			return err
		}
		if err := t.result(b.ToolUseID, model.Result{Content: content, IsError: b.IsError}); err != nil {
			return err
		}
	}
	if len(t.waiting) > 0 {
		return fmt.Errorf("the call %s has no result in the next message", t.waiting[0].ID)
	}
	return nil
}

func textOf(blocks []block) (string, error) {
	var text strings.Builder
	for _, b := range blocks {
		if b.Type == "text" && strings.TrimSpace(b.Text) == "" {
			return "", errors.New("a text block is empty")
		}
		text.WriteString(b.Text)
	}
	return text.String(), nil
}

// signature binds a thinking block to the prompt before it.
func signature(before model.Request) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, before)))
}

func encodeAnthropic(a answer) object {
	content, stop := []object{{"type": "thinking", "thinking": thought, "signature": signature(a.req)}}, "end_turn"
	// The real API also gives empty text blocks, which it refuses to take back.
	content = append(content, object{"type": "text", "text": a.Text})
	for _, call := range a.Calls {
		var input any = call.Args
		if json.Valid([]byte(call.Args)) {
			input = json.RawMessage(call.Args)
		}
		content, stop = append(content, object{"type": "tool_use", "id": call.ID, "name": call.Tool, "input": input}), "tool_use"
	}
	return object{
		"id": "msg_test", "type": "message", "role": "assistant", "content": content, "stop_reason": stop,
		"usage": object{
			"input_tokens": a.Usage.InputTokens - a.Usage.CachedTokens, "cache_read_input_tokens": a.Usage.CachedTokens,
			"output_tokens": a.Usage.OutputTokens,
		},
	}
}
