package template

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// JSON fills the strings of a document, and keeps its keys and their order. A
// string that is one reference takes the value's type and its exact digits, and
// its key is left out when it refers to an argument that was not given. An empty
// template gives an empty result.
func JSON(tmpl json.RawMessage, scope Scope) (json.RawMessage, error) {
	if len(tmpl) == 0 {
		return nil, nil
	}
	if !json.Valid(tmpl) {
		return nil, fault.New(fault.InvalidJSON, "the template is not valid JSON")
	}
	f := filler{scope: scope}
	if err := f.value(bytes.TrimSpace(tmpl)); err != nil {
		return nil, err
	}
	return f.out.Bytes(), nil
}

type filler struct {
	scope Scope
	out   bytes.Buffer
}

func (f *filler) value(tmpl json.RawMessage) error {
	switch tmpl[0] {
	case '{':
		return f.object(tmpl)
	case '[':
		return f.array(tmpl)
	case '"':
		return f.text(asText(tmpl))
	}
	f.out.Write(tmpl)
	return nil
}

func (f *filler) object(tmpl json.RawMessage) error {
	dec := json.NewDecoder(bytes.NewReader(tmpl))
	if _, err := dec.Token(); err != nil {
		return err
	}
	f.out.WriteByte('{')
	for comma := ""; dec.More(); {
		key, err := dec.Token()
		if err != nil {
			return err
		}
		var member json.RawMessage
		if err := dec.Decode(&member); err != nil {
			return err
		}
		if member[0] == '"' && Omitted(asText(member), f.scope) {
			continue
		}
		f.out.WriteString(comma)
		comma = ","
		if err := f.encode(key); err != nil {
			return err
		}
		f.out.WriteByte(':')
		if err := f.value(member); err != nil {
			return err
		}
	}
	return f.out.WriteByte('}')
}

func (f *filler) array(tmpl json.RawMessage) error {
	var items []json.RawMessage
	if err := json.Unmarshal(tmpl, &items); err != nil {
		return err
	}
	f.out.WriteByte('[')
	for i, item := range items {
		if i > 0 {
			f.out.WriteByte(',')
		}
		if err := f.value(item); err != nil {
			return err
		}
	}
	return f.out.WriteByte(']')
}

func (f *filler) text(tmpl string) error {
	if ref := wholeRef(tmpl); ref != "" {
		value, ok := f.scope.lookup(ref)
		if !ok {
			return missing(ref)
		}
		return json.Compact(&f.out, value)
	}
	text, err := Text(tmpl, f.scope)
	if err != nil {
		return err
	}
	return f.encode(text)
}

func (f *filler) encode(value any) error {
	enc := json.NewEncoder(&f.out)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(value); err != nil {
		return err
	}
	f.out.Truncate(f.out.Len() - len("\n"))
	return nil
}

// Refs returns the references in the strings of a document, in order and without repeats. Each
// is written with dots alone, as in "before.items.0.id".
func Refs(tmpl json.RawMessage) (refs []string) {
	for dec := json.NewDecoder(bytes.NewReader(tmpl)); ; {
		token, err := dec.Token()
		if err != nil {
			return refs
		}
		text, _ := token.(string)
		parts, _ := parse(text) // A malformed string has none.
		for _, part := range parts {
			paths, _ := sources(part.Ref)
			for _, path := range paths {
				if ref := strings.Join(steps(path), "."); ref != "" && !slices.Contains(refs, ref) {
					refs = append(refs, ref)
				}
			}
		}
	}
}
