package render

import (
	"strings"
	"testing"
)

func TestLiveText(t *testing.T) {
	terminal := func() (width, height int) { return 10, 3 }
	for _, c := range []struct {
		name       string
		size       func() (int, int)
		steps      []string
		end, wants string
	}{
		{"it grows", terminal, []string{"He", "Hello\n"}, "Hello\nworld", "Hello\nworld\n"},
		{"a split control sequence", terminal, []string{"a\x1b]0;ti", "a\x1b]0;title\ab"}, "a\x1b]0;title\ab!", "ab!\n"},
		{"a retry", terminal, []string{"Wrong", "Ri"}, "Right", "Wrong\r\x1b[JRight\n"},
		{"a full row", terminal, []string{"0123456789"}, "x", "0123456789\r\x1b[Jx\n"},
		{"wrapped rows", terminal, []string{"a日本語日本\nb"}, "x", "a日本語日本\nb\r\x1b[2A\x1b[Jx\n"},
		{"a tab", terminal, []string{"a\tbcd"}, "x", "a\tbcd\r\x1b[1A\x1b[Jx\n"},
		{"rows that have scrolled away", terminal, []string{"1\n2\n3\n4"}, "x", "1\n2\n3\n4\n" + withdrawn + "\nx\n"},
		{"no terminal", nil, []string{"Wrong"}, "Right", "Wrong\n" + withdrawn + "\nRight\n"},
	} {
		var out strings.Builder
		live := New(&out).Live(c.size)
		for _, text := range c.steps {
			live.Show(text)
		}
		live.End(c.end)
		if out.String() != c.wants {
			t.Errorf("%s: got %q, want %q", c.name, out.String(), c.wants)
		}
	}
}
