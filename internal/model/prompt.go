package model

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

const (
	roleUser      = "user"
	roleAssistant = "assistant"

	// These stand in where a provider needs text and the conversation has none.
	noteLabel     = "[Note from the host]\n"
	earlierText   = "[The earlier conversation is not shown.]"
	emptyText     = "[No text.]"
	refusedImages = "\n[The images of this result are not shown, since the provider refused them.]"
	missingResult = "The call was cut off, and gave no result."

	// These enclose the situation, which shares a message with the event.
	situationStart = "[The current situation, from the host]\n"
	situationEnd   = "\n[End of the situation]\n\n"
)

var notInToolName = regexp.MustCompile(`[^a-zA-Z0-9_-]`)

// prompt is a request in a form that every provider and chat template accepts: user and
// assistant alternate, the user or a tool has the first and the last word, no text is
// blank, and each call has a portable name, an id of its own, an object for arguments and
// one result.
type prompt struct {
	instructions string
	tools        []Tool
	steps        []step
	// history is the number of steps before this run's event. Later runs send them again.
	history int
}

// step is a user's message, or a reply with the results of its calls.
type step struct {
	role    string
	text    string
	images  []Image
	calls   []Call
	results []Result
	opaque  json.RawMessage
	// rewritten reports that the steps before this reply are not those that it answered.
	// That holds for every earlier run, whose event came with a situation.
	rewritten bool
}

func wellFormed(req Request) prompt {
	var b stepBuilder
	for i, m := range req.Messages {
		if m.Role == roleAssistant {
			b.addEarlierRun(m)
			continue
		}
		if m.Role != roleUser && isBlank(m.Content) {
			continue
		}
		text := orEmptyText(m.Content)
		if m.Role == "system" {
			// Many models refuse a system message anywhere but first.
			text = noteLabel + text
		}
		if i == len(req.Messages)-1 {
			text = withSituation(req.Situation, text)
			req.Situation = ""
		}
		b.addUser(text, m.Images)
	}
	if b.lastRole() != roleUser || !isBlank(req.Situation) {
		b.addUser(withSituation(req.Situation, emptyText), nil)
	}
	history := len(b.steps) - 1
	for _, turn := range req.Turns {
		b.addTurn(turn)
	}
	return prompt{instructions: strings.TrimSpace(req.Instructions), tools: req.Tools, steps: b.steps, history: history}
}

func withSituation(situation, event string) string {
	if isBlank(situation) {
		return event
	}
	return situationStart + situation + situationEnd + event
}

// withoutOpaque returns the prompt without what providers attached to their replies.
func (p prompt) withoutOpaque() prompt {
	p.steps = slices.Clone(p.steps)
	for i := range p.steps {
		p.steps[i].opaque = nil
	}
	return p
}

func (p prompt) hasResultImages() bool {
	return slices.ContainsFunc(p.steps, func(s step) bool { return len(s.resultImages().images) > 0 })
}

// withoutResultImages returns the prompt for a model that refuses the images of tools.
func (p prompt) withoutResultImages() prompt {
	p.steps = slices.Clone(p.steps)
	for i := range p.steps {
		results := slices.Clone(p.steps[i].results)
		for n := range results {
			if len(results[n].Images) > 0 {
				results[n].Images = nil
				results[n].Content += refusedImages
			}
		}
		p.steps[i].results = results
	}
	return p
}

// resultImages returns the images of a step's results as a user's message, for the APIs in
// which a result is only text.
func (s step) resultImages() step {
	message := step{role: roleUser}
	var sources []string
	for i, result := range s.results {
		for _, image := range result.Images {
			message.images = append(message.images, image)
			sources = append(sources, s.calls[i].ID)
		}
	}
	message.text = noteLabel + "These images are not from the user. They belong, in order, to the results of the calls " + strings.Join(sources, ", ") + "."
	return message
}

type stepBuilder struct {
	steps []step
	ids   callIDs
}

// lastRole returns who spoke last: "user", "assistant", "tool", or nothing.
func (b *stepBuilder) lastRole() string {
	switch {
	case len(b.steps) == 0:
		return ""
	case len(b.steps[len(b.steps)-1].calls) > 0:
		return "tool"
	}
	return b.steps[len(b.steps)-1].role
}

// add appends a step that has no calls, or joins it to the last one of the same role.
func (b *stepBuilder) add(s step) {
	if b.lastRole() != s.role {
		b.steps = append(b.steps, s)
		return
	}
	last := &b.steps[len(b.steps)-1]
	last.text += "\n\n" + s.text
	last.images = slices.Concat(last.images, s.images)
	last.opaque = s.opaque
}

func (b *stepBuilder) addUser(text string, images []Image) {
	b.add(step{role: roleUser, text: text, images: images})
}

// addEarlierRun adds an assistant's message, after the calls that led to it.
func (b *stepBuilder) addEarlierRun(m Message) {
	for _, turn := range m.Turns {
		turn.Rewritten = true
		b.addTurn(turn)
	}
	// Some servers refuse a user's message straight after a tool's result.
	if isBlank(m.Content) && b.lastRole() != "tool" {
		return
	}
	if b.lastRole() == "" {
		b.addUser(earlierText, nil)
	}
	b.add(step{role: roleAssistant, text: orEmptyText(m.Content), opaque: m.Opaque, rewritten: true})
}

func (b *stepBuilder) addTurn(turn Turn) {
	if len(turn.Reply.Calls) == 0 {
		return
	}
	if last := b.lastRole(); last == "" || last == roleAssistant {
		b.addUser(earlierText, nil)
	}
	s := step{role: roleAssistant, calls: b.ids.assign(turn.Reply.Calls), opaque: turn.Reply.Opaque, rewritten: turn.Rewritten}
	if !isBlank(turn.Reply.Text) {
		s.text = turn.Reply.Text
	}
	for i, call := range s.calls {
		s.calls[i] = portable(call)
		result := Result{Content: missingResult, IsError: true}
		if i < len(turn.Results) {
			result = turn.Results[i]
		}
		result.Content = orEmptyText(result.Content)
		s.results = append(s.results, result)
	}
	b.steps = append(b.steps, s)
}

// portable mends a call that would fail the whole request if it went back as written.
// Its result tells the model what it got wrong.
func portable(call Call) Call {
	call.Tool = cmp.Or(notInToolName.ReplaceAllString(call.Tool, "_"), "unknown")
	call.Tool = call.Tool[:min(len(call.Tool), 64)]
	call.Args = validUnicode(call.Args)
	if !strings.HasPrefix(strings.TrimSpace(call.Args), "{") || !json.Valid([]byte(call.Args)) {
		call.Args = "{}"
	}
	return call
}

func orEmptyText(text string) string {
	if isBlank(text) {
		return emptyText
	}
	return text
}

// labelled returns a result's text for an API that has no flag for a failed call.
func (r Result) labelled() string {
	if r.IsError {
		return "Error: " + r.Content
	}
	return r.Content
}

func (i Image) base64() string { return base64.StdEncoding.EncodeToString(i.Data) }

func (i Image) dataURL() string { return "data:" + i.MediaType + ";base64," + i.base64() }

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
