package secret

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

func TestAStreamHoldsBackOnlyWhatMayBeASecret(t *testing.T) {
	store := NewStore(nil)
	store.Know("sk-live-42")
	for _, c := range []struct {
		name         string
		chunks, want []string
	}{
		{"plain text", []string{"Hello, ", "world."}, []string{"Hello, ", "world."}},
		{"a split secret", []string{"key: sk-li", "ve-42", "!"}, []string{"key: ", Redacted, "!"}},
		{"a false start", []string{"a sk-l", "ift."}, []string{"a ", "sk-lift."}},
		{"a split escape", []string{"q=%7", "3k-live-42&"}, []string{"q=", Redacted + "&"}},
		{"a percent sign", []string{"5%", " off."}, []string{"5", "% off."}},
		{"a split rune", []string{"é\xf0\x9f", "\xa7\xb5"}, []string{"é", "🧵"}},
	} {
		var got []string
		stream := store.Stream(func(piece string) { got = append(got, piece) })
		for _, chunk := range c.chunks {
			stream.Write(chunk)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAStreamAddsUpToRedactOfTheWhole(t *testing.T) {
	values := []string{"sk-live-0123456789", "abab", "p@ss wörd/🧵\"x", `50%41\n\`, "6789-tail"}
	noise := []string{" ", "a", "ab", "%", "%2", "%25", "%5C", `\`, `\\`, `\u`, `\ud83e`, `\u0025`, "é", "🧵", "41", "sk-"}
	store := NewStore(nil)
	for _, value := range values {
		store.Know(value)
	}
	random := rand.New(rand.NewPCG(1, 2))
	redacted := 0
	for range 1500 {
		var whole string
		for range 1 + random.IntN(6) {
			whole += noise[random.IntN(len(noise))]
			if random.IntN(2) == 0 {
				whole += respell(random, respell(random, values[random.IntN(len(values))]))
			}
		}
		var got strings.Builder
		stream := store.Stream(func(piece string) {
			if piece == "" || !utf8.ValidString(piece) {
				t.Fatalf("%q gave the piece %q", whole, piece)
			}
			got.WriteString(piece)
		})
		for rest := whole; rest != ""; {
			size := min(len(rest), 1+random.IntN(9))
			stream.Write(rest[:size])
			rest = rest[size:]
		}
		stream.Close()
		want := store.Redact(whole)
		if got.String() != want {
			t.Fatalf("%q\n got %q\nwant %q", whole, got.String(), want)
		}
		if want != whole {
			redacted++
		}
	}
	if redacted < 500 {
		t.Errorf("only %d texts held a secret", redacted)
	}
}

// respell returns text as it is, cut short, or in one of the forms that Redact knows.
func respell(random *rand.Rand, text string) string {
	switch random.IntN(7) {
	case 0:
		return url.QueryEscape(text)
	case 1:
		return base64.StdEncoding.EncodeToString([]byte("user:"[:random.IntN(4)] + text))
	case 2:
		runes := []rune(text)
		return string(runes[:random.IntN(len(runes)+1)])
	case 3:
		var out strings.Builder
		for _, r := range text {
			if r != '\\' && random.IntN(3) > 0 {
				out.WriteRune(r)
				continue
			}
			for _, unit := range utf16.Encode([]rune{r}) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		}
		return out.String()
	}
	return text
}
