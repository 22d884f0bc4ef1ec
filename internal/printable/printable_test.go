package printable

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func TestText(t *testing.T) {
	for name, c := range map[string]struct{ in, want string }{
		"plain text":         {"a\tb\nc é 👩‍👧 שלום", "a\tb\nc é 👩‍👧 שלום"},
		"colour":             {"\x1b[1;31mred\x1b[0m", "red"},
		"private mode":       {"a\x1b[?1049hb", "ab"},
		"title":              {"a\x1b]0;title\x07b", "ab"},
		"link":               {"\x1b]8;;http://example.com\x1b\\text\x1b]8;;\x1b\\", "text"},
		"device string":      {"a\x1bPq#0\x1b\\b", "ab"},
		"short forms":        {"a\u009b2Jb\u009d0;t\u009cc", "abc"},
		"reset and charset":  {"a\x1bcb\x1b(0c", "abc"},
		"unfinished string":  {"a\x1b]0;b\nc", "a0;b\nc"},
		"unfinished escape":  {"a\x1b", "a"},
		"overwriting":        {"safe\rrm\b\x00\x7f\r\n", "saferm\n"},
		"reordering":         {"a\u202eb\u2066c\u2069", "abc"},
		"bytes that are bad": {"a\x9bb", "a\uFFFDb"},
	} {
		if got := Text(c.in); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestLine(t *testing.T) {
	for _, c := range []struct {
		in   string
		most int
		want string
	}{
		{" a\n\n b\t\x1b[31mc ", 0, "a b c"},
		{"héllo", 5, "héllo"},
		{"héllo!", 5, "héll…"},
		{"ab", 1, "…"},
	} {
		if got := Line(c.in, c.most); got != c.want {
			t.Errorf("Line(%q, %d) = %q, want %q", c.in, c.most, got, c.want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("a\x1b\x1b[[31m\x1b]0;\u009b\xc2\x1b[m\x9b")
	f.Fuzz(func(t *testing.T, s string) {
		got := Text(s)
		unsafe := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' || reorders(r) }
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unsafe) || Text(got) != got {
			t.Errorf("Text(%q) = %q", s, got)
		}
	})
}
