package printable

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestAnExcerptIsTheSameHoweverItWasWritten(t *testing.T) {
	unchanged := func(text []byte) []byte { return text }
	for _, size := range []int{16<<10 + 1, 48<<10 + 1, 2 << 20} {
		stream := "<" + strings.Repeat("x", size-2) + ">"
		want := fmt.Sprintf("%s\n[%d bytes are left out.]\n%s", stream[:4<<10], size-16<<10, stream[size-12<<10:])
		for _, piece := range []int{100, size} {
			for _, ends := range []*Ends{{}, {Redact: unchanged}} {
				for chunk := range slices.Chunk([]byte(stream), piece) {
					_, _ = ends.Write(chunk)
				}
				if got := ends.Excerpt(); got != want {
					t.Errorf("%d bytes in pieces of %d: %s", size, piece, strings.ReplaceAll(got, "x", ""))
				}
			}
		}
	}
}

func TestAnExcerptShowsNoPartOfASecret(t *testing.T) {
	for _, copies := range []int{5000, 500_000} {
		ends := Ends{Redact: func(text []byte) []byte { return bytes.ReplaceAll(text, []byte("secret"), []byte("######")) }}
		_, _ = ends.Write(bytes.Repeat([]byte("secret"), copies))
		start, rest, _ := strings.Cut(ends.Excerpt(), "\n")
		_, end, _ := strings.Cut(rest, "\n")
		if start+end != strings.Repeat("#", 16<<10) {
			t.Errorf("of %d copies, it shows %q", copies, strings.ReplaceAll(start+end, "#", ""))
		}
	}
}
