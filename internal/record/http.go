package record

import (
	"bytes"
	"encoding/json"
	"maps"
	"mime"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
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
	// Note is what an MCP server said beside its result.
	Note string `json:"note,omitempty"`
	// Rows is what a database captured, until the effect has it.
	Rows *Rows `json:"-"`
}

// Text returns the body decoded by its byte order mark, or else by the charset that it
// declares, or else as UTF-8. What cannot be decoded becomes U+FFFD.
func (r Response) Text() string {
	_, params, _ := mime.ParseMediaType(r.Headers["content-type"])
	charset, err := htmlindex.Get(params["charset"])
	// Many servers add "ISO-8859-1" to whatever they send.
	if err != nil || charset == charmap.Windows1252 && utf8.Valid(r.Body) {
		charset = unicode.UTF8
	}
	// These decoders replace bad bytes, and do not fail.
	text, _, _ := transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), r.Body)
	return strings.ToValidUTF8(string(text), "\uFFFD")
}

// AsUTF8 returns the response with its body as Text gives it, and headers that say so. A body
// that is not text, or that has neither a byte order mark nor another charset, stays as it is.
func (r Response) AsUTF8() Response {
	mediaType, params, err := mime.ParseMediaType(r.Headers["content-type"])
	if err != nil {
		return r
	}
	charset, err := htmlindex.Get(params["charset"])
	declared := err == nil && charset != unicode.UTF8
	if !isTextType(mediaType) || !declared && !hasByteOrderMark(r.Body) {
		return r
	}
	r.Body = []byte(r.Text())
	params["charset"] = "utf-8"
	r.Headers = maps.Clone(r.Headers)
	r.Headers["content-type"] = mime.FormatMediaType(mediaType, params)
	if r.Headers["content-length"] != "" {
		r.Headers["content-length"] = strconv.Itoa(len(r.Body))
	}
	return r
}

func isTextType(mediaType string) bool {
	for _, ending := range []string{"json", "xml", "javascript", "yaml", "csv", "urlencoded"} {
		if strings.HasSuffix(mediaType, ending) {
			return true
		}
	}
	return strings.HasPrefix(mediaType, "text/")
}

func hasByteOrderMark(body []byte) bool {
	return bytes.HasPrefix(body, []byte("\xef\xbb\xbf")) || bytes.HasPrefix(body, []byte("\xff\xfe")) || bytes.HasPrefix(body, []byte("\xfe\xff"))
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
