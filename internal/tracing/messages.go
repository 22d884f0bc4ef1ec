package tracing

import (
	"slices"

	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// maxMessages is how many of a prompt's newest messages a span holds.
const maxMessages = 20

// message and part are the shapes that the conventions give to content.
type message struct {
	Role         string `json:"role"`
	Parts        []part `json:"parts"`
	FinishReason string `json:"finish_reason,omitempty"`
}

type part struct {
	Type      string `json:"type"`
	Content   string `json:"content,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments,omitempty"`
	Response  string `json:"response,omitempty"`
}

func text(content string) part { return part{Type: "text", Content: clip(content)} }

func said(role, content string) message { return message{Role: role, Parts: []part{text(content)}} }

func answer(reply model.Reply) message {
	m := message{Role: "assistant", Parts: []part{}}
	if reply.Text != "" {
		m.Parts = append(m.Parts, text(reply.Text))
	}
	for _, call := range reply.Calls {
		m.Parts = append(m.Parts, part{Type: "tool_call", ID: call.ID, Name: call.Tool, Arguments: clip(call.Args)})
	}
	return m
}

func promptOf(req model.Request) (messages []message) {
	for _, m := range req.Messages {
		messages = append(messages, said(m.Role, m.Content))
	}
	for _, turn := range req.Turns {
		results := message{Role: "tool"}
		for i, result := range turn.Results {
			results.Parts = append(results.Parts, part{Type: "tool_call_response", ID: turn.Reply.Calls[i].ID, Response: clip(result.Content)})
		}
		messages = append(messages, answer(turn.Reply), results)
	}
	return messages[max(0, len(messages)-maxMessages):]
}

func redacted(reply model.Reply, redact func(string) string) model.Reply {
	reply.Text, reply.Calls = redact(reply.Text), slices.Clone(reply.Calls)
	for i, call := range reply.Calls {
		reply.Calls[i].Args = redact(call.Args)
	}
	return reply
}

func setMessages(span trace.Span, input []message, reply model.Reply) {
	output := answer(reply)
	output.FinishReason = "stop"
	if len(reply.Calls) > 0 {
		output.FinishReason = "tool_call"
	}
	span.SetAttributes(semconv.GenAIInputMessagesKey.String(encode(input)), semconv.GenAIOutputMessagesKey.String(encode([]message{output})))
}

func encode(value any) string {
	encoded, _ := record.Encode(value) // These types hold only strings.
	return string(encoded)
}
