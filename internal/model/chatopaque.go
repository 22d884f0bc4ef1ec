package model

import (
	"encoding/json"
	"slices"
	"strings"
)

// chatAttachments are the fields that compatible servers add to a message, and want back.
type chatAttachments struct {
	// ReasoningContent is DeepSeek's and llama.cpp's, and Reasoning is vLLM's and Ollama's.
	ReasoningContent json.RawMessage `json:"reasoning_content,omitempty"`
	Reasoning        json.RawMessage `json:"reasoning,omitempty"`
	// ReasoningDetails is OpenRouter's.
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	// ExtraContent is Gemini's.
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

// fields returns the attachments that are present, by name.
func (a chatAttachments) fields() map[string]any {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(encode(a), &members) // It was just encoded.
	fields := map[string]any{}
	for name, value := range members {
		if !isNull(value) {
			fields[name] = value
		}
	}
	return fields
}

// chatOpaque is Reply.Opaque on Chat Completions. Journals hold it.
type chatOpaque struct {
	// Model names the model that wrote the reply. Older journals do not have it.
	Model string `json:"model,omitempty"`
	chatAttachments
	// Thinking holds the parts in which Mistral puts its reasoning.
	Thinking []json.RawMessage `json:"thinking,omitempty"`
	// InlineThinking is the reasoning with which the text began. Some models need it back
	// until their run ends.
	InlineThinking string `json:"inline_thinking,omitempty"`
	// CallExtras holds each call's extra_content, by the call's position.
	CallExtras map[int]json.RawMessage `json:"call_extras,omitempty"`
}

// stored returns nothing when nothing was attached.
func (o chatOpaque) stored() json.RawMessage {
	if len(o.fields())+len(o.Thinking)+len(o.InlineThinking)+len(o.CallExtras) == 0 {
		return nil
	}
	return encode(o)
}

// readChatOpaque returns what goes back with a reply. What another model attached does
// not, since its server's fields may be unknown to this one.
func readChatOpaque(s step, model string) chatOpaque {
	var kept chatOpaque
	if json.Unmarshal(s.opaque, &kept) != nil || kept.Model != "" && kept.Model != model {
		return chatOpaque{}
	}
	var details []json.RawMessage
	if s.rewritten && json.Unmarshal(kept.ReasoningDetails, &details) == nil && slices.ContainsFunc(details, isAnthropicThinking) {
		return chatOpaque{}
	}
	return kept
}

// isAnthropicThinking reports a detail that is bound to the prompt before it.
func isAnthropicThinking(detail json.RawMessage) bool {
	return strings.HasPrefix(field(detail, "format"), "anthropic")
}
