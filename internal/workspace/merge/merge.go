// Package merge owns the three-way merge of text. It does no I/O and imports
// nothing of ours.
package merge

import (
	"bytes"
	"slices"
	"strings"
)

// IsText reports whether content can be merged line by line. Any encoding that
// ends a line with a line feed and has no NUL qualifies.
func IsText(content []byte) bool { return bytes.IndexByte(content, 0) < 0 }

// Text applies to base the edits that lead to ours and those that lead to
// theirs. It reports false when they overlap. Edits to neighbouring lines do not
// overlap, and an edit that both sides made is applied once. Line ends are kept
// as they are.
func Text(base, ours, theirs []byte) ([]byte, bool) {
	lines := split(base)
	edits := slices.Concat(diff(lines, split(ours)), diff(lines, split(theirs)))
	slices.SortStableFunc(edits, compareEdits)
	edits = slices.CompactFunc(edits, func(a, b edit) bool {
		return compareEdits(a, b) == 0 && slices.Equal(a.lines, b.lines)
	})

	var merged []string
	next := 0
	for i, e := range edits {
		if i > 0 && collide(edits[i-1], e) {
			return nil, false
		}
		merged = append(merged, lines[next:e.start]...)
		merged = append(merged, e.lines...)
		next = e.end
	}
	merged = append(merged, lines[next:]...)

	out := make([]byte, 0, len(ours))
	for i, line := range merged {
		// One side ended the file here, and the other wrote on.
		if i < len(merged)-1 && !strings.HasSuffix(line, "\n") {
			return nil, false
		}
		out = append(out, line...)
	}
	return out, true
}

// collide reports whether two edits, in order, cannot both be applied.
func collide(first, second edit) bool {
	switch {
	case first.end != second.start:
		return first.end > second.start
	case first.inserts() && second.inserts():
		return true
	}
	// Neighbours that add the same line are likely one edit seen two ways, and
	// applying both would double it.
	added := make(map[string]bool, len(first.lines))
	for _, line := range first.lines {
		added[line] = strings.TrimSpace(line) != ""
	}
	return slices.ContainsFunc(second.lines, func(line string) bool { return added[line] })
}

func split(content []byte) []string { return slices.Collect(strings.Lines(string(content))) }
