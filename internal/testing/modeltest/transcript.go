package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/unstitch-dev/unstitch/internal/model"
)

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// transcript builds a request message by message, under the rules that the
// providers share.
type transcript struct {
	req model.Request
	// waiting holds the calls that have no result yet, in order.
	waiting []model.Call
	ids     []string
	last    string
}

func (t *transcript) offer(tool model.Tool) error {
	var schema struct {
		Type                string
		Properties          json.RawMessage
		OneOf, AnyOf, AllOf json.RawMessage
	}
	switch err := json.Unmarshal(tool.InputSchema, &schema); {
	case !toolName.MatchString(tool.Name):
		return fmt.Errorf("the tool name %q is not portable", tool.Name)
	case err != nil, schema.Type != "object", schema.Properties == nil, schema.OneOf != nil, schema.AnyOf != nil, schema.AllOf != nil:
		return fmt.Errorf("the schema of %s is not a plain object schema", tool.Name)
	}
	t.req.Tools = append(t.req.Tools, tool)
	return nil
}

// speak holds the roles to the strictest chat templates, which need them to alternate.
func (t *transcript) speak(role string) error {
	switch {
	case len(t.waiting) > 0:
		return fmt.Errorf("the call %s has no result after it", t.waiting[0].ID)
	case role != "user" && role != "assistant":
		return fmt.Errorf("a %s message is in mid-conversation", role)
	case role == t.last, t.last == "" && role != "user":
		return errors.New("the roles do not alternate, starting with user")
	}
	t.last = role
	return nil
}

func (t *transcript) say(role, text string) error {
	if text == "" {
		return fmt.Errorf("a message from the %s is empty", role)
	}
	t.req.Messages = append(t.req.Messages, model.Message{Role: role, Content: text})
	return t.speak(role)
}

func (t *transcript) call(reply model.Reply) error {
	if err := t.speak("assistant"); err != nil {
		return err
	}
	for _, call := range reply.Calls {
		var args map[string]json.RawMessage
		switch {
		case call.ID == "" || slices.Contains(t.ids, call.ID):
			return fmt.Errorf("the call id %q is empty or repeated", call.ID)
		case !toolName.MatchString(call.Tool):
			return fmt.Errorf("the tool name %q is not portable", call.Tool)
		case json.Unmarshal([]byte(call.Args), &args) != nil || args == nil:
			return fmt.Errorf("the arguments of %s are not an object", call.ID)
		}
		if err := checkUnicode(call.Args); err != nil {
			return err
		}
		t.ids = append(t.ids, call.ID)
	}
	t.req.Turns, t.waiting = append(t.req.Turns, model.Turn{Reply: reply}), reply.Calls
	return nil
}

func (t *transcript) result(id string, result model.Result) error {
	if len(t.waiting) == 0 || t.waiting[0].ID != id {
		return fmt.Errorf("the result for %q has no call before it", id)
	}
	turn := &t.req.Turns[len(t.req.Turns)-1]
	turn.Results, t.waiting, t.last = append(turn.Results, result), t.waiting[1:], "user"
	return nil
}

// end checks that it is the assistant's turn.
func (t *transcript) end() (model.Request, error) { return t.req, t.speak("assistant") }

var jsonEscape = regexp.MustCompile(`(\\u[[:xdigit:]]{4})+|\\.`)

// checkUnicode refuses JSON text that is not UTF-8, or that escapes half of a surrogate pair.
func checkUnicode(doc string) error {
	if !utf8.ValidString(doc) {
		return errors.New("the request is not UTF-8")
	}
	for _, escapes := range jsonEscape.FindAllString(doc, -1) {
		var text string
		_ = json.Unmarshal([]byte(`"`+escapes+`"`), &text) // A bad escape fails the whole request later.
		if strings.Count(text, "\uFFFD") > strings.Count(strings.ToLower(escapes), `\ufffd`) {
			return fmt.Errorf("%s holds half of a surrogate pair", escapes)
		}
	}
	return nil
}
