package journal

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// joiners are the characters that make several words one id, such as ch_7 or A-7.
const joiners = "_-./:@#"

// exactParts returns the ids and the quoted phrases of a query, folded. The index has only
// their words, which it also finds apart and in any order.
func exactParts(query string) []string {
	var parts []string
	pieces := strings.Split(fold(query), `"`)
	for i, piece := range pieces {
		quoted := i%2 == 1 && i < len(pieces)-1
		candidates := []string{piece}
		if !quoted {
			candidates = strings.FieldsFunc(piece, func(r rune) bool { return !inSpacedWord(r) && !strings.ContainsRune(joiners, r) })
		}
		for _, candidate := range candidates {
			part := strings.TrimFunc(candidate, func(r rune) bool { return !inWord(r) })
			if quoted && part != "" || strings.ContainsAny(part, joiners) {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

// fold puts a text in lower case, with each run of white space as one space.
func fold(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), " ")) }

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) || unicode.IsMark(r) }

// wordByItself reports a character of a script that is written without spaces.
func wordByItself(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
}

func inSpacedWord(r rune) bool { return inWord(r) && !wordByItself(r) }

func holdsAll(text string, parts []string) bool {
	text = fold(text)
	for _, part := range parts {
		if !holdsWhole(text, part) {
			return false
		}
	}
	return true
}

// holdsWhole reports whether part is in text, and not just as a piece of a longer id.
func holdsWhole(text, part string) bool {
	for from := 0; ; {
		i := strings.Index(text[from:], part)
		if i < 0 {
			return false
		}
		start := from + i
		if !extendsLeft(text[:start], part) && !extendsRight(part, text[start+len(part):]) {
			return true
		}
		from = start + 1
	}
}

func extendsLeft(before, part string) bool {
	edge, _ := utf8.DecodeRuneInString(part)
	next, size := utf8.DecodeLastRuneInString(before)
	beyond, _ := utf8.DecodeLastRuneInString(before[:len(before)-size])
	return extends(part, edge, next, beyond)
}

func extendsRight(part, after string) bool {
	edge, _ := utf8.DecodeLastRuneInString(part)
	next, size := utf8.DecodeRuneInString(after)
	beyond, _ := utf8.DecodeRuneInString(after[size:])
	return extends(part, edge, next, beyond)
}

// extends reports whether the characters past a part's edge make it a longer id: more of
// its word, or more words joined as its own are. A path or a domain may go on.
func extends(part string, edge, next, beyond rune) bool {
	joinsAlike := (next == '_' || next == '-') && strings.ContainsRune(part, next)
	return inSpacedWord(edge) && (inSpacedWord(next) || joinsAlike && inSpacedWord(beyond))
}
