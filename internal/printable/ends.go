package printable

import (
	"bytes"
	"fmt"
	"strings"
)

// How much of a long stream is shown. Programs put their verdict at the end.
const (
	shownStart = 4 << 10
	shownEnd   = 12 << 10
)

// Ends keeps the start and the end of what is written to it.
type Ends struct {
	start, end []byte
	size       int
}

func (e *Ends) Write(p []byte) (int, error) {
	room := shownStart + shownEnd - len(e.start)
	e.start = append(e.start, p[:min(len(p), room)]...)
	e.size += len(p)
	e.end = lastBytes(append(e.end, lastBytes(p, shownEnd)...), shownEnd)
	return len(p), nil
}

// Skip counts bytes of the stream's middle that are not written. The start must be full.
func (e *Ends) Skip(count int) { e.size += count }

// Start returns the stream's first 16 KiB.
func (e *Ends) Start() []byte { return e.start }

func lastBytes(data []byte, count int) []byte { return data[max(0, len(data)-count):] }

// Excerpt returns the stream as text, without its middle if it is long. It cuts between
// lines where it can.
func (e *Ends) Excerpt() string {
	text := string(e.start)
	if e.size > shownStart+shownEnd {
		start, end := e.start[:shownStart], e.end
		if i := bytes.LastIndexByte(start, '\n'); i >= shownStart/2 {
			start = start[:i]
		}
		if i := bytes.IndexByte(end, '\n'); i < shownEnd/2 {
			end = end[i+1:]
		}
		text = fmt.Sprintf("%s\n[%d bytes are left out.]\n%s", start, e.size-len(start)-len(end), end)
	}
	return strings.TrimRight(strings.ToValidUTF8(text, "\uFFFD"), "\r\n")
}
