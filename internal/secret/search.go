package secret

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// maxLayers is how many escapings, one inside another, are seen through.
	maxLayers = 2
	// minFragment keeps a piece of base64 from matching by chance.
	minFragment = 8
)

// needles are the strings that give a secret away.
type needles []string

// span is the part of a text from start up to end.
type span struct{ start, end int }

// spellings lists the forms of a value that unescaping does not lead back to.
func spellings(value string) needles {
	// A value read from a file often ends in a newline, which its copies lack.
	core := strings.TrimSpace(value)
	if len(core) < MinLength {
		return nil
	}
	all := needles{core, strings.ReplaceAll(core, " ", "+")}
	for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		raw := enc.WithPadding(base64.NoPadding)
		all = append(all, enc.EncodeToString([]byte(value)), raw.EncodeToString([]byte(value)))
		// Inside a longer text, such as user:password, a value starts at one of
		// three offsets. The characters at its ends depend on its neighbours.
		for offset := range 3 {
			text := raw.EncodeToString(append(make([]byte, offset), core...))
			if fragment := text[(offset*8+5)/6 : (offset+len(core))*8/6]; len(fragment) >= minFragment {
				all = append(all, fragment)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// find returns where text holds a needle, as it is or under layers of escaping.
// Encoders differ in what they escape and how, so it decodes the text and does
// not try to list their outputs.
func (n needles) find(text string, layers int) []span {
	var found []span
	for _, needle := range n {
		for from := 0; ; {
			i := strings.Index(text[from:], needle)
			if i < 0 {
				break
			}
			found = append(found, span{from + i, from + i + len(needle)})
			from += i + 1
		}
	}
	if layers == 0 {
		return found
	}
	for _, e := range escapings {
		plain, changed := e.decode(text)
		if !changed {
			continue
		}
		inner := n.find(plain, layers-1)
		if len(inner) == 0 {
			continue
		}
		origin := e.origins(text)
		for _, s := range inner {
			found = append(found, span{origin[s.start], origin[s.end]})
		}
	}
	return found
}

// escaping is one way to write bytes, in sequences that start with mark.
type escaping struct {
	mark byte
	// read decodes the sequence that text starts with. Its size is zero when
	// there is none.
	read func(text string) (plain string, size int)
	// unfinished matches a text that more text could make a sequence, or a longer one.
	unfinished *regexp.Regexp
}

var escapings = []escaping{
	// The first half of a surrogate pair is unfinished until the second is read.
	{'\\', readBackslash, regexp.MustCompile(`^(\\u[dD][89abAB][[:xdigit:]]{2})?(\\(u[[:xdigit:]]{0,3})?)?$`)},
	{'%', readPercent, regexp.MustCompile(`^%[[:xdigit:]]?$`)},
}

func (e escaping) decode(text string) (plain string, changed bool) {
	if strings.IndexByte(text, e.mark) < 0 {
		return text, false
	}
	var out strings.Builder
	out.Grow(len(text))
	for {
		i := strings.IndexByte(text, e.mark)
		if i < 0 {
			out.WriteString(text)
			return out.String(), changed
		}
		piece, size := e.next(text[i:])
		out.WriteString(text[:i])
		out.WriteString(piece)
		changed = changed || size > 1
		text = text[i+size:]
	}
}

// origins maps each offset in the decoded text, and its end, to one in text.
func (e escaping) origins(text string) []int {
	origin := make([]int, 0, len(text)+1)
	for i := 0; i < len(text); {
		piece, size := e.next(text[i:])
		for range len(piece) {
			origin = append(origin, i)
		}
		i += size
	}
	return append(origin, len(text))
}

func (e escaping) next(text string) (plain string, size int) {
	if text[0] == e.mark {
		if plain, size = e.read(text); size > 0 {
			return plain, size
		}
	}
	return text[:1], 1
}

func readPercent(text string) (string, int) {
	b, ok := hexAt(text, 1, 2)
	if !ok {
		return "", 0
	}
	return string([]byte{byte(b)}), 3
}

func readBackslash(text string) (string, int) {
	const written, meant = `"\/bfnrt`, "\"\\/\b\f\n\r\t"
	if len(text) < 2 {
		return "", 0
	}
	if i := strings.IndexByte(written, text[1]); i >= 0 {
		return meant[i : i+1], 2
	}
	r, ok := hexAt(text, 2, 4)
	if !ok || text[1] != 'u' {
		return "", 0
	}
	if low, ok := hexAt(text, 8, 4); ok && text[6:8] == `\u` {
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			return string(pair), 12
		}
	}
	return string(r), 6
}

func hexAt(text string, start, digits int) (rune, bool) {
	if len(text) < start+digits {
		return 0, false
	}
	n, err := strconv.ParseUint(text[start:start+digits], 16, 16)
	return rune(n), err == nil
}
