package model

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// chatReader reads an answer of the Chat Completions API. The SDK's accumulator would
// drop what servers attach, and needs an index on each call, which Gemini does not give.
type chatReader struct {
	model  string
	deltas *deltas

	choice        chatChoice
	usage         *chatUsage
	text, refusal strings.Builder
	thinking      []json.RawMessage
	calls         []*streamedCall

	reasoningContent, reasoning streamedText
	details                     []*streamedDetail
	extraContent                json.RawMessage
}

func (r *chatReader) whole(body []byte) (answer, error) {
	var completion chatCompletion
	if err := json.Unmarshal(body, &completion); err != nil {
		return answer{}, err
	}
	return completion.answer(r.model)
}

func (r *chatReader) add(event []byte) error {
	var chunk chatCompletion
	if err := json.Unmarshal(event, &chunk); err != nil {
		return err
	}
	r.usage = cmp.Or(chunk.Usage, r.usage)
	for _, choice := range chunk.Choices {
		if choice.Index != 0 {
			continue
		}
		r.choice.FinishReason = laterReason(r.choice.FinishReason, choice.reason())
		if !isNull(choice.Error) {
			r.choice.Error = choice.Error
		}
		if choice.Delta != nil {
			r.addDelta(*choice.Delta)
		} else if r.text.Len() == 0 && len(r.calls) == 0 {
			// Some gateways send the whole message as one event.
			r.addDelta(choice.Message)
		}
	}
	return nil
}

func (r *chatReader) addDelta(delta chatMessage) {
	text := delta.text()
	r.text.WriteString(text)
	r.refusal.WriteString(delta.Refusal)
	r.deltas.send(text)
	r.thinking = append(r.thinking, delta.thinking()...)
	r.reasoningContent.add(delta.ReasoningContent)
	r.reasoning.add(delta.Reasoning)
	if !isNull(delta.ExtraContent) {
		r.extraContent = mergePatch(r.extraContent, delta.ExtraContent)
	}
	var details []map[string]json.RawMessage
	_ = json.Unmarshal(delta.ReasoningDetails, &details) // Most deltas have none.
	for _, detail := range details {
		r.addDetail(detail)
	}
	for _, piece := range delta.ToolCalls {
		r.callOf(piece).add(piece)
	}
}

func (r *chatReader) ended(done bool) bool {
	// Some servers give no finish_reason.
	return r.choice.FinishReason != "" || !isNull(r.choice.Error) || done && r.text.Len()+len(r.calls) > 0
}

func (r *chatReader) assembled() (answer, error) {
	message := &r.choice.Message
	message.Content = encode(append(r.thinking, encode(r.text.String())))
	message.Refusal = r.refusal.String()
	message.ReasoningContent, message.Reasoning = r.reasoningContent.value(), r.reasoning.value()
	message.ExtraContent = r.extraContent
	var details []map[string]json.RawMessage
	for _, detail := range r.details {
		details = append(details, detail.value())
	}
	message.ReasoningDetails = encode(details)
	for _, call := range r.calls {
		call.Function.Arguments = encode(call.arguments.String())
		message.ToolCalls = append(message.ToolCalls, call.chatCall)
	}
	return chatCompletion{Choices: []chatChoice{r.choice}, Usage: r.usage}.answer(r.model)
}

// streamedText is a string that comes in pieces. An empty one differs from none.
type streamedText struct {
	text    strings.Builder
	present bool
}

func (s *streamedText) add(piece json.RawMessage) {
	s.present = s.present || !isNull(piece)
	s.text.WriteString(stringOf(piece))
}

func (s *streamedText) value() json.RawMessage {
	if !s.present {
		return nil
	}
	return encode(s.text.String())
}

// streamedCall is a call that comes in pieces.
type streamedCall struct {
	chatCall
	arguments strings.Builder
}

// callOf returns the call that a piece belongs to, which may be a new one.
func (r *chatReader) callOf(piece chatCall) *streamedCall {
	for _, call := range slices.Backward(r.calls) {
		if piece.Index != nil && call.Index != nil && *piece.Index != *call.Index {
			continue
		}
		if call.continuesWith(piece) {
			return call
		}
		break
	}
	call := &streamedCall{chatCall: chatCall{Index: piece.Index}}
	r.calls = append(r.calls, call)
	return call
}

// continuesWith tells more of this call from the next one. An index is not enough: some
// servers give none, some give every call the same, and some repeat the name in each piece.
func (c *streamedCall) continuesWith(piece chatCall) bool {
	id, pieceID := plain(c.ID), plain(piece.ID)
	switch {
	case piece.Function.Name == "", c.Function.Name == "":
		return true
	case piece.Function.Name != c.Function.Name, id != "" && pieceID != "" && id != pieceID:
		return false
	}
	arguments := strings.TrimSpace(c.arguments.String())
	if id != "" && (arguments == "{}" || plain(piece.Function.Arguments) == "{}") {
		// One of the two is a placeholder for the other.
		return true
	}
	complete := strings.HasSuffix(arguments, "}") && json.Valid([]byte(arguments))
	return !complete || isBlank(plain(piece.Function.Arguments))
}

func (c *streamedCall) add(piece chatCall) {
	if plain(c.ID) == "" {
		c.ID = piece.ID
	}
	c.Function.Name = cmp.Or(c.Function.Name, piece.Function.Name)
	c.arguments.WriteString(plain(piece.Function.Arguments))
	if !isNull(piece.ExtraContent) {
		c.ExtraContent = mergePatch(c.ExtraContent, piece.ExtraContent)
	}
}

// streamedDetail is one of OpenRouter's reasoning details. Its text or summary comes in
// pieces, and its signature with the last.
type streamedDetail struct {
	members       map[string]json.RawMessage
	text, summary streamedText
}

func (r *chatReader) addDetail(piece map[string]json.RawMessage) {
	if len(r.details) == 0 || !r.details[len(r.details)-1].continuesWith(piece) {
		r.details = append(r.details, &streamedDetail{members: map[string]json.RawMessage{}})
	}
	detail := r.details[len(r.details)-1]
	detail.text.add(piece["text"])
	detail.summary.add(piece["summary"])
	for name, value := range piece {
		if plain(detail.members[name]) == "" {
			detail.members[name] = value
		}
	}
}

func (d *streamedDetail) continuesWith(piece map[string]json.RawMessage) bool {
	same := func(name string) bool { return plain(d.members[name]) == plain(piece[name]) }
	return same("type") && same("index") && isNull(piece["data"]) && plain(d.members["signature"]) == ""
}

func (d *streamedDetail) value() map[string]json.RawMessage {
	if d.text.present {
		d.members["text"] = d.text.value()
	}
	if d.summary.present {
		d.members["summary"] = d.summary.value()
	}
	return d.members
}
