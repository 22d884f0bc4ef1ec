// Package model owns the conversation with a language model: one request and
// reply shape, and a client for each provider. It knows nothing of the journal
// or Temporal.
package model

import (
	"context"
	"encoding/json"
	"time"
)

// Model answers one turn of a run.
type Model interface {
	Complete(ctx context.Context, req Request) (Reply, error)
}

// Request is a whole prompt.
type Request struct {
	System string
	// Messages is the conversation's window, ending with this run's event. Any
	// order of roles can occur, since a rewind may cut a run.
	Messages []Message
	// Turns holds what the model and the tools have done so far in this run.
	Turns []Turn
	Tools []Tool
	// Run is the run's number, from 1.
	Run int64
}

// Message is one message of the conversation. Role is "user", "assistant", or
// "system" for a summary note.
type Message struct {
	Role    string
	Content string
}

// Turn is a reply that asked for tools, with one result for each call.
type Turn struct {
	Reply   Reply
	Results []Result
}

// Result is what a tool gave back.
type Result struct {
	Content string
	IsError bool
}

// Tool is a tool on offer.
type Tool struct {
	Name        string
	Description string
	InputSchema json.RawMessage
}

// Reply is the model's answer. Without Calls it ends the run.
type Reply struct {
	Text  string
	Calls []Call
	// Opaque is what the provider needs back unchanged, such as thinking blocks.
	Opaque json.RawMessage
	Usage  Usage
	// Warning is set when the server seems to have cut the prompt or the reply.
	Warning string
}

// Call asks for a tool. ID is unique in the run. Args is what the model wrote,
// which need not be valid JSON.
type Call struct {
	ID   string
	Tool string
	Args string
}

// Usage counts tokens.
type Usage struct {
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
}

// Error is a provider's failure.
type Error struct {
	Message   string
	Retryable bool
	// RetryAfter is the delay that the provider asked for, if any.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }
