package record

import (
	"bytes"
	"encoding/json"
	"maps"
	"unicode/utf8"
)

// Request is an HTTP request as a plugin wrote it. It holds no secret.
type Request struct {
	Method  string            `json:"method"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    []byte            `json:"body,omitempty"`
}

// Response is a service's answer, bounded and with secrets redacted. Header
// names are lower case.
type Response struct {
	Status  int               `json:"status"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    []byte            `json:"body,omitempty"`
}

// JSON returns {status, headers, body}. The body is parsed when it is JSON, and
// is otherwise a string, with U+FFFD for bytes that are not UTF-8.
func (r Response) JSON() json.RawMessage {
	doc := struct {
		Status  int               `json:"status"`
		Headers map[string]string `json:"headers"`
		Body    any               `json:"body"`
	}{r.Status, map[string]string{}, string(r.Body)}
	maps.Copy(doc.Headers, r.Headers)
	if utf8.Valid(r.Body) && json.Valid(r.Body) {
		doc.Body = json.RawMessage(r.Body)
	}
	var out bytes.Buffer
	enc := json.NewEncoder(&out)
	enc.SetEscapeHTML(false)
	_ = enc.Encode(doc) // Strings and valid JSON always encode.
	return bytes.TrimSpace(out.Bytes())
}
