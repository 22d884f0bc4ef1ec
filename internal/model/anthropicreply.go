package model

import (
	"encoding/json"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
)

// anthropicReader reads an answer of the Messages API.
type anthropicReader struct {
	deltas  *deltas
	message anthropic.Message
	stopped bool
	reason  string
	// inputs holds each call's arguments as they were written, by block. The SDK replaces
	// those that are not JSON with {}, on which the tool would then act.
	inputs map[int64][]byte
}

func (r *anthropicReader) whole(body []byte) (answer, error) {
	var message *anthropic.Message
	if err := json.Unmarshal(body, &message); err != nil {
		return answer{}, err
	}
	if message == nil || !message.JSON.Content.Valid() {
		return answer{}, &Error{Message: "the answer has no content", Retryable: true}
	}
	return answer{Reply: anthropicReply(message), reason: string(message.StopReason)}, nil
}

func (r *anthropicReader) add(data []byte) error {
	var event anthropic.MessageStreamEventUnion
	if err := json.Unmarshal(data, &event); err != nil {
		return err
	}
	if err := r.message.Accumulate(event); err != nil {
		return err
	}
	switch {
	case event.Type == "message_start":
		clear(r.inputs)
		r.reason = string(event.Message.StopReason)
	case event.Type == "message_delta":
		r.reason = laterReason(r.reason, string(event.Delta.StopReason))
	case event.Type == "message_stop":
		r.stopped = true
	case event.Type == "content_block_start" && event.ContentBlock.Type == "text":
		r.deltas.send(event.ContentBlock.Text)
	case event.Delta.Type == "text_delta":
		r.deltas.send(event.Delta.Text)
	case event.Type == "content_block_delta" && event.Delta.PartialJSON != "":
		r.inputs[event.Index] = append(r.inputs[event.Index], event.Delta.PartialJSON...)
	}
	return nil
}

func (r *anthropicReader) ended(bool) bool { return r.stopped }

func (r *anthropicReader) assembled() (answer, error) {
	for block, input := range r.inputs {
		r.message.Content[block].Input = input
	}
	return answer{Reply: anthropicReply(&r.message), reason: r.reason}, nil
}

func anthropicReply(message *anthropic.Message) Reply {
	usage := message.Usage
	reply := Reply{Usage: Usage{
		InputTokens:  usage.InputTokens + usage.CacheCreationInputTokens + usage.CacheReadInputTokens,
		OutputTokens: usage.OutputTokens,
		CachedTokens: usage.CacheReadInputTokens,
	}}
	var text strings.Builder
	var blocks []json.RawMessage
	var list callList
	thinking := false
	for _, block := range message.Content {
		raw := json.RawMessage(block.RawJSON())
		switch block.Type {
		case "text":
			text.WriteString(block.Text)
			if isBlank(block.Text) {
				continue
			}
		case "tool_use":
			if !list.add(Call{ID: block.ID, Tool: block.Name, Args: string(block.Input)}) {
				continue
			}
			raw = callPlace
		default:
			thinking = true
		}
		blocks = append(blocks, raw)
	}
	reply.Text, reply.Calls = text.String(), list.calls
	// Thinking blocks are signed, and must go back unchanged and in their places. Those of
	// a run's last reply never can, because the next run's prompt differs before them.
	if thinking && len(reply.Calls) > 0 {
		reply.Opaque = encode(blocks)
	}
	return reply
}
