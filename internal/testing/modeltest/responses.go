package modeltest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
)

var responses = dialect{
	provider: "openai",
	api:      manifest.APIResponses,
	base:     "/v1",
	path:     "/responses",
	key:      bearer,
	decode:   decodeResponses,
	encode:   encodeResponses,
	events:   responsesEvents,
	// This API does not name the size.
	tooLong: func(_, _ int64) Response {
		return badRequest("context_length_exceeded", "Your input exceeds the context window of this model.")
	},
}

// sealed is the encrypted form of every reply's reasoning.
const sealed = "gAAAAABzZWFsZWQ="

func sendToResponses(w http.ResponseWriter, _ *http.Request) {
	badRequest("", "Function tools with reasoning_effort are not supported for this model in /v1/chat/completions. "+
		"To use function tools, use /v1/responses or set reasoning_effort to 'none'.").write(w)
}

type item struct {
	Type, ID, Role          string
	Name, Arguments, Output string
	CallID                  string `json:"call_id"`
	EncryptedContent        string `json:"encrypted_content"`
	Summary                 []json.RawMessage
	Content                 json.RawMessage
}

func (i item) fromModel() bool {
	return i.Role == "assistant" || i.Type == "reasoning" || i.Type == "function_call"
}

func decodeResponses(t *transcript, body []byte) error {
	var sent struct {
		Model string
		Store *bool
		Input []item
		Tools []struct {
			Name, Description string
			Parameters        json.RawMessage
			Strict            *bool
		}
	}
	if err := json.Unmarshal(body, &sent); err != nil {
		return err
	}
	if sent.Model == "" || sent.Store == nil || *sent.Store {
		return errors.New("model is missing, or the conversation would be stored")
	}
	for _, tool := range sent.Tools {
		if tool.Strict == nil || *tool.Strict {
			return fmt.Errorf("%s would be strict, which makes its optional arguments required", tool.Name)
		}
		if err := t.offer(model.Tool{Name: tool.Name, Description: tool.Description, InputSchema: tool.Parameters}); err != nil {
			return err
		}
	}
	for items := sent.Input; len(items) > 0; {
		taken, err := addItems(t, items)
		if err != nil {
			return err
		}
		items = items[taken:]
	}
	// Older models cache every prefix, and newer ones only the marked ones and the last.
	if !strings.HasPrefix(sent.Model, "gpt-6") {
		t.markAll()
	} else if len(t.prefixes) > 0 {
		t.mark()
	}
	return nil
}

// addItems adds the first item, or all those of the first reply, and returns their number.
func addItems(t *transcript, items []item) (int, error) {
	first := items[0]
	if first.fromModel() {
		end := slices.IndexFunc(items, func(i item) bool { return !i.fromModel() })
		if end < 0 {
			end = len(items)
		}
		return end, addReply(t, items[:end])
	}
	if first.Type == "function_call_output" {
		content, failed := strings.CutPrefix(first.Output, "Error: ")
		return 1, t.result(first.CallID, model.Result{Content: content, IsError: failed})
	}
	m, marked, err := first.message()
	if err != nil {
		return 0, err
	}
	if m.Role == "system" && t.last == "" {
		t.instruct(m.Content)
	} else if err := t.say(m); err != nil {
		return 0, err
	}
	if marked {
		t.mark()
	}
	return 1, nil
}

func addReply(t *transcript, items []item) error {
	var reply model.Reply
	for n, i := range items {
		switch {
		case i.Type == "reasoning" && (i.EncryptedContent != sealed || i.Summary == nil):
			return errors.New("a reasoning item cannot be verified")
		case i.Type == "reasoning" && n == len(items)-1:
			return errors.New("a reasoning item lacks its following item")
		case i.Type == "reasoning":
		case i.ID != "" && items[0].Type != "reasoning":
			return fmt.Errorf("the item %s came without its reasoning item", i.ID)
		case i.Type == "function_call":
			reply.Calls = append(reply.Calls, model.Call{ID: i.CallID, Tool: i.Name, Args: i.Arguments})
		default:
			m, _, err := i.message()
			if err != nil {
				return err
			}
			reply.Text += m.Content
		}
	}
	if len(reply.Calls) > 0 {
		return t.call(reply)
	}
	return t.say(model.Message{Role: "assistant", Content: reply.Text})
}

// message returns a message item, and whether it has a cache mark.
func (i item) message() (m model.Message, marked bool, err error) {
	m.Role = i.Role
	if json.Unmarshal(i.Content, &m.Content) == nil {
		return m, false, nil
	}
	var parts []struct {
		Type, Text string
		ImageURL   string          `json:"image_url"`
		Mark       json.RawMessage `json:"prompt_cache_breakpoint"`
	}
	if err := json.Unmarshal(i.Content, &parts); err != nil {
		return m, false, err
	}
	for _, part := range parts {
		if strings.HasPrefix(part.Type, "output_") != (i.Role == "assistant") {
			return m, false, fmt.Errorf("a message from the %s has a part of type %s", i.Role, part.Type)
		}
		m.Content += part.Text
		marked = part.Mark != nil
		if part.Type == "input_image" {
			image, imageErr := readDataURL(part.ImageURL)
			m.Images, err = append(m.Images, image), cmp.Or(err, imageErr)
		}
	}
	return m, marked, err
}

func encodeResponses(a answer) object {
	id := signature(a.req)[:16]
	output := []object{{
		"type": "reasoning", "id": "rs_" + id, "encrypted_content": sealed,
		"summary": []object{{"type": "summary_text", "text": thought}},
	}}
	if a.Text != "" {
		output = append(output, object{
			"type": "message", "id": "msg_" + id, "role": "assistant", "status": "completed", "phase": "final_answer",
			"content": []object{{"type": "output_text", "text": a.Text, "annotations": []object{}}},
		})
	}
	for n, call := range a.Calls {
		output = append(output, object{
			"type": "function_call", "id": fmt.Sprintf("fc_%s_%d", id, n), "status": "completed",
			"call_id": call.ID, "name": call.Tool, "arguments": call.Args,
		})
	}
	return object{
		"id": "resp_" + id, "object": "response", "status": "completed", "error": nil, "output": output,
		"usage": object{
			"input_tokens": a.Usage.InputTokens, "output_tokens": a.Usage.OutputTokens,
			"input_tokens_details": object{"cached_tokens": a.Usage.CachedTokens},
		},
	}
}
