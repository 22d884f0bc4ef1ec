package console

import (
	"fmt"
	"html/template"
	"path"
	"strings"

	"github.com/alecthomas/chroma/v2/lexers"
)

// How many lines of one file's diff are shown at first, and how many once it is expanded.
const (
	maxDiffLines = 500
	maxExpanded  = 20_000
)

// fileDiff is a unified diff, ready for a table.
type fileDiff struct {
	// Rest holds the lines that are shown only when asked for. They have no colours.
	Lines, Rest    []diffLine
	Added, Removed int
	// Unshown counts the lines that were cut.
	Unshown int
}

type diffLine struct {
	// Kind is "add", "del", "same", or "note" for a line that is not the file's.
	Kind string
	// Old and New number the line on each side, and are zero where it is absent.
	Old, New int
	HTML     template.HTML
}

// parseDiff reads the unified diff of one file, whose name picks the colours.
func parseDiff(name, unified string) fileDiff {
	var d fileDiff
	var texts []string
	var old, next, size int
	inHunk := false
	for text := range strings.Lines(unified) {
		text = strings.TrimSuffix(text, "\n")
		line := diffLine{Kind: "note"}
		switch {
		case strings.HasPrefix(text, "@@ "):
			inHunk = true
			old, next = hunkStart(text)
		case strings.HasPrefix(text, "diff --git "):
			// A file that became a symlink has two of these.
			inHunk = false
			continue
		case !inHunk && (strings.HasPrefix(text, "--- ") || strings.HasPrefix(text, "+++ ")):
			continue
		case !inHunk:
		case strings.HasPrefix(text, "+"):
			line = diffLine{Kind: "add", New: next}
			next++
			d.Added++
		case strings.HasPrefix(text, "-"):
			line = diffLine{Kind: "del", Old: old}
			old++
			d.Removed++
		case strings.HasPrefix(text, " "):
			line = diffLine{Kind: "same", Old: old, New: next}
			old++
			next++
		}
		if len(d.Lines) == maxDiffLines || size > maxShown {
			d.fold(line, text)
			continue
		}
		code := ""
		if line.Kind == "note" {
			line.HTML = template.HTML(template.HTMLEscapeString(text))
		} else {
			code = strings.ReplaceAll(clip(text[1:]), "\n", " ")
		}
		size += len(code)
		d.Lines, texts = append(d.Lines, line), append(texts, code)
	}
	coloured := highlight(lexers.Match(path.Base(name)), strings.Join(texts, "\n")+"\n")
	for i := range d.Lines {
		if d.Lines[i].Kind != "note" {
			d.Lines[i].HTML = coloured[i]
		}
	}
	return d
}

func (d *fileDiff) fold(line diffLine, text string) {
	if len(d.Lines)+len(d.Rest) == maxExpanded {
		d.Unshown++
		return
	}
	if line.Kind != "note" {
		text = text[1:]
	}
	line.HTML = template.HTML(template.HTMLEscapeString(clip(text)))
	d.Rest = append(d.Rest, line)
}

// hunkStart reads the first line numbers from a header such as "@@ -3,4 +3,5 @@".
func hunkStart(header string) (old, next int) {
	removed, added, _ := strings.Cut(header, " +")
	// A header that cannot be read leaves the lines numbered from zero.
	_, _ = fmt.Sscanf(removed, "@@ -%d", &old)
	_, _ = fmt.Sscanf(added, "%d", &next)
	return old, next
}
