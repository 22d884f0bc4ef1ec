package workspace

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/workspace/grep"
)

// The bounds on a search.
const (
	maxMatches = 200
	maxContext = 10
	// maxShown is how much of a line is given.
	maxShown = 400
)

type searcher struct {
	*walker
	pattern *grep.Pattern
	context int
	// encoding is nil for UTF-8.
	encoding encoding.Encoding

	matches []Match
	size    int
}

// search finds the matching lines in a walk's files. To reads it adds the hash of each file
// of which it returns a line, since the others tell the caller nothing of their content.
func search(files *walker, query SearchQuery, reads map[string]string) (Matches, error) {
	if query.Context < 0 || query.Context > maxContext {
		return Matches{}, fmt.Errorf("context is from 0 to %d lines", maxContext)
	}
	pattern, err := grep.Compile(query.Pattern)
	if err != nil {
		return Matches{}, fmt.Errorf("the pattern is not usable: %w", err)
	}
	s := &searcher{walker: files, pattern: pattern, context: query.Context, matches: []Match{}}
	if query.Encoding != "" {
		s.encoding, err = Encoding(query.Encoding)
		if err != nil {
			return Matches{}, err
		}
	}
	var buffer []byte
	for file := range s.files {
		if file.info.IsDir() {
			continue
		}
		content, err := file.readFile(buffer)
		if err != nil {
			s.skip(file.name)
			continue
		}
		buffer = content
		before := len(s.matches)
		s.scan(file.name, s.decode(content))
		if len(s.matches) > before {
			reads[file.name] = tree.Hash(content)
		}
		if s.Truncated || s.outOfTime(file.name) {
			break
		}
	}
	return Matches{Matches: s.matches, Shortfall: s.Shortfall}, nil
}

// decode returns a file's text, or nothing for a binary file.
func (s *searcher) decode(content []byte) []byte {
	text, marked := bytes.CutPrefix(content, []byte("\uFEFF"))
	from := s.encoding
	if bytes.HasPrefix(content, []byte{0xff, 0xfe}) || bytes.HasPrefix(content, []byte{0xfe, 0xff}) {
		from = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM)
	}
	if from != nil && !marked {
		// A decoder replaces what it cannot read.
		text, _ = from.NewDecoder().Bytes(content)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		return nil
	}
	return text
}

func (s *searcher) scan(name string, text []byte) {
	for line := range s.pattern.Lines(s.ctx, text) {
		match := Match{
			Path: name, Line: line.Number, Text: shown(line.Text, line.MatchAt),
			Before: lastLines(text[:line.Start], s.context), After: firstLines(text[line.End:], s.context),
		}
		encoded, _ := json.Marshal(match) // It holds only strings and a number.
		s.size += len(encoded)
		if len(s.matches) == maxMatches || s.size > maxFound {
			s.Truncated = true
			return
		}
		s.matches = append(s.matches, match)
	}
}

func firstLines(text []byte, count int) []string {
	var lines []string
	for line := range bytes.Lines(text) {
		if len(lines) == count {
			break
		}
		lines = append(lines, shown(bytes.TrimRight(line, "\r\n"), 0))
	}
	return lines
}

// lastLines takes text that is empty or ends in a line end.
func lastLines(text []byte, count int) []string {
	var lines []string
	for len(text) > 0 && len(lines) < count {
		start := bytes.LastIndexByte(text[:len(text)-1], '\n') + 1
		lines = append(lines, shown(bytes.TrimRight(text[start:], "\r\n"), 0))
		text = text[:start]
	}
	slices.Reverse(lines)
	return lines
}

// shown returns a line, or the part around an offset of one that is long.
func shown(line []byte, at int) string {
	var opening, closing string
	if len(line) > maxShown && at > maxShown/2 {
		line, opening = line[runeStart(line, at-maxShown/4):], "…"
	}
	if len(line) > maxShown {
		line, closing = line[:runeStart(line, maxShown)], "…"
	}
	return opening + strings.ToValidUTF8(string(line), "\uFFFD") + closing
}

func runeStart(text []byte, at int) int {
	for back := 0; back < utf8.UTFMax-1 && !utf8.RuneStart(text[at]); back++ {
		at--
	}
	return at
}
