package printable

import "strings"

// Growing is [Text] for a text that has more to come. It leaves out the end of the last
// line from where a control sequence begins, so its result only ever grows.
func Growing(s string) string {
	lastLine := strings.LastIndexByte(s, '\n') + 1
	start := strings.IndexFunc(s[lastLine:], func(r rune) bool { return r == escape || r >= 0x80 && r <= 0x9f })
	if start >= 0 {
		s = s[:lastLine+start]
	}
	return Text(s)
}
