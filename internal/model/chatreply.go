package model

import (
	"cmp"
	"encoding/json"
	"strings"
)

// chatCompletion is an answer of the Chat Completions API. Compatible servers stray from
// the SDK's types, so what they disagree on is kept raw.
type chatCompletion struct {
	Choices []chatChoice `json:"choices"`
	Usage   *chatUsage   `json:"usage"`
}

type chatChoice struct {
	Message      chatMessage     `json:"message"`
	FinishReason string          `json:"finish_reason"`
	Error        json.RawMessage `json:"error"`
}

type chatMessage struct {
	// Content is a string, or a list of parts.
	Content   json.RawMessage `json:"content"`
	Refusal   string          `json:"refusal"`
	ToolCalls []chatCall      `json:"tool_calls"`

	ReasoningContent json.RawMessage `json:"reasoning_content"`
	ReasoningDetails json.RawMessage `json:"reasoning_details"`
}

type chatCall struct {
	ID       json.RawMessage `json:"id"`
	Function struct {
		Name string `json:"name"`
		// Arguments is a string that holds JSON, or the JSON itself.
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
}

type chatUsage struct {
	PromptTokens     float64 `json:"prompt_tokens"`
	CompletionTokens float64 `json:"completion_tokens"`
}

func (c chatCompletion) answer() (answer, error) {
	if len(c.Choices) == 0 {
		return answer{}, &Error{Message: "the answer has no choices", Retryable: true}
	}
	choice := c.Choices[0]
	if err := choice.failure(); err != nil {
		return answer{}, err
	}
	message := choice.Message
	got := answer{cut: choice.FinishReason == "length" || choice.FinishReason == "model_length"}
	got.Text = cmp.Or(message.text(), message.Refusal)
	if c.Usage != nil {
		got.Usage = Usage{InputTokens: int64(c.Usage.PromptTokens), OutputTokens: int64(c.Usage.CompletionTokens)}
	}
	var list callList
	for _, call := range message.ToolCalls {
		list.add(Call{ID: plain(call.ID), Tool: call.Function.Name, Args: plain(call.Function.Arguments)})
	}
	got.Calls = list.calls
	if reasoning := reasoningOf(encode(message)); len(reasoning) > 0 && len(got.Calls) > 0 {
		got.Opaque = encode(reasoning)
	}
	return got, nil
}

// failure reports a reply that the provider broke off or withheld. What text it has is
// not an answer.
func (c chatChoice) failure() error {
	switch {
	case field(c.Error, "message") != "":
		return lateRefusal(c.Error)
	case c.FinishReason == "content_filter":
		return filtered()
	case c.FinishReason == "error", c.FinishReason == "insufficient_system_resource", c.FinishReason == "abort":
		return &Error{Message: "the provider broke off its reply (finish_reason " + c.FinishReason + ")", Retryable: true}
	}
	return nil
}

func filtered() *Error {
	return &Error{Message: "the provider's content filter withheld the reply", Rejected: true}
}

// parts returns the content as a list, whichever way it was written.
func (m chatMessage) parts() []json.RawMessage {
	var parts []json.RawMessage
	if json.Unmarshal(m.Content, &parts) != nil && !isNull(m.Content) {
		return []json.RawMessage{m.Content}
	}
	return parts
}

func (m chatMessage) text() string {
	var text strings.Builder
	for _, part := range m.parts() {
		if part[0] != '{' {
			text.WriteString(plain(part))
			continue
		}
		switch field(part, "type") {
		case "text", "output_text", "":
			text.WriteString(field(part, "text"))
		case "refusal":
			text.WriteString(field(part, "refusal"))
		}
	}
	return text.String()
}

// plain returns a string's text, nothing for null, and any other value as JSON.
func plain(value json.RawMessage) string {
	if isNull(value) || value[0] == '"' {
		return stringOf(value)
	}
	return string(value)
}
