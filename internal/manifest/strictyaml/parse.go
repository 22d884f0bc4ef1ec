// Package strictyaml reads the YAML files that people write by hand, and
// refuses what it would otherwise have to guess at. Every error names its file
// and line. Of our packages it imports only fault.
//
// Errors collect on the document and a read that fails returns a zero value, so
// a reader walks the whole tree and asks for Err once.
package strictyaml

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/lazy"
)

// The limits on a document. The last two count an alias as what it stands for.
const (
	MaxBytes         = 1 << 20
	maxDepth         = 64
	maxValues        = 100_000
	maxExpandedBytes = 4 << 20
)

type document struct {
	name string
	// err is why the text cannot be read at all, and failures what is wrong with its nodes.
	err      *fault.Error
	failures []Failure
	// failedAt holds the lines of the failures by path, and misspelt the paths that unknown
	// keys were probably meant to be.
	failedAt map[string]map[int]bool
	misspelt map[string]bool
	explain  func(path string, e Entry) bool
	warnings []string
	// values and bytes are the expanded size measured so far.
	values, bytes int
}

// Parse returns the root of the one document in source. Errors and warnings
// call the file name.
func Parse(source []byte, name string) (Node, error) {
	d := &document{name: name, failedAt: map[string]map[int]bool{}, misspelt: map[string]bool{}}
	if len(source) > MaxBytes {
		return Node{}, d.fail(1, "the file is larger than %d MiB", MaxBytes>>20).
			WithHint("Keep bulk data in the workspace, where tools can read it.")
	}
	text := d.decodeText(source)
	if d.err != nil {
		return Node{}, d.err
	}

	decoder := yaml.NewDecoder(strings.NewReader(text))
	var root *yaml.Node
	for {
		var next yaml.Node
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Node{}, d.syntaxError(err, text)
		}
		if len(next.Content) == 0 || isNull(next.Content[0]) {
			continue
		}
		if root != nil {
			return Node{}, d.fail(next.Line, "a second YAML document starts here").
				WithHint("Put each document in a file of its own.")
		}
		root = next.Content[0]
	}
	if root == nil {
		return Node{}, d.fail(1, "the file is empty").WithHint("Check that it was saved.")
	}
	d.measure(root, 0, 0)
	if d.err != nil {
		return Node{}, d.err
	}
	return Node{doc: d}.child("", root.Line, root), nil
}

// fail returns the error for the caller to add a hint, and keeps the first.
func (d *document) fail(line int, format string, args ...any) *fault.Error {
	err := d.errorAt(line, fmt.Sprintf(format, args...))
	if d.err == nil {
		d.err = err
	}
	return err
}

// decodeText returns source as UTF-8 with plain newlines, whichever editor saved it.
func (d *document) decodeText(source []byte) string {
	if order := utf16Order(source); order != nil {
		if len(source)%2 != 0 {
			d.fail(1, "the file is UTF-16 but ends in half a character").Hint = "Save it again as UTF-8."
			return ""
		}
		units := make([]uint16, len(source)/2)
		for i := range units {
			units[i] = order.Uint16(source[2*i:])
		}
		source = []byte(string(utf16.Decode(units)))
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimLeft(string(source), "\ufeff"))
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) {
			d.fail(number, "this line is not UTF-8").Hint = "Save the file as UTF-8."
			break
		}
		if i := strings.IndexFunc(line, isControl); i >= 0 {
			d.fail(number, "this line holds the control character %U", line[i]).Hint = "Remove it, and save the file as UTF-8 text."
			break
		}
	}
	return text
}

func isControl(r rune) bool { return r < ' ' && r != '\t' && r != '\n' || r == 0x7f }

// utf16Order returns nil for UTF-8. Without a byte order mark, the zero half of
// the first character gives UTF-16 away, since YAML starts with ASCII.
func utf16Order(b []byte) binary.ByteOrder {
	switch {
	case len(b) < 2:
		return nil
	case bytes.HasPrefix(b, []byte{0xff, 0xfe}), b[0] != 0 && b[1] == 0:
		return binary.LittleEndian
	case bytes.HasPrefix(b, []byte{0xfe, 0xff}), b[0] == 0 && b[1] != 0:
		return binary.BigEndian
	}
	return nil
}

var syntaxLine = lazy.Regexp(`^line (\d+): `)

func (d *document) syntaxError(err error, text string) error {
	line, cause := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if m := syntaxLine().FindStringSubmatch(cause); m != nil {
		line, _ = strconv.Atoi(m[1]) // The pattern admits only digits.
		cause = cause[len(m[0]):]
	}
	hint := `Check the indentation from this line on, and quote values that hold ": ", " #", "${" or "{{".`
	switch {
	case strings.Contains("\n"+text, "\n\t"):
		hint = "Indent with spaces: YAML does not allow tabs there."
	case strings.HasPrefix(strings.TrimSpace(text), "```"):
		hint = "Remove the ``` lines around the text."
	case strings.Contains(text, ":\u00a0"), strings.Contains(text, "\n\u00a0"):
		hint = "Replace the no-break spaces (U+00A0), which come with text copied from a web page, by plain ones."
	}
	return d.fail(line, "not valid YAML: %s", cause).WithHint("%s", hint)
}

// measure walks the tree as readers will, through its aliases, so that they
// need no bounds of their own. An alias that contains itself runs into maxDepth.
func (d *document) measure(y *yaml.Node, depth, aliasLine int) {
	if y.Kind == yaml.AliasNode {
		if aliasLine == 0 {
			aliasLine = y.Line
		}
		y = y.Alias
	}
	line := y.Line
	if aliasLine != 0 {
		line = aliasLine
	}
	d.values++
	d.bytes += len(y.Value)
	switch {
	case depth > maxDepth:
		d.fail(line, "values are nested more than %d deep", maxDepth).Hint = "Flatten the value, and check that no alias refers to itself."
	case d.values > maxValues || d.bytes > maxExpandedBytes:
		d.fail(line, "the file expands to more than %d values or %d MiB", maxValues, maxExpandedBytes>>20).Hint = "Use fewer values, or fewer aliases of aliases."
	}
	for _, child := range y.Content {
		if d.err != nil {
			return
		}
		d.measure(child, depth+1, aliasLine)
	}
}
