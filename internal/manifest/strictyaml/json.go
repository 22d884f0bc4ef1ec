package strictyaml

import (
	"bytes"
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/unstitch-dev/unstitch/internal/lazy"
)

var jsonNumber = lazy.Regexp(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// JSON returns the value as compact JSON, or nil if its key is missing. Keys
// keep their order, and numbers their digits: none passes through a float.
func (n Node) JSON() json.RawMessage {
	if n.y == nil {
		return nil
	}
	var b bytes.Buffer
	n.writeJSON(&b)
	return b.Bytes()
}

// Number returns a number as it was written.
func (n Node) Number() json.Number {
	s, _ := n.scalar("a number")
	if !jsonNumber().MatchString(s) {
		n.Fail("must be a number, not %s", Quote(s)).Hint("Write plain digits, as in 5000 or 49.90.")
		return "0"
	}
	return json.Number(s)
}

func (n Node) writeJSON(b *bytes.Buffer) {
	switch {
	case !n.IsSet():
		b.WriteString("null")
	case n.IsMapping():
		b.WriteByte('{')
		for i, e := range n.Entries() {
			if i > 0 {
				b.WriteByte(',')
			}
			writeString(b, e.Key)
			b.WriteByte(':')
			e.Value.writeJSON(b)
		}
		b.WriteByte('}')
	case n.IsList():
		b.WriteByte('[')
		for i, item := range n.List() {
			if i > 0 {
				b.WriteByte(',')
			}
			item.writeJSON(b)
		}
		b.WriteByte(']')
	default:
		n.writeScalar(b)
	}
}

func (n Node) writeScalar(b *bytes.Buffer) {
	text, tag := n.Text(), n.y.ShortTag()
	numeric := tag == "!!int" || tag == "!!float"
	switch {
	// The parser calls a number that overflows a float a string; its style tells.
	case jsonNumber().MatchString(text) && (numeric || n.y.Style == yaml.Style(0)):
		b.WriteString(text)
	case numeric:
		// 01234 may be octal, decimal or a postcode, and +4930 a telephone number.
		n.Fail("is %s, which could be a number or text", Quote(text)).
			Hint("Quote it to keep it as text, or write the number as JSON does, as in 1234 or 0.5.")
		b.WriteString("null")
	case tag == "!!bool":
		if n.Bool(false) {
			b.WriteString("true")
		} else {
			b.WriteString("false")
		}
	default:
		writeString(b, text)
	}
}

func writeString(b *bytes.Buffer, s string) {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // A string always encodes.
	b.WriteString(strings.TrimSuffix(quoted.String(), "\n"))
}
