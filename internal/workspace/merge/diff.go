package merge

import (
	"cmp"
	"slices"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// edit replaces the base's lines from start up to end.
type edit struct {
	start, end int
	lines      []string
}

func (e edit) inserts() bool { return e.start == e.end }

func compareEdits(a, b edit) int {
	return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.end, b.end))
}

// diff returns the edits from base to other, in order and with at least one
// unchanged line between them.
//
// The library gives up after about a hundred differences and calls the rest one
// edit, which would overlap everything. So it only sees what lies between anchors.
func diff(base, other []string) []edit {
	var edits []edit
	var from anchor
	for _, to := range append(anchors(base, other), anchor{len(base), len(other)}) {
		a, b := base[from.base:to.base], other[from.other:to.other]
		if !slices.Equal(a, b) {
			for _, d := range lcs.DiffLines(a, b) {
				edits = append(edits, edit{from.base + d.Start, from.base + d.End, b[d.ReplStart:d.ReplEnd]})
			}
		}
		from = anchor{to.base + 1, to.other + 1}
	}
	for i := len(edits) - 1; i >= 0; i-- {
		limit := len(base)
		if i+1 < len(edits) {
			limit = edits[i+1].start - 1
		}
		edits[i] = slide(edits[i], base, limit)
	}
	return edits
}

// slide moves an insertion or deletion as far down as it means the same. Among
// repeated lines it could stand in several places, and both sides must pick one.
func slide(e edit, base []string, limit int) edit {
	if e.inserts() {
		e.lines = slices.Clip(e.lines)
	}
	for ; e.end < limit; e.start, e.end = e.start+1, e.end+1 {
		switch {
		case len(e.lines) == 0 && base[e.start] == base[e.end]:
		case len(e.lines) > 0 && e.inserts() && e.lines[0] == base[e.end]:
			e.lines = append(e.lines[1:], base[e.end])
		default:
			return e
		}
	}
	return e
}

// anchor is where one line stands in each text.
type anchor struct{ base, other int }

// anchors returns the longest series of lines that occur once in each text, in
// the same order.
func anchors(base, other []string) []anchor {
	inBase, inOther := positions(base), positions(other)
	var found []anchor
	// tails[n] ends the best series of n+1 so far, and previous links each back.
	var tails, previous []int
	for i, line := range base {
		j, ok := inOther[line]
		if !ok || j == repeated || inBase[line] == repeated {
			continue
		}
		n, _ := slices.BinarySearchFunc(tails, j, func(tail, j int) int { return cmp.Compare(found[tail].other, j) })
		if n == len(tails) {
			tails = append(tails, 0)
		}
		tails[n] = len(found)
		found = append(found, anchor{i, j})
		previous = append(previous, tails[max(n-1, 0)])
	}
	if len(tails) == 0 {
		return nil
	}
	series := make([]anchor, len(tails))
	for n, at := len(tails)-1, tails[len(tails)-1]; n >= 0; n, at = n-1, previous[at] {
		series[n] = found[at]
	}
	return series
}

const repeated = -1

func positions(lines []string) map[string]int {
	at := make(map[string]int, len(lines))
	for i, line := range lines {
		if _, seen := at[line]; seen {
			i = repeated
		}
		at[line] = i
	}
	return at
}
