package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// encoding is how a file's bytes stand for text. Decoding and then encoding
// gives back the same bytes.
type encoding int

const (
	plainUTF8 encoding = iota
	markedUTF8
	utf16LE
	utf16BE
	// latin1 stands in for every other encoding that keeps ASCII as it is.
	latin1
)

const byteOrderMark = "\uFEFF"

var errBinary = errors.New("it is a binary file")

func decodeText(data []byte) (string, encoding, error) {
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		return decodeUTF16(data, utf16LE)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		return decodeUTF16(data, utf16BE)
	case bytes.IndexByte(data, 0) >= 0:
		return "", 0, errBinary
	case !utf8.Valid(data):
		text := make([]byte, 0, len(data)+len(data)/8)
		for _, b := range data {
			text = utf8.AppendRune(text, rune(b))
		}
		return string(text), latin1, nil
	case bytes.HasPrefix(data, []byte(byteOrderMark)):
		return string(data[len(byteOrderMark):]), markedUTF8, nil
	default:
		return string(data), plainUTF8, nil
	}
}

func decodeUTF16(data []byte, e encoding) (string, encoding, error) {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = e.byteOrder().Uint16(data[2*i:])
	}
	text := string(utf16.Decode(units[1:]))
	if again, _ := e.encode(text); !bytes.Equal(again, data) || strings.ContainsRune(text, 0) {
		return "", 0, errBinary
	}
	return text, e, nil
}

func (e encoding) byteOrder() binary.ByteOrder {
	if e == utf16BE {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

func (e encoding) encode(text string) ([]byte, error) {
	switch e {
	case markedUTF8:
		return []byte(byteOrderMark + text), nil
	case utf16LE, utf16BE:
		units := utf16.Encode([]rune(byteOrderMark + text))
		data := make([]byte, 2*len(units))
		for i, unit := range units {
			e.byteOrder().PutUint16(data[2*i:], unit)
		}
		return data, nil
	case latin1:
		data := make([]byte, 0, len(text))
		for _, r := range text {
			if r > 0xff {
				return nil, fmt.Errorf("it is not UTF-8, and its encoding cannot hold %q", r)
			}
			data = append(data, byte(r))
		}
		return data, nil
	default:
		return []byte(text), nil
	}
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
