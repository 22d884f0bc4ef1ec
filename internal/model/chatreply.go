package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// chatCompletion is an answer of the Chat Completions API. Compatible servers stray from
// the SDK's types, so what they disagree on is kept raw.
type chatCompletion struct {
	Choices []chatChoice `json:"choices"`
	Usage   *chatUsage   `json:"usage"`
}

type chatChoice struct {
	Index int `json:"index"`
	// Delta takes the place of Message in a stream.
	Delta        *chatMessage `json:"delta"`
	Message      chatMessage  `json:"message"`
	FinishReason string       `json:"finish_reason"`
	// NativeReason is the reason that OpenRouter was given, some of which it reports as "stop".
	NativeReason string          `json:"native_finish_reason"`
	Error        json.RawMessage `json:"error"`
}

type chatMessage struct {
	// Content is a string, or a list of parts.
	Content   json.RawMessage `json:"content"`
	Refusal   string          `json:"refusal"`
	ToolCalls []chatCall      `json:"tool_calls"`
	chatAttachments
}

type chatCall struct {
	Index    *int            `json:"index"`
	ID       json.RawMessage `json:"id"`
	Function struct {
		Name string `json:"name"`
		// Arguments is a string that holds JSON, or the JSON itself.
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content"`
}

type chatUsage struct {
	PromptTokens     float64 `json:"prompt_tokens"`
	CompletionTokens float64 `json:"completion_tokens"`
	Details          struct {
		CachedTokens float64 `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	// CacheHitTokens is DeepSeek's name for the cached tokens.
	CacheHitTokens float64 `json:"prompt_cache_hit_tokens"`
}

func (u *chatUsage) usage() Usage {
	if u == nil {
		return Usage{}
	}
	cached := cmp.Or(u.Details.CachedTokens, u.CacheHitTokens)
	return Usage{InputTokens: int64(u.PromptTokens), OutputTokens: int64(u.CompletionTokens), CachedTokens: int64(cached)}
}

func (c chatCompletion) answer(model string) (answer, error) {
	if len(c.Choices) == 0 {
		return answer{}, &Error{Message: "the answer has no choices", Retryable: true}
	}
	choice := c.Choices[0]
	if field(choice.Error, "message") != "" || stringOf(choice.Error) != "" {
		return answer{}, lateRefusal(choice.Error)
	}
	message := choice.Message
	got := answer{reason: choice.reason()}
	got.Text = cmp.Or(message.text(), message.Refusal)
	got.Usage = c.Usage.usage()
	kept := chatOpaque{Model: model, chatAttachments: message.chatAttachments, CallExtras: map[int]json.RawMessage{}}
	kept.Thinking = message.thinking()
	var list callList
	for _, call := range message.ToolCalls {
		added := list.add(Call{ID: plain(call.ID), Tool: call.Function.Name, Args: plain(call.Function.Arguments)})
		if added && !isNull(call.ExtraContent) {
			kept.CallExtras[len(list.calls)-1] = call.ExtraContent
		}
	}
	got.Calls = list.calls
	if visible := withoutThinking(got.Text); len(got.Calls) > 0 && !visible.unclosed {
		kept.InlineThinking = strings.TrimSuffix(got.Text, visible.text)
	}
	got.Opaque = kept.stored()
	return got, nil
}

var failedCall = anyOf(`malformed`, `unexpected_tool_call`, `too_many_tool_calls`)

func (c chatChoice) reason() string {
	if failedCall.MatchString(c.NativeReason) {
		return c.NativeReason
	}
	return c.FinishReason
}

// parts returns the content as a list, whichever way it was written.
func (m chatMessage) parts() []json.RawMessage {
	var parts []json.RawMessage
	if json.Unmarshal(m.Content, &parts) != nil && !isNull(m.Content) {
		return []json.RawMessage{m.Content}
	}
	return parts
}

func (m chatMessage) thinking() []json.RawMessage {
	return slices.DeleteFunc(m.parts(), func(part json.RawMessage) bool { return field(part, "type") != "thinking" })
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
