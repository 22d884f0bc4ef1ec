package model

import (
	"bytes"
	"regexp"
	"slices"
	"unicode/utf8"
)

var (
	jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// endsInHighSurrogate allows for escaped backslashes before the escape.
	endsInHighSurrogate    = regexp.MustCompile(`(?:^|[^\\])(?:\\\\)*\\u[dD][89abAB][[:xdigit:]]{2}$`)
	startsWithLowSurrogate = regexp.MustCompile(`^\\u[dD][c-fC-F]`)
)

// characterJoiner fixes characters that a server has split over a stream's events, between the
// halves of a surrogate pair or the bytes of UTF-8. Decoded apart, each part would be U+FFFD.
// It works on the events' JSON, so it covers text, arguments and reasoning in every API.
type characterJoiner struct {
	// starts holds the unfinished characters with which an earlier event's strings ended.
	starts [][]byte
}

// join returns an event in which each split character is in the string that finishes it.
func (j *characterJoiner) join(event []byte) []byte {
	if utf8.Valid(event) && !bytes.Contains(event, []byte(`\ud`)) && !bytes.Contains(event, []byte(`\uD`)) {
		return event
	}
	var starts [][]byte
	event = jsonString.ReplaceAllFunc(event, func(quoted []byte) []byte {
		text := quoted[1 : len(quoted)-1]
		if len(j.starts) > 0 && startsInsideCharacter(text) {
			text = slices.Concat(j.starts[0], text)
			j.starts = j.starts[1:]
		}
		whole := len(text) - unfinishedLength(text)
		if whole < len(text) {
			starts = append(starts, bytes.Clone(text[whole:]))
		}
		return slices.Concat([]byte(`"`), text[:whole], []byte(`"`))
	})
	if len(starts) > 0 {
		j.starts = starts
	}
	return event
}

func startsInsideCharacter(text []byte) bool {
	return len(text) > 0 && !utf8.RuneStart(text[0]) || startsWithLowSurrogate.Match(text)
}

// unfinishedLength returns how many bytes at a string's end only start a character.
func unfinishedLength(text []byte) int {
	if endsInHighSurrogate.Match(text) {
		return len(`\ud800`)
	}
	for n := 1; n < utf8.UTFMax && n <= len(text); n++ {
		if end := text[len(text)-n:]; utf8.RuneStart(end[0]) && !utf8.FullRune(end) {
			return n
		}
	}
	return 0
}
