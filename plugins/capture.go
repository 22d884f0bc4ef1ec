package plugins

import (
	"bytes"
	"fmt"
	"strings"
)

// How much of a stream an error shows. Programs put their verdict at the end.
const (
	shownStart = 4 << 10
	shownEnd   = 12 << 10
)

// capture keeps the start and the end of an output stream. If checkSize is set, the
// start is all of it.
type capture struct {
	start, end []byte
	size       int
	checkSize  func(uint64)
}

func (c *capture) Write(p []byte) (int, error) {
	if c.checkSize != nil {
		c.checkSize(uint64(c.size + len(p)))
		c.start = append(c.start, p...)
	} else {
		room := shownStart + shownEnd - len(c.start)
		c.start = append(c.start, p[:min(len(p), room)]...)
	}
	c.size += len(p)
	c.end = lastBytes(append(c.end, lastBytes(p, shownEnd)...), shownEnd)
	return len(p), nil
}

func lastBytes(data []byte, count int) []byte { return data[max(0, len(data)-count):] }

// excerpt returns the stream as text, without its middle if it is long. It cuts between
// lines where it can.
func (c *capture) excerpt() string {
	text := string(c.start)
	if c.size > shownStart+shownEnd {
		start, end := c.start[:shownStart], c.end
		if i := bytes.LastIndexByte(start, '\n'); i >= shownStart/2 {
			start = start[:i]
		}
		if i := bytes.IndexByte(end, '\n'); i < shownEnd/2 {
			end = end[i+1:]
		}
		text = fmt.Sprintf("%s\n[%d bytes are left out.]\n%s", start, c.size-len(start)-len(end), end)
	}
	return strings.TrimRight(strings.ToValidUTF8(text, "\uFFFD"), "\r\n")
}
