package record

import (
	"encoding/json"
	"maps"
	"mime"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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

// Text returns the body decoded by its byte order mark, or else by the charset that it
// declares, or else as UTF-8. What cannot be decoded becomes U+FFFD.
func (r Response) Text() string {
	_, params, _ := mime.ParseMediaType(r.Headers["content-type"])
	charset, err := htmlindex.Get(params["charset"])
	if err != nil {
		charset = unicode.UTF8
	}
	// These decoders replace bad bytes, and do not fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), r.Body)
	return strings.ToValidUTF8(string(text), "\uFFFD")
}

// JSON returns {status, headers, body}. The body is parsed when it is JSON, and
// is otherwise a string. An MCP server's result has no status.
func (r Response) JSON() json.RawMessage {
	text := r.Text()
	doc := struct {
		Status  int               `json:"status,omitempty"`
		Headers map[string]string `json:"headers"`
		Body    any               `json:"body"`
	}{r.Status, map[string]string{}, text}
	maps.Copy(doc.Headers, r.Headers)
	if json.Valid([]byte(text)) {
		doc.Body = json.RawMessage(text)
	}
	out, _ := Encode(doc) // Strings and valid JSON always encode.
	return out
}
