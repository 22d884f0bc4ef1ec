package model

import (
	"strings"
	"unicode"
)

// thinkingTags enclose the reasoning that some servers leave at the start of a reply's text.
var thinkingTags = []struct{ opening, closing string }{
	{"<think>", "</think>"},
	{"<thinking>", "</thinking>"},
	{"<thought>", "</thought>"},
	{"[THINK]", "[/THINK]"},
	{"◁think▷", "◁/think▷"},
}

// thinkingFilter takes that reasoning out of a text that comes in pieces. A tag later in the
// text is part of the reply.
type thinkingFilter struct {
	// held is text of which it is too early to say what it is.
	held string
	// closing is the tag that ends the reasoning under way.
	closing string
	// thought reports that there was reasoning, and replying that the reply has begun.
	thought  bool
	replying bool
}

// next returns what a piece adds to the reply.
func (f *thinkingFilter) next(piece string) string {
	if f.replying {
		return piece
	}
	f.held += piece
	for f.skipReasoning() {
		start := strings.TrimLeftFunc(f.held, unicode.IsSpace)
		if f.thought {
			f.held = start
		}
		for _, tag := range thinkingTags {
			if rest, opens := strings.CutPrefix(start, tag.opening); opens {
				f.held = rest
				f.closing = tag.closing
			} else if strings.HasPrefix(tag.opening, start) {
				return ""
			}
		}
		if f.closing == "" {
			f.replying = true
			return f.held
		}
	}
	return ""
}

// skipReasoning drops the reasoning under way, and reports whether it has ended.
func (f *thinkingFilter) skipReasoning() bool {
	if f.closing == "" {
		return true
	}
	_, rest, closed := strings.Cut(f.held, f.closing)
	if !closed {
		// The next piece may complete the tag.
		f.held = f.held[max(0, len(f.held)-len(f.closing)):]
		return false
	}
	f.held = rest
	f.closing = ""
	f.thought = true
	return true
}

// visibleText is the end of a text, after any reasoning.
type visibleText struct {
	text string
	// unclosed reports that the reasoning never ended.
	unclosed bool
}

func withoutThinking(text string) visibleText {
	var filter thinkingFilter
	filter.next(text)
	if filter.closing != "" {
		return visibleText{unclosed: true}
	}
	return visibleText{text: filter.held}
}
