package template

import (
	"encoding/json"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// Key is a filled template that names something, such as a thread.
type Key struct {
	Text string
	// Shape is the template with the names in its braces left out.
	Shape string
	// Values holds what each reference gave. Other values can give the same Text.
	Values []string
}

// KeyOf fills a template. A value that is null, empty, a list or an object could give
// different things one name, so it is refused.
func KeyOf(tmpl string, scope Scope) (Key, error) {
	parts, err := Parts(tmpl, scope)
	if err != nil {
		return Key{}, fault.New(fault.MissingField, "%v", err)
	}
	var key Key
	for _, part := range parts {
		key.Text += part.Text
		if part.Ref == "" {
			key.Shape += part.Text
			continue
		}
		value, _ := scope.lookup(part.Ref)
		if part.Text == "" || len(value) > 0 && strings.ContainsRune("n[{", rune(value[0])) {
			return Key{}, fault.New(fault.InvalidField, "{{%s}} is not a text or a number", part.Ref)
		}
		key.Shape += "{{}}"
		key.Values = append(key.Values, part.Text)
	}
	return key, nil
}

// Joined reports whether the key is made of several values.
func (k Key) Joined() bool { return len(k.Values) > 1 }

// Exact returns a text that no other values give in the same template.
func (k Key) Exact() string {
	if !k.Joined() {
		return k.Text
	}
	list, _ := json.Marshal(k.Values) // Every list of strings can be encoded.
	return string(list)
}
