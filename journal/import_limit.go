package journal

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const (
	// maxFirstLine is far above what the format and version take.
	maxFirstLine = 4 << 10
	// maxLine leaves room for the largest module, in base64.
	maxLine = 192 << 20
)

// CopyExport copies an export. It stops at a first line that is not an export's, and at
// any line that is too long to be held in memory.
func CopyExport(w io.Writer, r io.Reader) error {
	in := bufio.NewReaderSize(r, maxFirstLine)
	first, err := in.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		return (&importer{read: 1}).invalid("this is not an export")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if err := (&importer{in: bufio.NewReader(bytes.NewReader(first))}).format(); err != nil {
		return err
	}
	if _, err := w.Write(first); err != nil {
		return err
	}
	_, err = io.Copy(&lineLimiter{w: w, line: 2}, in)
	return err
}

// lineLimiter passes on lines that are short enough.
type lineLimiter struct {
	w io.Writer
	// line is the number of the one being written, and length its bytes so far.
	line, length int
}

func (l *lineLimiter) Write(p []byte) (int, error) {
	for piece := range bytes.Lines(p) {
		l.length += len(piece)
		if l.length > maxLine {
			return 0, fault.New(fault.TooLarge, "line %d of the export is over %d MiB", l.line, maxLine>>20).
				WithHint("Give a whole file as `unstitch export` wrote it. Nothing was imported.")
		}
		if piece[len(piece)-1] == '\n' {
			l.line, l.length = l.line+1, 0
		}
	}
	return l.w.Write(p)
}
