package console

import (
	"bytes"
	"encoding/json"
	"html/template"
	"strings"
	"time"

	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
)

// A text that is longer, or takes longer, is shown without colours.
const (
	maxHighlighted    = 32 << 10
	highlightPatience = 100 * time.Millisecond
)

// highlight returns the lines of a text as HTML. The lexer may be nil.
func highlight(lexer chroma.Lexer, text string) []template.HTML {
	var html strings.Builder
	for _, token := range tokenise(lexer, text) {
		class := classOf(token.Type)
		for i, piece := range strings.Split(token.Value, "\n") {
			if i > 0 {
				html.WriteString("\n")
			}
			piece = template.HTMLEscapeString(piece)
			if class != "" && piece != "" {
				piece = `<span class="` + class + `">` + piece + `</span>`
			}
			html.WriteString(piece)
		}
	}
	var lines []template.HTML
	for line := range strings.SplitSeq(html.String(), "\n") {
		lines = append(lines, template.HTML(line))
	}
	return lines
}

// tokenise returns tokens that add up to exactly the text, whatever the lexer makes of it.
func tokenise(lexer chroma.Lexer, text string) []chroma.Token {
	var tokens []chroma.Token
	if lexer != nil && len(text) <= maxHighlighted {
		next, err := lexer.Tokenise(&chroma.TokeniseOptions{State: "root"}, text)
		deadline := time.Now().Add(highlightPatience)
		for err == nil && time.Now().Before(deadline) {
			token := next()
			rest, matches := strings.CutPrefix(text, token.Value)
			if token == chroma.EOF || !matches {
				break
			}
			tokens, text = append(tokens, token), rest
		}
	}
	return append(tokens, chroma.Token{Type: chroma.Text, Value: text})
}

func classOf(kind chroma.TokenType) string {
	switch {
	case kind.InCategory(chroma.Comment):
		return "tok-comment"
	case kind.InCategory(chroma.Keyword):
		return "tok-keyword"
	case kind.InSubCategory(chroma.LiteralString):
		return "tok-string"
	case kind.InSubCategory(chroma.LiteralNumber):
		return "tok-number"
	case kind == chroma.NameTag || kind == chroma.NameFunction || kind == chroma.NameClass || kind == chroma.GenericHeading:
		return "tok-name"
	}
	return ""
}

func highlightBlock(lexer chroma.Lexer, text string) template.HTML {
	var html strings.Builder
	for i, line := range highlight(lexer, text) {
		if i > 0 {
			html.WriteString("\n")
		}
		html.WriteString(string(line))
	}
	return template.HTML(html.String())
}

// highlightJSON returns a value as HTML, cut to what a page shows of one.
func highlightJSON(value json.RawMessage) template.HTML {
	return highlightBlock(lexers.Get("json"), clip(layOutJSON(value)))
}

// highlightWholeJSON cuts nothing, for a value on which a person decides.
func highlightWholeJSON(value json.RawMessage) template.HTML {
	return highlightBlock(lexers.Get("json"), layOutJSON(value))
}

// layOutJSON indents a value, unless it is short or very long.
func layOutJSON(value json.RawMessage) string {
	const fitsOnALine = 60
	var indented bytes.Buffer
	if len(value) <= fitsOnALine || len(value) > maxHighlighted || json.Indent(&indented, value, "", "  ") != nil {
		return string(value)
	}
	return indented.String()
}
