package merge

import (
	"fmt"
	"strings"
)

// contextLines is how many unchanged lines stand on each side of an edit.
const contextLines = 3

// Hunks returns the hunks of a unified diff. They show the same edits that [Text] merges.
func Hunks(before, after []byte) string {
	base := split(before)
	edits := diff(base, split(after))
	var out strings.Builder
	write := func(mark string, lines []string) {
		for _, line := range lines {
			out.WriteString(mark + line)
			if !strings.HasSuffix(line, "\n") {
				out.WriteString("\n\\ No newline at end of file\n")
			}
		}
	}
	// shift is how many lines the hunks so far have added.
	for shift := 0; len(edits) > 0; {
		n, growth := 0, 0
		for ; n == 0 || n < len(edits) && edits[n].start-edits[n-1].end <= 2*contextLines; n++ {
			growth += len(edits[n].lines) - (edits[n].end - edits[n].start)
		}
		next, end := max(edits[0].start-contextLines, 0), min(edits[n-1].end+contextLines, len(base))
		fmt.Fprintf(&out, "@@ -%s +%s @@\n", extent(next, end-next), extent(next+shift, end-next+growth))
		for _, e := range edits[:n] {
			write(" ", base[next:e.start])
			write("-", base[e.start:e.end])
			write("+", e.lines)
			next = e.end
		}
		write(" ", base[next:end])
		edits, shift = edits[n:], shift+growth
	}
	return out.String()
}

// extent writes count lines that follow some others, as a hunk's header has them.
func extent(skipped, count int) string {
	switch count {
	case 0:
		return fmt.Sprintf("%d,0", skipped)
	case 1:
		return fmt.Sprint(skipped + 1)
	}
	return fmt.Sprintf("%d,%d", skipped+1, count)
}
