// Package grep finds the lines of a text that match a regular expression. Package regexp
// alone is many times slower than grep, so it is shown only the lines that hold one of the
// words which every match needs.
package grep

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"iter"
	"regexp"
	"regexp/syntax"
)

const (
	maxPattern = 4 << 10
	// slowMatch is the product of a line's and a program's length above which one match
	// may take long enough to need stopping.
	slowMatch = 1 << 20
)

// Pattern is a compiled expression. It is not safe for concurrent use.
type Pattern struct {
	expression   *regexp.Regexp
	instructions int
	filter       filter
}

// Line is a line that matches.
type Line struct {
	// Number counts from 1.
	Number int
	// Start and End are offsets in the text, and take in the line end. Text leaves it out.
	Start, End int
	Text       []byte
	// MatchAt is the offset of the first match in Text.
	MatchAt int
}

// Compile takes the syntax of package regexp.
func Compile(pattern string) (*Pattern, error) {
	if len(pattern) > maxPattern {
		return nil, fmt.Errorf("it is longer than %d bytes", maxPattern)
	}
	expression, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(parsed.Simplify())
	if err != nil {
		return nil, err
	}
	return &Pattern{expression, len(program.Inst), newFilter(parsed)}, nil
}

// Lines yields the matching lines in order. It stops early when ctx ends.
func (p *Pattern) Lines(ctx context.Context, text []byte) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		// The folded text has the same lines, though not always at the same offsets.
		folded := p.filter.fold(text)
		if !p.filter.passes(folded) {
			return
		}
		var line Line
		for whole := range bytes.Lines(text) {
			line = Line{Number: line.Number + 1, Start: line.End, End: line.End + len(whole), Text: trimLineEnd(whole)}
			var foldedLine []byte
			foldedLine, folded, _ = bytes.Cut(folded, []byte("\n"))
			if !p.filter.passes(foldedLine) {
				continue
			}
			found := p.find(ctx, line.Text)
			if ctx.Err() != nil {
				return
			}
			if found == nil {
				continue
			}
			line.MatchAt = found[0]
			if !yield(line) {
				return
			}
		}
	}
}

func (p *Pattern) find(ctx context.Context, line []byte) []int {
	if len(line) < slowMatch/p.instructions {
		return p.expression.FindIndex(line)
	}
	return p.expression.FindReaderIndex(stoppable{ctx, bytes.NewReader(line)})
}

// stoppable is a text that ends when its context does.
type stoppable struct {
	ctx  context.Context
	text *bytes.Reader
}

func (s stoppable) ReadRune() (rune, int, error) {
	if s.ctx.Err() != nil {
		return 0, 0, io.EOF
	}
	return s.text.ReadRune()
}

func trimLineEnd(line []byte) []byte {
	line, ended := bytes.CutSuffix(line, []byte("\n"))
	if ended {
		return bytes.TrimSuffix(line, []byte("\r"))
	}
	return line
}
