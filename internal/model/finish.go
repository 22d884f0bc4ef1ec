package model

import (
	"fmt"
	"strings"
)

// ending is how a reply came to its end.
type ending int

const (
	// brokenOff is also any ending that is not known: only a known one is a success.
	brokenOff ending = iota
	finished
	// calledTools promises at least one call.
	calledTools
	outOfTokens
	outOfContext
	withheld
)

// endings holds the reasons of all three APIs, since gateways pass one's on through another.
var endings = map[string]ending{
	// Some servers give no reason.
	"":              finished,
	"stop":          finished,
	"end_turn":      finished,
	"stop_sequence": finished,
	"eos":           finished,
	"eos_token":     finished,
	"end":           finished,
	"complete":      finished,
	"completed":     finished,

	"tool_calls":    calledTools,
	"tool_call":     calledTools,
	"tool_use":      calledTools,
	"function_call": calledTools,

	"length":            outOfTokens,
	"model_length":      outOfTokens,
	"max_tokens":        outOfTokens,
	"max_output_tokens": outOfTokens,

	"model_context_window_exceeded": outOfContext,

	"content_filter":       withheld,
	"content_filtered":     withheld,
	"refusal":              withheld,
	"safety":               withheld,
	"recitation":           withheld,
	"blocklist":            withheld,
	"prohibited_content":   withheld,
	"spii":                 withheld,
	"sensitive":            withheld,
	"guardrail_intervened": withheld,
}

// providerTrouble matches the reasons that say the provider failed, and not the model.
var providerTrouble = anyOf(`error`, `insufficient_system_resource`, `abort`, `cancel`, `failed`)

func endingOf(reason string) ending {
	// Gemini adds its own reason after a colon.
	reason, _, _ = strings.Cut(reason, ":")
	return endings[strings.ToLower(strings.TrimSpace(reason))]
}

// laterReason returns a stream's reason once another event has given one. A closing "stop"
// does not make good what went wrong before it.
func laterReason(earlier, later string) string {
	if later == "" || endingOf(earlier) != finished && endingOf(later) == finished {
		return earlier
	}
	return later
}

// finish returns the reply if it can be used. What text any other has is not an answer.
func (a answer) finish() (Reply, *Error) {
	const advice = "raise model_options.max_tokens, or the server's context size"
	reply := a.Reply
	visible := withoutThinking(reply.Text)
	reply.Text = visible.text
	end := endingOf(a.reason)
	reply.Cut = end == outOfTokens || end == outOfContext
	switch {
	case a.reason == "refusal":
		return Reply{}, &Error{Message: "the model refused to answer", Rejected: true}
	case end == withheld:
		return Reply{}, &Error{Message: "the provider's content filter withheld the reply", Rejected: true}
	case end == brokenOff:
		message := fmt.Sprintf("the provider broke off its reply, with the reason %q", a.reason)
		return Reply{}, &Error{Message: message, Retryable: true, Garbled: !providerTrouble.MatchString(a.reason)}
	case end == calledTools && len(reply.Calls) == 0:
		return Reply{}, &Error{Message: "the reply ended to call a tool, but holds no call", Retryable: true, Garbled: true}
	case reply.Cut && len(reply.Calls) > 0:
		// Half of a call's arguments can still be valid, and would then be acted on.
		return Reply{}, &Error{Message: "the token limit cut the reply inside a tool call: " + advice, TooLong: end == outOfContext}
	case reply.Cut && isBlank(reply.Text):
		return Reply{}, &Error{Message: "the token limit came before any reply: " + advice, TooLong: end == outOfContext}
	case reply.Cut:
		reply.Warning = "the token limit cut the reply: " + advice
	case visible.unclosed && len(reply.Calls) == 0:
		return Reply{}, &Error{Message: "the reply ended inside the model's reasoning", Retryable: true, Garbled: true}
	}
	return reply, nil
}
