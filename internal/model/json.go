package model

import (
	"encoding/json"
	"regexp"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// member returns the value at a path, or nil.
func member(doc json.RawMessage, path string) json.RawMessage {
	value, _ := template.Lookup(doc, path)
	return value
}

// field returns the string at a path, or nothing.
func field(doc json.RawMessage, path string) string {
	return stringOf(member(doc, path))
}

// stringOf returns a JSON string's text, and nothing for any other value.
func stringOf(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		return ""
	}
	return text
}

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

// encode takes only strings, numbers, valid JSON and collections of them, which
// always encode.
func encode(value any) json.RawMessage {
	encoded, _ := record.Encode(value)
	return encoded
}

// surrogates matches an escaped backslash, so that a "u" after it is not misread, or
// else the escapes of a surrogate pair, or else half of one.
var surrogates = regexp.MustCompile(`\\(?:\\|u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|u[dD][89a-fA-F][[:xdigit:]]{2})`)

// validUnicode replaces, in JSON text, bytes that are not UTF-8 and escapes that are half
// of a surrogate pair. Go lets both through in raw JSON, and providers refuse the request.
func validUnicode(doc string) string {
	return surrogates.ReplaceAllStringFunc(strings.ToValidUTF8(doc, "\uFFFD"), func(escape string) string {
		if len(escape) == len(`\ud800`) {
			return `\ufffd`
		}
		return escape
	})
}

// mergePatch applies a JSON merge patch (RFC 7386): objects are merged, null removes a
// member, and any other value replaces it. Numbers keep their digits.
func mergePatch(doc, patch json.RawMessage) json.RawMessage {
	var changes, members map[string]json.RawMessage
	if json.Unmarshal(patch, &changes) != nil || changes == nil {
		return patch
	}
	if json.Unmarshal(doc, &members) != nil || members == nil {
		members = map[string]json.RawMessage{}
	}
	patchMembers(members, changes)
	return encode(members)
}

func patchMembers(members, changes map[string]json.RawMessage) {
	for name, change := range changes {
		if isNull(change) {
			delete(members, name)
		} else {
			members[name] = mergePatch(members[name], change)
		}
	}
}
