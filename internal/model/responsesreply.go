package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3/responses"
)

// responsesOpaque is Reply.Opaque on the Responses API. Journals hold it.
type responsesOpaque struct {
	Model string `json:"model"`
	// Items is the reply's output. A call has only its place here: see callFields.
	Items []json.RawMessage `json:"items"`
}

// callFields is a patch that removes what a Call holds from its item.
var callFields = json.RawMessage(`{"call_id":null,"name":null,"arguments":null}`)

func responsesAnswer(response *responses.Response, model string) (answer, error) {
	if err := responsesFailure(response); err != nil {
		return answer{}, err
	}
	usage := response.Usage
	got := answer{reason: responsesReason(response)}
	got.Usage = Usage{InputTokens: usage.InputTokens, OutputTokens: usage.OutputTokens, CachedTokens: usage.InputTokensDetails.CachedTokens}

	var text strings.Builder
	var list callList
	var items []json.RawMessage
	for _, output := range response.Output {
		item := json.RawMessage(output.RawJSON())
		switch output.Type {
		case "message":
			text.WriteString(messageText(item))
		case "function_call":
			if !list.add(Call{ID: output.CallID, Tool: output.Name, Args: plain(member(item, "arguments"))}) {
				continue
			}
			item = mergePatch(item, callFields)
		}
		items = append(items, item)
	}
	got.Text, got.Calls = text.String(), list.calls
	if canGoBack(items) {
		got.Opaque = encode(responsesOpaque{Model: model, Items: items})
	}
	return got, nil
}

func responsesFailure(response *responses.Response) error {
	switch {
	case response == nil || response.Status == "" && !response.JSON.Output.Valid():
		return &Error{Message: "the answer has no output", Retryable: true}
	case response.Error.Message != "":
		return lateRefusal([]byte(response.Error.RawJSON()))
	}
	return nil
}

func responsesReason(response *responses.Response) string {
	incomplete := response.Status == responses.ResponseStatusIncomplete
	for _, output := range response.Output {
		// Some servers call a response completed whose message or call is not.
		incomplete = incomplete || output.Type != "reasoning" && field(json.RawMessage(output.RawJSON()), "status") == "incomplete"
	}
	if incomplete {
		return cmp.Or(response.IncompleteDetails.Reason, "max_output_tokens")
	}
	return cmp.Or(response.IncompleteDetails.Reason, string(response.Status))
}

// canGoBack reports whether the API would take a reply's items as input. It refuses
// reasoning that led to nothing, and cannot look up reasoning that is only an id.
func canGoBack(items []json.RawMessage) bool {
	isReasoning := func(item json.RawMessage) bool { return field(item, "type") == "reasoning" }
	onlyAnID := func(item json.RawMessage) bool {
		return isReasoning(item) && field(item, "encrypted_content") == "" && member(item, "content.0") == nil
	}
	return len(items) > 0 && !isReasoning(items[len(items)-1]) && !slices.ContainsFunc(items, onlyAnID)
}

func messageText(item json.RawMessage) string {
	var message struct {
		Content []struct{ Text, Refusal string }
	}
	_ = json.Unmarshal(item, &message) // A message without parts has no text.
	var text strings.Builder
	for _, part := range message.Content {
		text.WriteString(cmp.Or(part.Text, part.Refusal))
	}
	return text.String()
}

// responsesReader reads an answer of the Responses API.
type responsesReader struct {
	model  string
	deltas *deltas
	// response is what the stream's last event carries.
	response json.RawMessage
	// items holds the finished items, since some servers leave them out of that event.
	items []json.RawMessage
}

func (r *responsesReader) whole(body []byte) (answer, error) {
	var response *responses.Response
	if err := json.Unmarshal(body, &response); err != nil {
		return answer{}, err
	}
	return responsesAnswer(response, r.model)
}

func (r *responsesReader) add(data []byte) error {
	var event struct {
		Type                  string
		Delta, Item, Response json.RawMessage
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return err
	}
	switch event.Type {
	case "response.output_text.delta", "response.refusal.delta":
		r.deltas.send(stringOf(event.Delta))
	case "response.output_item.done":
		r.items = append(r.items, event.Item)
	case "response.completed", "response.incomplete", "response.failed":
		r.response = event.Response
		if field(r.response, "status") == "" {
			r.response = mergePatch(r.response, encode(map[string]string{"status": strings.TrimPrefix(event.Type, "response.")}))
		}
	}
	return nil
}

func (r *responsesReader) ended(bool) bool { return r.response != nil }

func (r *responsesReader) assembled() (answer, error) {
	if member(r.response, "output.0") == nil {
		return r.whole(mergePatch(r.response, encode(map[string]any{"output": r.items})))
	}
	return r.whole(r.response)
}
