package grep

import (
	"context"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestLinesAgreeWithRegexp(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	join := func(most int, pieces ...string) string {
		var text strings.Builder
		for range random.IntN(most) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	matched := 0
	for range 20_000 {
		pattern := join(7, "a", "K", "s", "az", "é", "Σ", "\uFFFD", "(?i)", "(?i)", "(?-i)", "|", "(sk|Z)", "+", "?", "*", "{2}", "^", "$", ".", `\b`, `\n`, "[a{]")
		text := join(60, "a", "A", "k", "K", "\u212a", "s", "S", "\u017f", "z", "Z", "`", "{", "é", "É", "ς", "\xe1", "\xff", " ", "\n", "\n", "\r\n")
		plain, err := regexp.Compile(pattern)
		if err != nil {
			continue
		}
		var want, got []int
		for i, line := range slices.Collect(strings.Lines(text)) {
			if plain.Match(trimLineEnd([]byte(line))) {
				want = append(want, i+1)
			}
		}
		compiled, err := Compile(pattern)
		if err != nil {
			t.Fatal(err)
		}
		for line := range compiled.Lines(t.Context(), []byte(text)) {
			got = append(got, line.Number)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%q in %q: got lines %v, want %v", pattern, text, got, want)
		}
		if len(want) > 0 && len(compiled.filter.words) > 0 {
			matched++
		}
	}
	if matched < 1000 {
		t.Errorf("only %d cases went through the filter and matched", matched)
	}
}

func TestUpperASCII(t *testing.T) {
	for b := range 256 {
		text, want := slices.Repeat([]byte{byte(b)}, 9), byte(b)
		if 'a' <= b && b <= 'z' {
			want -= 'a' - 'A'
		}
		upperASCII(text)
		if !slices.Equal(text, slices.Repeat([]byte{want}, 9)) {
			t.Errorf("%#x became %x", b, text)
		}
	}
}

// Without the check inside a line, this match would take hours.
func TestASlowMatchStops(t *testing.T) {
	pattern, err := Compile(strings.Repeat(".{1000}", 50) + "[xy]")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for line := range pattern.Lines(ctx, []byte(strings.Repeat("a", 16<<20))) {
		t.Errorf("line %d matched", line.Number)
	}
}
