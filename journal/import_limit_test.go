package journal_test

import (
	"io"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/journal"
)

// endless is a text with no line break, and counts what is read of it.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	clear(p)
	e.read += len(p)
	return len(p), nil
}

func TestAnImportWithNoLineBreakIsRefusedEarly(t *testing.T) {
	for _, c := range []struct {
		start, want string
		mostRead    int
	}{
		{"", "line 1 of the export: this is not an export", 8 << 10},
		{"{}\n", "line 1 of the export: this is not an export", 8 << 10},
		{`{"format":"unstitch-export","version":1}` + "\n{}\n", "line 3 of the export is over 192 MiB", 193 << 20},
	} {
		rest := &endless{}
		err := journal.CopyExport(io.Discard, io.MultiReader(strings.NewReader(c.start), rest))
		if err == nil || err.Error() != c.want || rest.read > c.mostRead {
			t.Errorf("after %q and %d bytes: %v", c.start, rest.read, err)
		}
	}
}
