package main

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

type hunk struct {
	// start is the index that the header gives the first old line, or -1.
	start int
	lines []hunkLine
}

type hunkLine struct {
	op byte // ' ', '-' or '+'
	// text has its line end, unless the patch says that it has none.
	text string
}

// lineCounts is how many lines a hunk has of the old file and of the new.
type lineCounts struct{ old, new int }

// readHunk goes by the counts in a hunk's header if they are right. Models miscount, so
// otherwise the hunk ends where its lines do.
func (r *diffReader) readHunk() (hunk, error) {
	header := r.next + 1
	start, counts := readHunkHeader(r.line(0))
	r.next++
	counted := *r
	lines, ok := counted.readCounted(counts)
	if ok {
		*r = counted
	} else {
		var err error
		if lines, err = r.readUncounted(counts); err != nil {
			return hunk{}, err
		}
	}
	if len(lines) == 0 {
		return hunk{}, fmt.Errorf("the hunk at line %d of the patch is empty", header)
	}
	r.skipBlanks()
	return hunk{start, lines}, nil
}

// readHunkHeader returns -1 for each number that is not there.
func readHunkHeader(header string) (start int, counts lineCounts) {
	fields := append(strings.Fields(header), "", "")
	first, old := readRange(fields[1], "-")
	_, updated := readRange(fields[2], "+")
	// With no old lines, the number is that of the line before.
	if old > 0 {
		first = max(first-1, 0)
	}
	return first, lineCounts{old, updated}
}

func readRange(field, sign string) (first, count int) {
	numbers, signed := strings.CutPrefix(field, sign)
	firstText, countText, _ := strings.Cut(numbers, ",")
	firstNumber, firstErr := strconv.ParseUint(firstText, 10, 31)
	countNumber, countErr := strconv.ParseUint(cmp.Or(countText, "1"), 10, 31)
	if !signed || firstErr != nil || countErr != nil {
		return -1, -1
	}
	return int(firstNumber), int(countNumber)
}

func (r *diffReader) readCounted(left lineCounts) ([]hunkLine, bool) {
	var lines []hunkLine
	for left != (lineCounts{}) {
		if left.old < 0 || left.new < 0 || r.next == len(r.lines) || r.line(0) != "" && !r.at(0, " ", "-", "+") {
			return nil, false
		}
		line := r.readHunkLine()
		left.take(line)
		lines = append(lines, line)
	}
	// Prose may follow a hunk whose counts are right, but only after an empty line.
	end := *r
	apart := end.skipBlanks() > 0
	prose := apart && !end.at(0, " ", "-", "+")
	return lines, prose || end.at(0, "@@") || end.atNames() || end.atBoundary()
}

func (r *diffReader) readUncounted(left lineCounts) ([]hunkLine, error) {
	var lines []hunkLine
	for {
		end := *r
		blanks := end.skipBlanks()
		ended := end.at(0, "@@") || end.atNames() || end.atBoundary()
		switch {
		case ended && left.old == 0 && left.new > 0 && left.new <= blanks:
			// By the counts, these empty lines were to be added.
			return nil, strayLine(r.next + 1)
		case ended && end.atSignature() && left.old > 0 && left.new == 0:
			// By the counts, this line removes a dash.
			return nil, strayLine(end.next + 2)
		case ended:
			if end.at(0, "```") {
				r.endedByFence = end.next + 1
			}
			return lines, nil
		case !end.at(0, " ", "-", "+"):
			return nil, strayLine(end.next + 1)
		}
		for range blanks + 1 {
			line := r.readHunkLine()
			left.take(line)
			lines = append(lines, line)
		}
	}
}

func (c *lineCounts) take(line hunkLine) {
	if line.op != '+' {
		c.old--
	}
	if line.op != '-' {
		c.new--
	}
}

func (r *diffReader) skipBlanks() (count int) {
	for ; r.next < len(r.lines) && r.line(0) == ""; r.next++ {
		count++
	}
	return count
}

// readHunkLine also reads a "\ No newline at end of file" that follows the line.
func (r *diffReader) readHunkLine() hunkLine {
	written := r.lines[r.next]
	// Editors strip the space from an empty line of context.
	if r.line(0) == "" {
		written = " " + written
	}
	// The patch's own last line may have lost its end.
	if !strings.HasSuffix(written, "\n") {
		written = strings.TrimSuffix(written, "\r") + endOf(r.lines[r.next-1])
	}
	r.next++
	if r.at(0, `\ `) {
		// If the marker's line ends in CRLF, then the CR is the patch's and not the file's.
		written = strings.TrimSuffix(strings.TrimSuffix(written, endOf(r.lines[r.next])), "\n")
		r.next++
	}
	return hunkLine{written[0], written[1:]}
}

func endOf(line string) string {
	if strings.HasSuffix(line, "\r\n") {
		return "\r\n"
	}
	return "\n"
}
