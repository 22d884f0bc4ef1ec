package cli

import (
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/printable"
)

func (a *app) initFromOpenAPI(file, name, description string, only []string) error {
	if a.host == nil {
		return errHandOver
	}
	c, err := a.host.FromOpenAPI(description, name, only)
	if err != nil {
		return err
	}
	if err := writeNew(map[string]string{file: c.Manifest}); err != nil {
		return err
	}
	return a.print(struct {
		Name  string   `json:"name"`
		Files []string `json:"files"`
		manifest.Draft
	}{name, []string{file}, c}, func() {
		var drills []string
		for _, tool := range slices.Sorted(maps.Keys(c.Drills)) {
			drills = append(drills, a.suggest("drill %s %s %s", file, tool, c.Drills[tool]))
		}
		a.out.Linef("Wrote %s, with %s.", file, printable.Count(c.Tools, "tool"))
		a.printList("Set these in the host's environment:", c.Variables)
		a.printList("These wait for approval, since no reverse is sure to take them back:", c.Approvals)
		a.printList("Try each reverse, with the values of a record that is there for testing:", drills)
		a.printList("Not converted:", c.Skipped)
	})
}

func (a *app) printList(heading string, lines []string) {
	if len(lines) > 0 {
		a.out.Linef("\n%s", heading)
	}
	for _, line := range lines {
		a.out.Indented().Linef("%s", render.Whole(line))
	}
}
