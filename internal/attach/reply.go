package attach

import "strings"

// reply is what a hook tells its program.
type reply struct {
	// notices go to the model, with a prompt.
	notices []string
	permission
}

// hookOutput is a reply in the shapes of all the programs. Each reads its own fields.
type hookOutput struct {
	Specific *specificOutput `json:"hookSpecificOutput,omitempty"`
	// Decision and Reason are Gemini CLI's.
	Decision string `json:"decision,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// Context is Copilot CLI's.
	Context string `json:"additionalContext,omitempty"`
}

type specificOutput struct {
	Event    string `json:"hookEventName"`
	Context  string `json:"additionalContext,omitempty"`
	Decision string `json:"permissionDecision,omitempty"`
	Reason   string `json:"permissionDecisionReason,omitempty"`
}

// replyAs returns a reply to an event as the program takes it.
func (p Program) replyAs(event string, r reply) hookOutput {
	context := strings.Join(r.notices, "\n")
	switch {
	case p.plainDecision && r.decision != "":
		return hookOutput{Decision: r.decision, Reason: r.reason}
	case p.plainContext && context != "":
		return hookOutput{Context: context}
	}
	return hookOutput{Specific: &specificOutput{Event: event, Context: context, Decision: r.decision, Reason: r.reason}}
}
