// Package printable owns what makes a model's or a tool's text safe to show at a
// terminal. It imports nothing of ours.
package printable

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	escape = 0x1b
	bell   = 0x07
)

// Text returns s without terminal control sequences, other control characters and
// the characters that reorder text. Newlines and tabs stay, and bytes that are not
// UTF-8 become U+FFFD.
func Text(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		s = s[size:]
		switch {
		case r == escape && s != "":
			s = afterEscape(s)
		case r >= 0x80 && r <= 0x9f:
			// Each of these is a short form of an escape and one more character.
			s = afterIntroducer(byte(r-0x40), s)
		case r == '\n' || r == '\t':
			out.WriteRune(r)
		case r == '\u2028' || r == '\u2029':
			out.WriteByte('\n')
		case !unicode.IsControl(r) && !reorders(r):
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Line is [Text] on one line, with each run of white space as one space. It is cut
// to most characters, the last of which is then "…". Zero or less cuts nothing.
func Line(s string, most int) string {
	s = strings.Join(strings.Fields(Text(s)), " ")
	if most <= 0 || utf8.RuneCountInString(s) <= most {
		return s
	}
	end := 0
	for range most - 1 {
		_, size := utf8.DecodeRuneInString(s[end:])
		end += size
	}
	return s[:end] + "…"
}

// reorders reports the embeddings, overrides and isolates of the bidirectional algorithm.
func reorders(r rune) bool { return r >= 0x202a && r <= 0x202e || r >= 0x2066 && r <= 0x2069 }

func afterEscape(s string) string {
	if s[0] >= '@' && s[0] <= '_' {
		return afterIntroducer(s[0], s[1:])
	}
	return afterFinal(s, ' ', '/')
}

func afterIntroducer(introducer byte, s string) string {
	switch introducer {
	case '[':
		return afterFinal(s, ' ', '?')
	case ']', 'P', 'X', '^', '_':
		return afterString(s)
	}
	return s
}

// afterFinal skips the bytes from low to high, and the one that ends the sequence.
func afterFinal(s string, low, high byte) string {
	for s != "" && s[0] >= low && s[0] <= high {
		s = s[1:]
	}
	if s != "" && s[0] > high && s[0] <= '~' {
		return s[1:]
	}
	return s
}

// afterString skips a control string. One that does not end on its line stays as
// text, so that it cannot hide what follows.
func afterString(s string) string {
	for i, r := range s {
		switch r {
		case bell:
			return s[i+1:]
		case escape, 0x9c:
			return s[i:]
		case '\n', 0x90, 0x98, 0x9d, 0x9e, 0x9f:
			return s
		}
	}
	return s
}

// Clip cuts text to about limit bytes, and says how much is missing.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return fmt.Sprintf("%s… (%d more bytes)", strings.ToValidUTF8(text[:limit], ""), len(text)-limit)
}

// Code returns text as a Markdown code span of at most about `most` bytes, which also
// fits in a table's cell. A page that reads Markdown shows it as it is.
func Code(text string, most int) string {
	text = strings.NewReplacer("`", "'", "|", "¦").Replace(Short(text, most))
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

// Short is [Line] with a bound in bytes.
func Short(text string, most int) string {
	if len(text) > most {
		text = strings.ToValidUTF8(text[:most], "") + "…"
	}
	return Line(text, 0)
}
