package grep

import (
	"bytes"
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// maxWords is the most words that are worth a pass over the text each.
const maxWords = 32

// filter rules out text that cannot match.
type filter struct {
	// Every match holds one of the words. If there are none, all text passes.
	words [][]byte
	// folds reports that the words, and so the text, are folded to one case.
	folds bool
	// ascii reports that the folded words are.
	ascii  bool
	buffer []byte
}

func newFilter(expression *syntax.Regexp) filter {
	literals := needed(expression)
	f := filter{ascii: true}
	f.folds = slices.ContainsFunc(literals, func(l *syntax.Regexp) bool { return l.Flags&syntax.FoldCase != 0 })
	for _, literal := range literals {
		word := []byte(string(literal.Rune))
		if f.folds {
			word = bytes.Map(foldRune, word)
		}
		f.ascii = f.ascii && len(word) == len(literal.Rune)
		f.words = append(f.words, word)
	}
	return f
}

// needed returns literals of which every match holds one, or nil if it finds none.
func needed(expression *syntax.Regexp) []*syntax.Regexp {
	var literals []*syntax.Regexp
	switch expression.Op {
	case syntax.OpLiteral:
		// This character also matches any byte that is not UTF-8.
		if !slices.Contains(expression.Rune, utf8.RuneError) {
			literals = append(literals, expression)
		}
	case syntax.OpCapture, syntax.OpPlus:
		return needed(expression.Sub[0])
	case syntax.OpConcat:
		for _, part := range expression.Sub {
			candidates := needed(part)
			if shortest(candidates) > shortest(literals) {
				literals = candidates
			}
		}
	case syntax.OpAlternate:
		for _, choice := range expression.Sub {
			candidates := needed(choice)
			literals = append(literals, candidates...)
			if candidates == nil || len(literals) > maxWords {
				return nil
			}
		}
	}
	return literals
}

func shortest(literals []*syntax.Regexp) int {
	if len(literals) == 0 {
		return 0
	}
	return len(slices.MinFunc(literals, func(a, b *syntax.Regexp) int { return len(a.Rune) - len(b.Rune) }).Rune)
}

// passes takes text that fold has returned.
func (f *filter) passes(text []byte) bool {
	for _, word := range f.words {
		if bytes.Contains(text, word) {
			return true
		}
	}
	return len(f.words) == 0
}

// The Kelvin sign and the long s are the only other characters that fold to ASCII.
var kelvin, longS = []byte("\u212a"), []byte("\u017f")

// fold returns text in the case of the words. The result lasts until the next call.
func (f *filter) fold(text []byte) []byte {
	switch {
	case !f.folds:
		return text
	case !f.ascii, bytes.Contains(text, kelvin), bytes.Contains(text, longS):
		return bytes.Map(foldRune, text)
	}
	f.buffer = append(f.buffer[:0], text...)
	upperASCII(f.buffer)
	return f.buffer
}

// foldRune returns the least of a character's cases.
func foldRune(r rune) rune {
	if r < utf8.RuneSelf {
		return unicode.ToUpper(r)
	}
	least := r
	for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
		least = min(least, other)
	}
	return least
}

// upperASCII changes a to z into capitals, eight bytes at a time.
func upperASCII(text []byte) {
	const each, high = 0x0101010101010101, 0x8080808080808080
	for ; len(text) >= 8; text = text[8:] {
		word := binary.LittleEndian.Uint64(text)
		// Each sum sets the high bit of the bytes that are at least that letter.
		fromA, pastZ := word&^high+each*(0x80-'a'), word&^high+each*(0x80-'z'-1)
		lower := fromA &^ pastZ &^ word & high
		binary.LittleEndian.PutUint64(text, word^lower>>2)
	}
	for i, b := range text {
		if 'a' <= b && b <= 'z' {
			text[i] = b - 'a' + 'A'
		}
	}
}
