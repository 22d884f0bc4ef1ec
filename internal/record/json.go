package record

import (
	"bytes"
	"encoding/json"
	"regexp"

	"github.com/unstitch-dev/unstitch/internal/printable"
)

// Encode returns a value as compact JSON that keeps raw members as they are. It
// fails only for a raw member that is not JSON.
func Encode(value any) (json.RawMessage, error) {
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	err := enc.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Quote returns text as a JSON string.
func Quote(text string) json.RawMessage {
	quoted, _ := Encode(text)
	return quoted
}

// Plain returns a JSON string's text, and any other value as it is written.
func Plain(value json.RawMessage) string {
	var text string
	if len(value) > 0 && value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// jsonString matches a string in JSON text.
var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// Shorten shortens the long strings in a JSON text, so that none pushes a key out of
// sight.
func Shorten(args json.RawMessage, most int) string {
	return jsonString.ReplaceAllStringFunc(string(args), func(quoted string) string {
		if len(quoted) <= most+len(`""`) {
			return quoted
		}
		return string(Quote(printable.Clip(Plain(json.RawMessage(quoted)), most)))
	})
}
