package modeltest

import (
	"crypto/sha256"
	"encoding/base64"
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
	// prefixes holds the prompt up to the end of each of its blocks.
	prefixes []prefix
	// unreasoned counts the replies and calls that came without what Server.Reason attaches.
	unreasoned int
}

// situation matches the part of a user's message that changes from run to run.
var situation = regexp.MustCompile(`(?s)\[The current situation, from the host\]\n(.*?)\n\[End of the situation\]\n\n`)

func (t *transcript) instruct(text string) {
	t.req.Instructions = text
	t.extend(text)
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
	t.extend(tool.Name + tool.Description + string(tool.InputSchema))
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

func (t *transcript) say(m model.Message) error {
	switch {
	case m.Content == "":
		return fmt.Errorf("a message from the %s is empty", m.Role)
	case t.req.Situation != "":
		return errors.New("the situation is not in the last message")
	case m.Role != "user" && len(m.Images) > 0:
		return fmt.Errorf("a message from the %s has an image", m.Role)
	}
	for _, image := range m.Images {
		t.extend(fmt.Sprintf("%x", sha256.Sum256(image.Data)))
	}
	t.extend(m.Content)
	if at := situation.FindStringSubmatchIndex(m.Content); at != nil && m.Role == "user" {
		t.req.Situation = m.Content[at[2]:at[3]]
		m.Content = m.Content[:at[0]] + m.Content[at[1]:]
	}
	m.Turns, t.req.Turns = t.req.Turns, nil
	t.req.Messages = append(t.req.Messages, m)
	return t.speak(m.Role)
}

func readImage(mediaType, encoded string) (model.Image, error) {
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(data) == 0 || !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return model.Image{}, fmt.Errorf("an image of type %q is not valid", mediaType)
	}
	return model.Image{MediaType: mediaType, Data: data}, nil
}

func readDataURL(url string) (model.Image, error) {
	mediaType, encoded, _ := strings.Cut(strings.TrimPrefix(url, "data:"), ";base64,")
	return readImage(mediaType, encoded)
}

func (t *transcript) call(reply model.Reply) error {
	if err := t.speak("assistant"); err != nil {
		return err
	}
	if reply.Text != "" {
		t.extend(reply.Text)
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
		t.extend(call.Tool + call.Args)
	}
	t.req.Turns, t.waiting = append(t.req.Turns, model.Turn{Reply: reply}), reply.Calls
	return nil
}

func (t *transcript) result(id string, result model.Result) error {
	if len(t.waiting) == 0 || t.waiting[0].ID != id {
		return fmt.Errorf("the result for %q has no call before it", id)
	}
	t.extend(result.Content)
	turn := &t.req.Turns[len(t.req.Turns)-1]
	turn.Results, t.waiting, t.last = append(turn.Results, result), t.waiting[1:], "user"
	return nil
}

// end checks that it is the assistant's turn.
func (t *transcript) end() error { return t.speak("assistant") }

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
