package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// Redact replaces each copy of a known secret in text: plain, JSON-escaped,
// URL-escaped or in base64.
func (s *Store) Redact(text string) string {
	redacted, _ := s.current().redact(text)
	return redacted
}

// RedactBytes is Redact for bytes. It never changes data, and returns it as it
// is when it holds no secret.
func (s *Store) RedactBytes(data []byte) []byte {
	known := s.current()
	if len(known) == 0 {
		return data
	}
	if redacted, changed := known.redact(string(data)); changed {
		return []byte(redacted)
	}
	return data
}

// RedactJSON redacts the strings and keys of a document, and any number that is
// a secret. The result is valid JSON, and every other byte stays as it was.
// Input that is not JSON is redacted as text.
//
// A []byte field marshals as base64, which does not decode once redacted, so
// redact such bytes before marshalling them.
func (s *Store) RedactJSON(doc json.RawMessage) json.RawMessage {
	known := s.current()
	if len(known) == 0 {
		return doc
	}
	if !json.Valid(doc) {
		return s.RedactBytes(doc)
	}
	var out []byte
	copied := 0
	for start := 0; start < len(doc); {
		end := tokenEnd(doc, start)
		if token, changed := known.redactToken(doc[start:end]); changed {
			out = append(append(out, doc[copied:start]...), token...)
			copied = end
		}
		start = end
	}
	if out == nil {
		return doc
	}
	return append(out, doc[copied:]...)
}

// tokenEnd returns where the string or number at start ends in a valid
// document. Any other byte counts as a token of its own.
func tokenEnd(doc []byte, start int) int {
	end := start + 1
	switch c := doc[start]; {
	case c == '"':
		for ; doc[end] != '"'; end++ {
			if doc[end] == '\\' {
				end++
			}
		}
		return end + 1
	case c == '-' || '0' <= c && c <= '9':
		for end < len(doc) && strings.IndexByte("0123456789+-.eE", doc[end]) >= 0 {
			end++
		}
	}
	return end
}

func (n needles) redactToken(token []byte) ([]byte, bool) {
	if len(token) < MinLength {
		return nil, false
	}
	if token[0] != '"' {
		return []byte(`"` + Redacted + `"`), slices.Contains(n, string(token))
	}
	text := string(token[1 : len(token)-1])
	if bytes.IndexByte(token, '\\') >= 0 {
		_ = json.Unmarshal(token, &text) // The document was checked.
	}
	text, changed := n.redact(text)
	if !changed {
		return nil, false
	}
	quoted, _ := json.Marshal(text) // Every string can be encoded.
	return quoted, true
}

// redact merges copies that overlap, so that no part of either is left.
func (n needles) redact(text string) (string, bool) {
	if len(n) == 0 {
		return text, false
	}
	found := n.find(text, maxLayers)
	if len(found) == 0 {
		return text, false
	}
	slices.SortFunc(found, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for _, s := range found {
		if s.start >= done {
			out.WriteString(text[done:s.start])
			out.WriteString(Redacted)
		}
		done = max(done, s.end)
	}
	out.WriteString(text[done:])
	return out.String(), true
}
