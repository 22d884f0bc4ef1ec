// Package model owns the conversation with a language model: one request and
// reply shape, and a client for each provider. It knows nothing of the journal
// or Temporal.
package model

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// Model answers one turn of a run.
type Model interface {
	Complete(ctx context.Context, req Request) (Reply, error)
}

// Request is a whole prompt. What stays the same from run to run comes first, so that
// a provider can cache it.
type Request struct {
	// Instructions stay the same from run to run.
	Instructions string
	// Situation is what changes from run to run: the state, and the rewind notice. A
	// provider gets it with the last message.
	Situation string
	// Messages is the conversation's window, ending with this run's event. Any
	// order of roles can occur, since a rewind may cut a run.
	Messages []Message
	// Turns holds what the model and the tools have done so far in this run.
	Turns []Turn
	Tools []Tool
	// Run is the run's number, from 1.
	Run int64
	// OnDelta, unless it is nil, gets the reply's text piece by piece.
	OnDelta func(text string)
}

// System returns the instructions and the situation as one text, as scripts see them.
func (r Request) System() string {
	return strings.TrimSpace(r.Instructions + "\n\n" + r.Situation)
}

// Message is one message of the conversation. Role is "user", "assistant", or
// "system" for a summary note.
type Message struct {
	Role    string
	Content string
	// Images go with a user's message.
	Images []Image
	// Turns holds the calls and results that came before an assistant's message, and
	// Opaque what the provider attached to that message.
	Turns  []Turn
	Opaque json.RawMessage
}

// Image is a picture in a message.
type Image struct {
	MediaType string
	Data      []byte
}

// Turn is a reply that asked for tools, with one result for each call.
type Turn struct {
	Reply   Reply
	Results []Result
	// Rewritten reports that the prompt before this turn has been shortened since the
	// model gave it. What a provider binds to that prompt is then left out.
	Rewritten bool
}

// Result is what a tool gave back.
type Result struct {
	Content string
	IsError bool
	Images  []Image
}

// BesideResult separates, in a result's content, the result itself from what else the tool said.
const BesideResult = "\n\n[With this result]\n"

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
	// Cut reports that a token limit ended the text.
	Cut bool
}

// Call asks for a tool. ID is unique in the run. Args is what the model wrote,
// which need not be valid JSON.
type Call struct {
	ID   string
	Tool string
	Args string
}

// Usage counts tokens.
type Usage = record.Usage

// Error is a provider's failure.
type Error struct {
	Message string
	// Retryable reports that the provider is down or busy, and may answer later.
	Retryable bool
	// Garbled reports that it did answer, with a reply that cannot be used. Each further
	// attempt is paid for.
	Garbled bool
	// RetryAfter is the delay that the provider asked for, if any.
	RetryAfter time.Duration
	// TooLong reports a prompt that does not fit. ContextTokens is the size that does,
	// if the provider named it.
	TooLong       bool
	ContextTokens int64
	// Rejected reports that the provider refused what the prompt holds, such as a
	// filtered text or a broken image. A wrong key or model name is not that.
	Rejected bool
}

func (e *Error) Error() string { return e.Message }
