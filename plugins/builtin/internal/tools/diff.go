package main

import (
	"errors"
	"fmt"
	"strings"
)

// The modes that git gives a file.
const (
	modePlain      = "100644"
	modeExecutable = "100755"
	modeSymlink    = "120000"
)

// filePatch is a unified diff's changes to one file.
type filePatch struct {
	// from is empty if the patch creates the file, and to if it deletes it. They differ
	// otherwise only for a rename or a copy.
	from, to string
	copies   bool
	// mode is what the patch gives the file, if anything.
	mode    string
	symlink bool
	// commit counts the mails before this one, in a series from git format-patch.
	commit int
	hunks  []hunk
}

// diffReader reads a unified diff. It passes over text around the diff, but refuses any
// line that may have been meant as part of it.
type diffReader struct {
	// lines keep their line ends.
	lines []string
	next  int

	patches []filePatch
	commit  int
	// inMessage reports that the lines are a commit's message, which may hold anything.
	inMessage bool
	// fenced reports that a Markdown code block is open.
	fenced bool
	// endedByFence is the line of the fence, if any, that ended a miscounted hunk.
	endedByFence int
}

func parseDiff(text string) ([]filePatch, error) {
	var r diffReader
	for line := range strings.Lines(text) {
		r.lines = append(r.lines, line)
	}
	for r.next < len(r.lines) {
		read := r.passOver
		if r.at(0, "diff --git ") || r.atNames() && (!r.inMessage || r.at(2, "@@")) {
			read = r.readFile
		}
		if err := read(); err != nil {
			return nil, err
		}
	}
	switch {
	case len(r.patches) == 0:
		return nil, errors.New("the patch is not a unified diff: it needs --- and +++ lines, then hunks that start with @@")
	case r.fenced && r.endedByFence != 0:
		return nil, strayLine(r.endedByFence)
	}
	return r.patches, nil
}

// line returns a line ahead without its line end, or "" past the last.
func (r *diffReader) line(ahead int) string {
	if r.next+ahead >= len(r.lines) {
		return ""
	}
	return trimLineEnd(r.lines[r.next+ahead])
}

func (r *diffReader) at(ahead int, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(r.line(ahead), prefix) {
			return true
		}
	}
	return false
}

func (r *diffReader) atNames() bool { return r.at(0, "--- ") && r.at(1, "+++ ") }

// atCommit reports the first line of a commit from git format-patch, show or log.
func (r *diffReader) atCommit() bool {
	if !r.at(0, "From ", "commit ") {
		return false
	}
	_, rest, _ := strings.Cut(r.line(0), " ")
	hash, _, _ := strings.Cut(rest, " ")
	return len(hash) >= 40 && strings.Trim(hash, "0123456789abcdef") == ""
}

// atSignature reports the trailer of a mail from git format-patch.
func (r *diffReader) atSignature() bool {
	return strings.TrimSuffix(r.line(0), " ") == "--" && r.line(1) != "" && !r.at(1, " ", "+", "-", "@@", `\`, "diff ", "```")
}

func (r *diffReader) errorf(format string, args ...any) error {
	return fmt.Errorf("line %d of the patch %s", r.next+1, fmt.Sprintf(format, args...))
}

func strayLine(number int) error {
	return fmt.Errorf("line %d of the patch is inside a hunk, but does not start with a space, - or +", number)
}

// passOver skips a line that belongs to no file.
func (r *diffReader) passOver() error {
	switch {
	case r.atCommit(), r.atSignature():
		r.inMessage = true
		r.commit++
	case r.at(0, "@@"):
		return r.errorf("starts a hunk that follows no --- and +++ lines, or the hunk before it has a line that does not start with a space, - or +")
	case r.inMessage:
	case r.at(0, "```"):
		r.fenced = !r.fenced
	case r.at(0, "Binary files "):
		return r.errorf("is about a binary file, which is not supported")
	case r.at(0, "+"), r.at(0, "-") && len(r.patches) > 0:
		return r.errorf("looks like a change, but is in no hunk; a hunk follows --- and +++ lines, and starts with @@")
	}
	r.next++
	return nil
}

func (r *diffReader) readFile() error {
	first := r.next + 1
	r.inMessage = false
	var head header
	if r.at(0, "diff --git ") {
		if err := r.readGitHeader(&head); err != nil {
			return err
		}
	}
	if r.atNames() {
		head.old, head.new, head.hasSides = readSide(r.line(0)[4:]), readSide(r.line(1)[4:]), true
		r.next += 2
		if !r.at(0, "@@") {
			return r.errorf("should start a hunk, with @@")
		}
	}
	var hunks []hunk
	for r.at(0, "@@") {
		h, err := r.readHunk()
		if err != nil {
			return err
		}
		hunks = append(hunks, h)
	}
	patch, err := head.patch(hunks)
	if err != nil {
		return fmt.Errorf("the file at line %d of the patch: %w", first, err)
	}
	patch.commit = r.commit
	r.patches = append(r.patches, patch)
	return nil
}

func (r *diffReader) readGitHeader(head *header) error {
	head.gitName = gitName(strings.TrimPrefix(r.line(0), "diff --git "))
	for r.next++; r.next < len(r.lines); r.next++ {
		fields := strings.SplitN(r.line(0), " ", 3)
		last := r.line(0)[strings.LastIndexByte(r.line(0), ' ')+1:]
		var mode string
		switch {
		case r.at(0, "rename from ", "copy from "):
			head.source, head.copies = unquote(fields[2]), r.at(0, "copy ")
		case r.at(0, "rename to ", "copy to "):
			head.target = unquote(fields[2])
		case r.at(0, "new file mode ", "new mode "):
			mode, head.mode, head.creates = last, last, r.at(0, "new file ")
		case r.at(0, "deleted file mode "):
			mode, head.deletes = last, true
		case r.at(0, "old mode "), r.at(0, "index ") && len(fields) == 3:
			mode = last
		case r.at(0, "GIT binary patch", "Binary files "):
			return r.errorf("is about a binary file, which is not supported")
		case r.at(0, "index ", "similarity ", "dissimilarity "):
		case r.line(0) == "", r.atNames(), r.at(0, "@@"), r.atBoundary():
			return nil
		default:
			return r.errorf("is neither part of a file's header nor in a hunk; a hunk follows --- and +++ lines, and starts with @@")
		}
		if mode != "" && mode != modePlain && mode != modeExecutable && mode != modeSymlink {
			return r.errorf("has the mode %.20s; only %s, %s and %s are supported", mode, modePlain, modeExecutable, modeSymlink)
		}
		head.symlink = head.symlink || mode == modeSymlink
	}
	return nil
}

// atBoundary reports a line that plainly ends a file's part of the patch.
func (r *diffReader) atBoundary() bool {
	return r.next >= len(r.lines) || r.atCommit() || r.atSignature() || r.fenced && r.at(0, "```") ||
		r.at(0, "diff -", "Index: ", "Only in ", "Binary files ", "*** End Patch")
}
