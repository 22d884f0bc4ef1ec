package model

import (
	"fmt"
	"unicode"
)

// cutWarning tells when a server counted fewer tokens than the prompt has words.
// Some, such as Ollama, drop what does not fit and give no other sign of it.
func cutWarning(p prompt, counted int64) string {
	words := countWords(p.instructions)
	for _, s := range p.steps {
		words += countWords(s.text)
		for _, result := range s.results {
			words += countWords(result.Content)
		}
	}
	// The margins allow for tokens that span two words, and for made-up counts.
	if counted == 0 || words < 256 || counted >= words*9/10 {
		return ""
	}
	return fmt.Sprintf("the server counted %d tokens in a prompt of about %d words, so it seems to have cut it: "+
		"raise its context size, or lower conversation_max_messages", counted, words)
}

// countWords takes three characters for a word in scripts that have no spaces.
func countWords(text string) int64 {
	var words, unspaced int64
	inWord := false
	for _, r := range text {
		letter := unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
		if letter && r > unicode.MaxLatin1 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana) {
			unspaced++
		} else if letter && !inWord {
			words++
		}
		inWord = letter
	}
	return words + unspaced/3
}
