package secret

import (
	"strings"
	"unicode/utf8"
)

// Stream redacts a text that arrives in pieces. What it emits adds up to Redact of the
// whole, for the secrets that were known before the text began. It is not safe for
// concurrent use.
type Stream struct {
	store *Store
	emit  func(string)
	// held is the end of the text so far, which may turn out to be part of a secret.
	held string
}

// Stream returns a stream that calls emit with each piece that is safe to show. A piece
// is never empty, and never ends inside a rune.
func (s *Store) Stream(emit func(string)) *Stream {
	return &Stream{store: s, emit: emit}
}

// Write adds text, and emits all that no later text can change.
func (s *Stream) Write(text string) {
	s.held += text
	unsafe := s.store.current().unsafeCuts(s.held, maxLayers)
	cut := len(s.held)
	for cut > 0 && (unsafe[cut] || insideRune(s.held, cut)) {
		cut--
	}
	s.release(cut)
}

// Close emits what was held back. Call it only when the text is whole: the end of one
// that was cut short may be the first half of a secret.
func (s *Stream) Close() { s.release(len(s.held)) }

func (s *Stream) release(size int) {
	if size == 0 {
		return
	}
	piece := s.held[:size]
	s.held = s.held[size:]
	s.emit(s.store.Redact(piece))
}

// insideRune reports whether offset is in the middle of a rune, or of one that is unfinished.
func insideRune(text string, offset int) bool {
	for start := offset - 1; start >= max(0, offset-utf8.UTFMax); start-- {
		if utf8.RuneStart(text[start]) {
			_, size := utf8.DecodeRuneInString(text[start:])
			return !utf8.FullRuneInString(text[start:]) || start+size > offset
		}
	}
	return false
}

// unsafeCuts reports, for each offset in text and for its end, whether a cut there could
// hide a needle from find, given that more text may follow.
func (n needles) unsafeCuts(text string, layers int) []bool {
	unsafe := make([]bool, len(text)+1)
	if len(n) == 0 {
		return unsafe
	}
	for _, s := range n.find(text, 0) {
		markAll(unsafe[s.start+1 : s.end])
	}
	markAll(unsafe[n.unfinishedAt(text)+1:])
	if layers == 0 {
		return unsafe
	}
	for _, e := range escapings {
		// A cut is safe only between sequences, and where it is safe in the decoded text.
		plain, boundaries := e.decodeFinished(text)
		inner := n.unsafeCuts(plain, layers-1)
		for offset := range unsafe {
			decoded, between := boundaries[offset]
			unsafe[offset] = unsafe[offset] || !between || inner[decoded]
		}
	}
	return unsafe
}

func markAll(flags []bool) {
	for i := range flags {
		flags[i] = true
	}
}

// unfinishedAt returns the first offset from which the rest of text is the start of a
// needle, or the length of text if there is none.
func (n needles) unfinishedAt(text string) int {
	first := len(text)
	for _, needle := range n {
		for start := max(0, len(text)-len(needle)+1); start < first; start++ {
			if strings.HasPrefix(needle, text[start:]) {
				first = start
			}
		}
	}
	return first
}

// decodeFinished decodes text up to a sequence that more text could still change. It
// maps each offset that lies between sequences to its offset in the decoded text.
func (e escaping) decodeFinished(text string) (plain string, boundaries map[int]int) {
	var out strings.Builder
	boundaries = make(map[int]int, len(text)+1)
	for offset := 0; ; {
		boundaries[offset] = out.Len()
		rest := text[offset:]
		if rest == "" || rest[0] == e.mark && e.unfinished.MatchString(rest) {
			return out.String(), boundaries
		}
		piece, size := e.next(rest)
		out.WriteString(piece)
		offset += size
	}
}
