package hosttest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/model"
)

// Prompt is what the model was shown on one turn of a run.
type Prompt struct {
	Process string
	Run     int64
	// System holds the instructions, the state, and any notice about what was undone.
	System string
	// Messages is the conversation's window, and ends with the run's event.
	Messages []Message
	// Calls holds the tool calls of the run so far.
	Calls []Call
	// Tools names the tools on offer.
	Tools []string
}

// Message is a message in a prompt. Role is "user", "assistant" or "system".
type Message struct{ Role, Content string }

// Call is a tool call, with its result as the model saw it.
type Call struct {
	Tool, Args, Result string
	Failed             bool
}

// String returns all the text of the prompt, for searching or for a failure's message.
func (p Prompt) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "system: %s\n", p.System)
	for _, m := range p.Messages {
		fmt.Fprintf(&text, "%s: %s\n", m.Role, m.Content)
	}
	for _, call := range p.Calls {
		fmt.Fprintf(&text, "call: %s %s\nresult: %s\n", call.Tool, call.Args, call.Result)
	}
	return text.String()
}

// Prompts returns every prompt so far, oldest first. A rewind removes none.
func (a *Agent) Prompts() []Prompt {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.prompts)
}

// LastPrompt returns the newest prompt.
func (a *Agent) LastPrompt() Prompt {
	a.t.Helper()
	prompts := a.Prompts()
	if len(prompts) == 0 {
		a.t.Fatal("hosttest: the model has not been asked yet")
	}
	return prompts[len(prompts)-1]
}

func (a *Agent) record(process string, req model.Request) {
	p := Prompt{Process: process, Run: req.Run, System: req.System()}
	for _, m := range req.Messages {
		p.Messages = append(p.Messages, Message{Role: m.Role, Content: m.Content})
	}
	for _, turn := range req.Turns {
		for i, call := range turn.Reply.Calls {
			result := turn.Results[i]
			p.Calls = append(p.Calls, Call{Tool: call.Tool, Args: call.Args, Result: result.Content, Failed: result.IsError})
		}
	}
	for _, tool := range req.Tools {
		p.Tools = append(p.Tools, tool.Name)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.prompts = append(a.prompts, p)
}
