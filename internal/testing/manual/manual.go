// Package manual keeps the reference tables in docs/ equal to the code that they are made from.
package manual

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
)

// Update has tests write their generated text, in place of checking it.
var Update = flag.Bool("update", false, "write what is generated from the code")

// Table checks the table that follows the line <!-- generated: name --> in a page. The first row is its head.
func Table(t *testing.T, page, name string, rows [][]string) {
	t.Helper()
	marker := "<!-- generated: " + name + " -->\n"
	before, rest, found := strings.Cut(string(check.Must(os.ReadFile(page))(t)), marker)
	if !found {
		t.Fatalf("%s lacks the line %s", page, marker)
	}
	shown, after, _ := strings.Cut(rest, "\n\n")
	want := format(rows)
	switch {
	case *Update:
		check.OK(t, os.WriteFile(page, []byte(before+marker+want+"\n\n"+after), 0o644))
	case shown != want:
		t.Errorf("the table of %s in %s is stale. Run this test again with -update", name, page)
	}
}

func format(rows [][]string) string {
	var lines []string
	for i, row := range rows {
		line := "|"
		for _, cell := range row {
			line += " " + strings.ReplaceAll(cell, "|", `\|`) + " |"
		}
		lines = append(lines, line)
		if i == 0 {
			lines = append(lines, strings.Repeat("|---", len(row))+"|")
		}
	}
	return strings.Join(lines, "\n")
}
