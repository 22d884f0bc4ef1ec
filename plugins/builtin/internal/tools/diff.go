package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// filePatch is a unified diff's changes to one file. An empty from creates the
// file, and an empty to deletes it.
type filePatch struct {
	from, to string
	hunks    []hunk
}

type hunk struct {
	// start is the index that the header gives the first old line, or -1.
	start int
	lines []hunkLine
}

type hunkLine struct {
	op   byte // ' ', '-' or '+'
	text string
	// unended marks a last line with no line end.
	unended bool
}

// diffReader reads a unified diff. Models miscount lines, so a hunk ends where
// its lines do, and the numbers in its header are only a guide.
type diffReader struct {
	lines []string
	next  int
}

func parseDiff(text string) ([]filePatch, error) {
	var r diffReader
	for line := range strings.Lines(text) {
		r.lines = append(r.lines, trimLineEnd(line))
	}
	var patches []filePatch
	for r.next < len(r.lines) {
		if r.at(0, "@@") {
			return nil, fmt.Errorf("line %d of the patch starts a hunk that follows no --- and +++ lines, "+
				"or the hunk before it has a line that does not start with a space, - or +", r.next+1)
		}
		if !r.at(0, "diff --git ") && !r.atNames() {
			r.next++
			continue
		}
		patch, err := r.readFile()
		if err != nil {
			return nil, err
		}
		patches = append(patches, patch)
	}
	if len(patches) == 0 {
		return nil, errors.New("the patch is not a unified diff: it needs --- and +++ lines, then hunks that start with @@")
	}
	return patches, nil
}

func (r *diffReader) at(ahead int, prefix string) bool {
	return r.next+ahead < len(r.lines) && strings.HasPrefix(r.lines[r.next+ahead], prefix)
}

func (r *diffReader) atNames() bool { return r.at(0, "--- ") && r.at(1, "+++ ") && r.at(2, "@@") }

func (r *diffReader) readFile() (patch filePatch, err error) {
	first := r.next + 1
	if r.at(0, "diff --git ") {
		if patch, err = r.readGitHeader(); err != nil {
			return patch, err
		}
	}
	if r.atNames() {
		patch.from, patch.to = withoutSides(fileName(r.lines[r.next][4:]), fileName(r.lines[r.next+1][4:]))
		r.next += 2
	}
	for r.at(0, "@@") {
		h, err := r.readHunk()
		if err != nil {
			return patch, err
		}
		patch.hunks = append(patch.hunks, h)
	}
	if patch.from == patch.to && (patch.from == "" || len(patch.hunks) == 0) {
		return patch, fmt.Errorf("line %d of the patch starts a file, but no change to it follows", first)
	}
	return patch, nil
}

// readGitHeader gives the names of a file that may have no hunks: one that is
// only renamed, or is empty.
func (r *diffReader) readGitHeader() (patch filePatch, err error) {
	names := strings.TrimPrefix(r.lines[r.next], "diff --git ")
	if half := len(names) / 2; half > 0 && names[half] == ' ' {
		patch.from, patch.to = withoutSides(fileName(names[:half]), fileName(names[half+1:]))
	}
	for r.next++; r.next < len(r.lines); r.next++ {
		switch line := r.lines[r.next]; {
		case r.at(0, "rename from "):
			patch.from = fileName(strings.TrimPrefix(line, "rename from "))
		case r.at(0, "rename to "):
			patch.to = fileName(strings.TrimPrefix(line, "rename to "))
		case r.at(0, "new file mode "):
			patch.from = ""
		case r.at(0, "deleted file mode "):
			patch.to = ""
		case r.at(0, "copy "), r.at(0, "old mode "), r.at(0, "GIT binary patch"), r.at(0, "Binary files "):
			return patch, fmt.Errorf("line %d of the patch: copies, mode changes and binary files are not supported", r.next+1)
		case !r.at(0, "index ") && !r.at(0, "similarity ") && !r.at(0, "dissimilarity "):
			return patch, nil
		}
	}
	return patch, nil
}

func fileName(field string) string {
	name, _, _ := strings.Cut(field, "\t")
	if unquoted, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		name = unquoted
	}
	if name == "/dev/null" {
		return ""
	}
	return name
}

// withoutSides drops git's a/ and b/, but only if both names have theirs.
func withoutSides(from, to string) (string, string) {
	if (from == "" || strings.HasPrefix(from, "a/")) && (to == "" || strings.HasPrefix(to, "b/")) {
		return strings.TrimPrefix(from, "a/"), strings.TrimPrefix(to, "b/")
	}
	return from, to
}

func (r *diffReader) readHunk() (hunk, error) {
	header := r.next + 1
	h := hunk{start: hunkStart(r.lines[r.next])}
	// Editors strip the space from an empty line of context, so an empty line
	// counts as one if more of the hunk follows.
	blanks := 0
	for r.next++; r.next < len(r.lines) && !r.atNames(); r.next++ {
		line := r.lines[r.next]
		if line == "" {
			blanks++
			continue
		}
		if line[0] == '\\' && len(h.lines) > 0 {
			h.lines[len(h.lines)-1].unended = true
			continue
		}
		if !strings.ContainsAny(line[:1], " -+") {
			if err := r.checkHunkEnded(); err != nil {
				return h, err
			}
			break
		}
		h.lines = append(h.lines, slices.Repeat([]hunkLine{{op: ' '}}, blanks)...)
		h.lines, blanks = append(h.lines, hunkLine{op: line[0], text: line[1:]}), 0
	}
	if len(h.lines) == 0 {
		return h, fmt.Errorf("the hunk at line %d of the patch is empty", header)
	}
	return h, nil
}

// checkHunkEnded refuses a stray line with more changes after it, which would
// otherwise be dropped without a word.
func (r *diffReader) checkHunkEnded() error {
	for rest := *r; rest.next < len(rest.lines); rest.next++ {
		if rest.at(0, "@@") || rest.at(0, "diff ") || rest.atNames() {
			break
		}
		if rest.at(0, "+") || rest.at(0, "-") {
			return fmt.Errorf("line %d of the patch is inside a hunk, but does not start with a space, - or +", r.next+1)
		}
	}
	return nil
}

func hunkStart(header string) int {
	old, _, _ := strings.Cut(strings.TrimPrefix(header, "@@ -"), " ")
	first, count, _ := strings.Cut(old, ",")
	number, err := strconv.Atoi(first)
	switch {
	case err != nil || number < 0:
		return -1
	case count == "0":
		// With no old lines, the number is that of the line before.
		return number
	default:
		return max(number-1, 0)
	}
}
