package merge

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	const conflict = "conflict"
	// A space stands for a line feed.
	for name, c := range map[string]struct{ base, ours, theirs, want string }{
		"apart":                 {"a b c ", "A b c ", "a b C ", "A b C "},
		"neighbours":            {"a b ", "A b ", "a B ", "A B "},
		"one line":              {"a b ", "A b ", "x b ", conflict},
		"the same edit":         {"a b c ", "A b c ", "A b C ", "A b C "},
		"edit and deletion":     {"a b c ", "a c ", "a B c ", conflict},
		"append after deletion": {"a b ", "a ", "a b c ", "a c "},
		"insert in deletion":    {"a b c d ", "a d ", "a b x c d ", conflict},
		"two insertions":        {"a ", "a b ", "a c ", conflict},
		"doubled insertion":     {"a c ", "a b c ", "a b C ", conflict},
		"repeated lines":        {"a x x b c ", "a x b c ", "a x b C ", "a x b C "},
		"no last line feed":     {"a b c", "A b c", "a b C", "A b C"},
		"joined lines":          {"a ", "a", "a b ", conflict},
		"carriage returns":      {"a\r b\r ", "A\r b\r ", "a\r B\r ", "A\r B\r "},
		"latin-1":               {"\xe9 b ", "\xe8 b ", "\xe9 B ", "\xe8 B "},
		"emptied":               {"a b ", "b ", "a ", ""},
	} {
		text := func(s string) []byte { return []byte(strings.ReplaceAll(s, " ", "\n")) }
		for _, sides := range [][2]string{{c.ours, c.theirs}, {c.theirs, c.ours}} {
			got, ok := Text(text(c.base), text(sides[0]), text(sides[1]))
			if ok != (c.want != conflict) || ok && !bytes.Equal(got, text(c.want)) {
				t.Errorf("%s: got %q, %v", name, got, ok)
			}
		}
	}
}

func TestManyEditsStayApart(t *testing.T) {
	var base, ours, theirs, want []byte
	for i := range 3000 {
		line, changed := fmt.Sprintln("line", i), fmt.Sprintln("changed", i)
		pick := map[bool]string{false: line, true: changed}
		base = append(base, line...)
		ours = append(ours, pick[i%4 == 0]...)
		theirs = append(theirs, pick[i%4 == 2]...)
		want = append(want, pick[i%2 == 0]...)
	}
	if got, ok := Text(base, ours, theirs); !ok || !bytes.Equal(got, want) {
		t.Errorf("merged: %v", ok)
	}
}

func TestMergeLaws(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func() []byte {
		var out []byte
		for range random.IntN(12) {
			out = append(out, byte('a'+random.IntN(6)), '\n')
		}
		return out[:max(len(out)-random.IntN(2), 0)]
	}
	for range 3000 {
		base, a, b := text(), text(), text()
		for _, other := range [][]byte{base, a} {
			if got, ok := Text(base, a, other); !ok || !bytes.Equal(got, a) {
				t.Fatalf("%q to %q and %q: got %q, %v", base, a, other, got, ok)
			}
		}
		ab, abOK := Text(base, a, b)
		if ba, baOK := Text(base, b, a); abOK != baOK || !bytes.Equal(ab, ba) {
			t.Fatalf("%q to %q and %q: the order matters", base, a, b)
		}
	}
}

func TestIsText(t *testing.T) {
	if !IsText(nil) || !IsText([]byte("caf\xe9\n")) || IsText([]byte("a\x00b")) {
		t.Error("only a NUL makes content binary")
	}
}
