package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

const (
	roleUser      = "user"
	roleAssistant = "assistant"

	// These stand in where a provider needs text and the conversation has none.
	noteLabel     = "[Note from the host]\n"
	earlierText   = "[The earlier conversation is not shown.]"
	emptyText     = "[No text.]"
	missingResult = "The call was cut off, and gave no result."
)

var notInToolName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// wellFormed returns a request that every provider and chat template accepts:
// user and assistant alternate, the first and last messages are the user's, no
// text is blank, and each call has a portable name, an id of its own, an object
// for arguments and one result.
func wellFormed(req Request) Request {
	req.Messages = alternating(req.Messages)
	var turns []Turn
	for _, turn := range req.Turns {
		if len(turn.Reply.Calls) > 0 {
			turns = append(turns, answered(turn, turns))
		}
	}
	req.Turns = turns
	return req
}

func alternating(messages []Message) []Message {
	type group struct {
		role  string
		texts []string
	}
	groups := []group{{role: roleUser}}
	for _, m := range messages {
		role, text := roleUser, m.Content
		switch {
		case isBlank(text) && m.Role != roleUser:
			continue
		case isBlank(text):
			text = emptyText
		case m.Role == roleAssistant:
			role = roleAssistant
		case m.Role == "system":
			// Many models refuse a system message anywhere but first.
			text = noteLabel + text
		}
		if groups[len(groups)-1].role != role {
			groups = append(groups, group{role: role})
		}
		last := &groups[len(groups)-1]
		last.texts = append(last.texts, text)
	}
	if len(groups) > 1 && len(groups[0].texts) == 0 {
		groups[0].texts = []string{earlierText}
	}
	if groups[len(groups)-1].role != roleUser {
		groups = append(groups, group{role: roleUser})
	}
	merged := make([]Message, len(groups))
	for i, g := range groups {
		merged[i] = Message{Role: g.role, Content: cmp.Or(strings.Join(g.texts, "\n\n"), emptyText)}
	}
	return merged
}

func answered(turn Turn, earlier []Turn) Turn {
	calls := withIDs(turn.Reply.Calls, earlier)
	results := make([]Result, len(calls))
	for i := range calls {
		call := &calls[i]
		// The result tells the model what it got wrong. Sent back as written, the
		// mistake would fail the whole request.
		call.Tool = cmp.Or(notInToolName.ReplaceAllString(call.Tool, "_"), "unknown")
		call.Tool = call.Tool[:min(len(call.Tool), 64)]
		call.Args = validUnicode(call.Args)
		if !strings.HasPrefix(strings.TrimSpace(call.Args), "{") || !json.Valid([]byte(call.Args)) {
			call.Args = "{}"
		}
		results[i] = Result{Content: missingResult, IsError: true}
		if i < len(turn.Results) {
			results[i] = turn.Results[i]
		}
		if isBlank(results[i].Content) {
			results[i].Content = emptyText
		}
	}
	turn.Reply.Calls, turn.Results = calls, results
	return turn
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

// offeredSchema returns a tool's schema as providers want it: an object with
// properties, and no alternatives at the top. The host still checks arguments
// against the whole schema.
func offeredSchema(schema json.RawMessage) map[string]any {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(schema, &members) // No schema, or `true`, allows any object.
	offered := map[string]any{"properties": json.RawMessage("{}")}
	for key, value := range members {
		if !slices.Contains([]string{"oneOf", "anyOf", "allOf", "not", "enum"}, key) {
			offered[key] = value
		}
	}
	offered["type"] = "object"
	return offered
}

// cutWarning tells when a server counted fewer tokens than the prompt has words.
// Some, such as Ollama, drop what does not fit and give no other sign of it.
func cutWarning(req Request, counted int64) string {
	words := countWords(req.System())
	for _, m := range req.Messages {
		words += countWords(m.Content)
	}
	for _, turn := range req.Turns {
		for _, result := range turn.Results {
			words += countWords(result.Content)
		}
	}
	// The margins allow for tokens that span two words, and for made-up counts.
	if counted == 0 || words < 256 || counted >= words*9/10 {
		return ""
	}
	return fmt.Sprintf("the server counted %d tokens in a prompt of about %d words, so it seems to have cut it: "+
		"raise its context size, or lower conversation_max_messages", counted, words)
}

// countWords takes three characters for a word in scripts that have no spaces.
func countWords(text string) int64 {
	var words, unspaced int64
	inWord := false
	for _, r := range text {
		letter := unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
		if letter && r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana) {
			unspaced++
		} else if letter && !inWord {
			words++
		}
		inWord = letter
	}
	return words + unspaced/3
}
