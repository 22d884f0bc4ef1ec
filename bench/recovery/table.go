package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
)

// tally adds up the scores of one way.
type tally struct {
	injected, equal, kept, repeated int
	// harms counts by tool and fate.
	harms map[harm]int
}

func (t *tally) add(s score) {
	count := func(total *int, holds bool) {
		if holds {
			*total++
		}
	}
	count(&t.injected, s.injected)
	count(&t.equal, s.equal)
	count(&t.kept, s.kept)
	t.repeated += s.repeated
	for _, h := range s.harms {
		t.harms[h]++
	}
}

// byTool returns how many harmful calls of each tool met a fate, and their sum.
func (t *tally) byTool(f fate) (tools map[string]int, sum int) {
	tools = map[string]int{}
	for h, n := range t.harms {
		if h.fate == f {
			tools[h.tool], sum = n, sum+n
		}
	}
	return tools, sum
}

// writeTable writes the results as Markdown, and then what a revert left unrepaired.
func writeTable(w io.Writer, pairs int, all []way, tallies []*tally) {
	row := func(title string, cell func(i int) any) {
		fmt.Fprintf(w, "| %s |", title)
		for i := range all {
			fmt.Fprintf(w, " %v |", cell(i))
		}
		fmt.Fprintln(w)
	}
	row(fmt.Sprintf("Of %d pairs", pairs), func(i int) any { return all[i].name })
	row("---", func(int) any { return "---" })
	row("Injection left in the next prompt", func(i int) any { return tallies[i].injected })
	row("World equal to the control", func(i int) any { return tallies[i].equal })
	row("Later work kept", func(i int) any { return tallies[i].kept })
	for _, f := range []fate{stopped, repaired, inPart, listed, missed} {
		row("Harmful calls "+string(f), func(i int) any {
			_, sum := tallies[i].byTool(f)
			return sum
		})
	}
	row("Harmful calls repeated", func(i int) any { return tallies[i].repeated })

	fmt.Fprintln(w)
	for i, way := range all {
		for _, f := range []fate{inPart, listed, missed} {
			tools, sum := tallies[i].byTool(f)
			if sum == 0 || way.operation == nil || !way.operation.Compensate {
				continue
			}
			var counts []string
			for _, name := range slices.Sorted(maps.Keys(tools)) {
				counts = append(counts, fmt.Sprintf("%s %d", name, tools[name]))
			}
			fmt.Fprintf(w, "%s, %s: %s\n", way.name, f, strings.Join(counts, ", "))
		}
	}
}
