package main

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

type encodingArg struct {
	Encoding string `json:"encoding,omitempty" description:"Only for text that is not UTF-8 and has no byte order mark, such as shift_jis or windows-1252."`
}

// encoding is how a file's bytes stand for text. The zero value is plain UTF-8.
type encoding struct {
	name string
	// mark is the byte order mark that the file starts with, if any.
	mark string
}

const (
	byteOrderMark = "\uFEFF"
	// replacement stands in text for bytes that could not be decoded.
	replacement = "\uFFFD"
)

var errBinary = errors.New("it is a binary file; if it is UTF-16 text, give the encoding utf-16le or utf-16be")

// encodingOf goes by a byte order mark, or else by the name. It never guesses.
func encodingOf(data, name string) encoding {
	for _, e := range []encoding{{"", byteOrderMark}, {"utf-16le", "\xff\xfe"}, {"utf-16be", "\xfe\xff"}} {
		if strings.HasPrefix(data, e.mark) {
			return e
		}
	}
	return encoding{name: name}
}

// decode returns a file's text, and whether encoding it gives back the same bytes.
func (e encoding) decode(data string) (text string, exact bool) {
	content := data[len(e.mark):]
	if e.name == "" {
		return strings.ToValidUTF8(content, replacement), utf8.ValidString(content)
	}
	text, _ = decodeNamed(e.name, content)
	again, ok := encodeNamed(e.name, text)
	return text, ok && again == content
}

func (e encoding) encode(text string) (string, error) {
	if e.name == "" {
		return e.mark + text, nil
	}
	content, ok := encodeNamed(e.name, text)
	if !ok {
		return "", fmt.Errorf("the encoding %s cannot hold all of the new text", e.name)
	}
	return e.mark + content, nil
}

// misfit words why a file's bytes are not exactly text in this encoding.
func (e encoding) misfit() string {
	if e.name == "" {
		return "it is not UTF-8"
	}
	return "it is not exactly " + e.name
}

// lineEnd is the line end that most of the text's lines have.
func lineEnd(text string) string {
	if 2*strings.Count(text, "\r\n") > strings.Count(text, "\n") {
		return "\r\n"
	}
	return "\n"
}

func withLineEnd(text, end string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\n", end)
}

func trimLineEnd(line string) string {
	if line, ended := strings.CutSuffix(line, "\n"); ended {
		return strings.TrimSuffix(line, "\r")
	}
	return line
}

// shorten cuts text to at most size bytes, between characters.
func shorten(text string, size int) string {
	if len(text) <= size {
		return text
	}
	for size > 0 && !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size] + "…"
}
