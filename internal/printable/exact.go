package printable

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// This file is for text in which every character matters, so that none may be dropped.

// unseen reports a character that a terminal would act on rather than show.
func unseen(r rune) bool {
	return unicode.IsControl(r) || reorders(r) || r == '\u2028' || r == '\u2029'
}

// Path returns a file's name on one line. One that could be misread is quoted as git quotes it.
func Path(name string) string {
	var out strings.Builder
	for _, r := range name {
		switch short := strings.IndexRune("\"\\\n\t", r); {
		case short >= 0:
			out.WriteString(`\` + `"\nt`[short:short+1])
		case unseen(r) || unicode.IsSpace(r) && r != ' ':
			for _, b := range []byte(string(r)) {
				fmt.Fprintf(&out, `\%03o`, b)
			}
		default:
			out.WriteRune(r)
		}
	}
	if out.Len() == len(name) && strings.TrimSpace(name) == name {
		return name
	}
	return `"` + out.String() + `"`
}

// Visible is [Text] with a mark such as <U+001B> where that would drop something. A carriage
// return stays if it ends its line.
func Visible(s string) string {
	var out strings.Builder
	out.Grow(len(s))
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&out, "<%02X>", s[0])
		case unseen(r) && r != '\n' && r != '\t' && !strings.HasPrefix(s, "\r\n"):
			fmt.Fprintf(&out, "<%U>", r)
		default:
			out.WriteRune(r)
		}
		s = s[size:]
	}
	return out.String()
}
