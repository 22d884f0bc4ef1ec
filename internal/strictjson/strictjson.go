// Package strictjson owns the reading of JSON that people send: what is wrong is
// named, and nothing is silently dropped. It imports only fault.
package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// MaxDepth is how deeply a value may nest.
const MaxDepth = 100

// Decode fills a pointer to a struct from an object. An empty body, or null, is an
// empty object.
func Decode(body []byte, into any) error {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff")))
	if len(body) == 0 {
		return nil
	}
	if err := Check(body); err != nil {
		return err
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(body, &members) != nil {
		return fault.New(fault.InvalidJSON, "the body is not a JSON object").WithHint(`Send an object, such as {"key": "value"}.`)
	}
	known := fields(reflect.TypeOf(into).Elem())
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !slices.Contains(known, name) {
			return fault.New(fault.UnknownField, "unknown field %.60q", name).WithHint("The fields are: %s.", strings.Join(known, ", "))
		}
	}
	err := json.Unmarshal(body, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fault.New(fault.InvalidField, "%s must be %s, not %.40s", wrong.Field, kind(wrong.Type), wrong.Value)
	}
	if err != nil {
		return fault.New(fault.InvalidField, "%v", err)
	}
	return nil
}

// Check reports a value that is not JSON in UTF-8, or nests too deeply.
func Check(value []byte) error {
	depth, quoted := 0, false
	for i := 0; i < len(value); i++ {
		switch b := value[i]; {
		case quoted && b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case !quoted && (b == '[' || b == '{'):
			depth++
			if depth > MaxDepth {
				return fault.New(fault.TooLarge, "the JSON nests deeper than %d levels", MaxDepth).WithHint("Flatten it.")
			}
		case !quoted && (b == ']' || b == '}'):
			depth--
		}
	}
	if !utf8.Valid(value) {
		return fault.New(fault.InvalidJSON, "the JSON is not valid UTF-8")
	}
	if !json.Valid(value) {
		return fault.New(fault.InvalidJSON, "the JSON is not valid: %v", json.Unmarshal(value, &struct{}{}))
	}
	return nil
}

// Ambiguous reports whether an object in a value has two keys that differ at most
// in case. Parsers disagree on which of them counts.
func Ambiguous(value []byte) bool { return ambiguous(json.NewDecoder(bytes.NewReader(value))) }

func ambiguous(dec *json.Decoder) bool {
	dec.UseNumber()
	open, err := dec.Token()
	if open != json.Delim('{') && open != json.Delim('[') {
		return err != nil
	}
	seen := map[string]bool{}
	for dec.More() {
		if open == json.Delim('{') {
			token, _ := dec.Token()
			key, _ := token.(string)
			folded := strings.ToLower(strings.ToUpper(key))
			if seen[folded] {
				return true
			}
			seen[folded] = true
		}
		if ambiguous(dec) {
			return true
		}
	}
	_, err = dec.Token()
	return err != nil
}

func fields(t reflect.Type) []string {
	var names []string
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			names = append(names, name)
		}
	}
	return names
}

func kind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}
