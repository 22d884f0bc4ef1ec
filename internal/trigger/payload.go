package trigger

import (
	"bytes"
	"encoding/json"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
)

const (
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
)

func mediaType(h http.Header) string {
	name, _, _ := mime.ParseMediaType(h.Get("Content-Type"))
	return name
}

// payloadOf goes by the body before its label, since curl and many scripts call
// everything a form.
func payloadOf(h http.Header, body []byte) (json.RawMessage, error) {
	if coding := h.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, fault.New(fault.InvalidField, "the body must not be compressed")
	}
	kind, params, _ := mime.ParseMediaType(h.Get("Content-Type"))
	if kind == multipartType {
		return multipartPayload(body, params["boundary"])
	}
	text, err := decodeText(body, params["charset"])
	if err != nil {
		return nil, err
	}
	if json.Valid(text) {
		return bytes.TrimSpace(text), nil
	}
	// A real form has no raw spaces, so "set x=1" stays text.
	if form := strings.TrimSpace(string(text)); kind == formType && strings.Contains(form, "=") && !strings.ContainsAny(form, " \n") {
		if values, err := url.ParseQuery(form); err == nil {
			return formPayload(values)
		}
	}
	return record.Encode(string(text))
}

// decodeText follows a byte order mark, or else the charset if the body is not UTF-8.
func decodeText(body []byte, charset string) ([]byte, error) {
	fallback := encoding.Nop
	if named, err := htmlindex.Get(charset); err == nil && named != unicode.UTF8 && (!utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0) {
		fallback = named
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(fallback.NewDecoder()), body)
	if err != nil || !utf8.Valid(text) {
		return nil, fault.New(fault.InvalidField, "the body is not UTF-8 text, and Content-Type names no other charset")
	}
	return text, nil
}

// multipartPayload keeps a file's name, and not its content.
func multipartPayload(body []byte, boundary string) (json.RawMessage, error) {
	form, err := multipart.NewReader(bytes.NewReader(body), boundary).ReadForm(maxBodyBytes)
	if err != nil {
		return nil, fault.New(fault.InvalidField, "the body is not a valid multipart form")
	}
	defer func() { _ = form.RemoveAll() }()
	for name, files := range form.File {
		for _, file := range files {
			form.Value[name] = append(form.Value[name], file.Filename)
		}
	}
	return formPayload(form.Value)
}

// formPayload makes a list of a field that is repeated.
func formPayload(values map[string][]string) (json.RawMessage, error) {
	object := map[string]any{}
	for name, all := range values {
		object[name] = all
		if len(all) == 1 {
			object[name] = all[0]
		}
	}
	return record.Encode(object)
}

// matches reports whether every path has its value. A list also stands for any
// one of its items.
func matches(payload json.RawMessage, filter map[string]json.RawMessage) bool {
	for path, want := range filter {
		got, ok := template.Lookup(payload, path)
		if !ok || !template.Equal(got, want) && !isAmong(got, want) {
			return false
		}
	}
	return true
}

func isAmong(value, list json.RawMessage) bool {
	var choices []json.RawMessage
	return json.Unmarshal(list, &choices) == nil &&
		slices.ContainsFunc(choices, func(choice json.RawMessage) bool { return template.Equal(value, choice) })
}
