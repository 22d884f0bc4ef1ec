package printable

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// How much of a long stream is shown. Programs put their verdict at the end.
const (
	shownStart = 4 << 10
	shownEnd   = 12 << 10
)

// For a stream that is redacted, keptForRedaction is how much of each end is held, and
// secretMargin how much of that, next to the cut, may be a part of a secret.
const (
	keptForRedaction = 256 << 10
	secretMargin     = 64 << 10
)

// Ends keeps the start and the end of what is written to it.
type Ends struct {
	// Redact, if set, is applied before the stream is cut, since half a secret would not
	// be recognised.
	Redact func([]byte) []byte

	start, end []byte
	// skipped counts the bytes between the two.
	skipped int
}

func (e *Ends) Write(p []byte) (int, error) {
	kept := shownStart + shownEnd
	if e.Redact != nil {
		kept = keptForRedaction
	}
	first := min(len(p), kept-len(e.start))
	e.start = append(e.start, p[:first]...)
	// A long write adds only as much as makes the end overflow.
	rest := lastBytes(p[first:], 2*kept+1)
	e.skipped += len(p) - first - len(rest)
	e.end = append(e.end, rest...)
	if len(e.end) > 2*kept {
		e.skipped += len(e.end) - kept
		e.end = append(e.end[:0], lastBytes(e.end, kept)...)
	}
	return len(p), nil
}

// Start returns the stream's first 16 KiB, or more if it is to be redacted.
func (e *Ends) Start() []byte { return e.start }

func lastBytes(data []byte, count int) []byte { return data[max(0, len(data)-count):] }

// Excerpt returns the stream as text, without its middle if it is long. It cuts between
// lines where it can.
func (e *Ends) Excerpt() string {
	if e.Redact == nil {
		return excerpt(slices.Concat(e.start, e.end), e.skipped)
	}
	if e.skipped == 0 {
		return excerpt(e.Redact(slices.Concat(e.start, e.end)), 0)
	}
	start, end := e.Redact(e.start), e.Redact(e.end)
	if min(len(start), len(end)) < 2*secretMargin {
		return "[The output is left out: it is long, and mostly secrets.]"
	}
	// What is shown of each ends well before the margin.
	return excerpt(slices.Concat(start, end), e.skipped)
}

// excerpt shortens a stream from whose middle some bytes are missing already.
func excerpt(stream []byte, missing int) string {
	text := string(stream)
	if len(stream) > shownStart+shownEnd {
		start, end := stream[:shownStart], lastBytes(stream, shownEnd)
		if i := bytes.LastIndexByte(start, '\n'); i >= shownStart/2 {
			start = start[:i]
		}
		if i := bytes.IndexByte(end, '\n'); i < shownEnd/2 {
			end = end[i+1:]
		}
		text = fmt.Sprintf("%s\n[%d bytes are left out.]\n%s", start, len(stream)+missing-len(start)-len(end), end)
	}
	return strings.TrimRight(strings.ToValidUTF8(text, "\uFFFD"), "\r\n")
}
