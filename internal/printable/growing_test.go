package printable

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAGrowingTextNeverTakesAnythingBack(t *testing.T) {
	pieces := []string{"a", "é", "\n", "\x1b", "[", "2J", "]0;", "\a", `\`, "\u009b", "\u009d", "\u202e", "\r"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var text, shown string
		for range 12 {
			text += pieces[random.IntN(len(pieces))]
			now := Growing(text)
			if !strings.HasPrefix(now, shown) || !strings.HasPrefix(Text(text), now) {
				t.Fatalf("%q shows as %q, after %q, and whole as %q", text, now, shown, Text(text))
			}
			shown = now
		}
	}
	if got := Growing("one\x1b[1m two\nthree \x1b]0;ti"); got != "one two\nthree " {
		t.Errorf("got %q", got)
	}
}
