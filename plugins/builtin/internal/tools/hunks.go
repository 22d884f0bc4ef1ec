package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// placement is where a hunk goes in a file.
type placement struct {
	hunk
	// number counts the hunk in the patch, from 1.
	number int
	// The hunk replaces the lines from start up to end.
	start, end int
	// exact reports that the line ends match too.
	exact bool
}

// applyHunks keeps the bytes of every line that it does not add.
func applyHunks(text string, hunks []hunk) (string, error) {
	lines := slices.Collect(strings.Lines(text))
	var placed []placement
	for i, h := range hunks {
		p, err := h.locate(lines, placed)
		if err != nil {
			return "", fmt.Errorf("hunk %d %w", i+1, err)
		}
		p.number = i + 1
		placed = append(placed, p)
	}
	slices.SortStableFunc(placed, func(a, b placement) int { return cmp.Or(a.start-b.start, a.end-b.end) })

	var out []string
	done, end := 0, lineEnd(text)
	for _, p := range placed {
		updated := p.rewrite(lines[p.start:p.end], end)
		if !p.exact && p.has(' ') < len(p.lines) && slices.Equal(updated, lines[p.start:p.end]) {
			return "", fmt.Errorf("hunk %d would change nothing: its line ends are not those of the file", p.number)
		}
		out = append(append(out, lines[done:p.start]...), updated...)
		done = p.end
	}
	out = append(out, lines[done:]...)
	for i := range len(out) - 1 {
		if !strings.HasSuffix(out[i], "\n") {
			out[i] += end
		}
	}
	return strings.Join(out, ""), nil
}

// rewrite returns the lines that replace old. Those that an exact hunk adds are as it gives
// them, which is what git does. Any other hunk's get the file's line end.
func (p placement) rewrite(old []string, end string) []string {
	var updated []string
	for _, line := range p.lines {
		switch {
		case line.op == ' ':
			updated = append(updated, old[0])
		case line.op == '+' && p.exact:
			updated = append(updated, line.text)
		case line.op == '+':
			updated = append(updated, withLineEnd(line.text, end))
		}
		if line.op != '+' {
			old = old[1:]
		}
	}
	return updated
}

// has counts the hunk's lines of one kind.
func (h hunk) has(op byte) (count int) {
	for _, line := range h.lines {
		if line.op == op {
			count++
		}
	}
	return count
}

func (h hunk) hasLineEnd(end string) bool {
	return slices.ContainsFunc(h.lines, func(l hunkLine) bool { return strings.HasSuffix(l.text, "\n") && endOf(l.text) == end })
}

// locate finds the hunk's old lines, apart from those that earlier hunks have taken. It
// looks first where the header, and how far off the last one was, say they are.
func (h hunk) locate(lines []string, taken []placement) (placement, error) {
	var old []string
	for _, line := range h.lines {
		if line.op != '+' {
			old = append(old, line.text)
		}
	}
	var last placement
	expected := h.start
	if len(taken) > 0 {
		last = taken[len(taken)-1]
	}
	if h.start >= 0 && last.hunk.start >= 0 {
		expected += last.start - last.hunk.start
	}
	// A hunk that mixes line ends means them.
	loose := !h.hasLineEnd("\n") || !h.hasLineEnd("\r\n")
	fit := func(at int) (placement, bool) {
		p := placement{hunk: h, start: at, end: at + len(old)}
		if at < 0 || p.end > len(lines) {
			return p, false
		}
		same := slices.Equal(lines[at:p.end], old)
		// With no old lines, nothing shows that a plain LF is the file's line end.
		p.exact = same && (len(old) > 0 || len(lines) == 0 || h.hasLineEnd("\r\n"))
		fits := same || loose && slices.EqualFunc(lines[at:p.end], old, sameButForLineEnd)
		return p, fits && !slices.ContainsFunc(taken, p.overlaps)
	}
	p, fits := fit(expected)
	if h.start >= 0 && fits {
		return p, nil
	}
	if len(old) == 0 && len(lines) > 0 {
		return p, errors.New("has no context, and no line number that is in the file; give it some of the lines around it")
	}
	var places []placement
	for at := range len(lines) + 1 {
		if p, fits := fit(at); fits {
			places = append(places, p)
		}
	}
	if len(places) == 0 {
		return p, fmt.Errorf("does not match the file: its old lines, which start with %q, are not there in that order", shorten(trimLineEnd(old[0]), 80))
	}
	places = prefer(places, func(p placement) bool { return p.exact })
	places = prefer(places, func(p placement) bool { return h.start >= 0 || p.start >= last.end })
	if len(places) > 1 && h.start >= 0 {
		places = h.nearest(places, expected, len(lines))
	}
	if len(places) != 1 {
		return p, errors.New("fits in several places; give it the right line numbers, or more context")
	}
	return places[0], nil
}

func sameButForLineEnd(a, b string) bool { return trimLineEnd(a) == trimLineEnd(b) }

func (p placement) overlaps(other placement) bool { return p.start < other.end && other.start < p.end }

// prefer returns the places that are good, or all if none is.
func prefer(places []placement, good func(placement) bool) []placement {
	if !slices.ContainsFunc(places, good) {
		return places
	}
	return slices.DeleteFunc(places, func(p placement) bool { return !good(p) })
}

// nearest returns the places nearest to the expected one, if git would take them too. To
// git, a hunk for line 1 starts the file, and one with no context after it ends the file.
func (h hunk) nearest(places []placement, expected, length int) []placement {
	distance := func(p placement) int { return max(p.start-expected, expected-p.start) }
	least := distance(slices.MinFunc(places, func(a, b placement) int { return distance(a) - distance(b) }))
	return slices.DeleteFunc(places, func(p placement) bool {
		return distance(p) > least || h.start == 0 && p.start != 0 || h.lines[len(h.lines)-1].op != ' ' && p.end != length
	})
}
