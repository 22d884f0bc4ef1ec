package full

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/cli"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/printable"
)

type inspection struct {
	SHA256  string         `json:"sha256"`
	Size    int            `json:"size"`
	Tools   []guest.Tool   `json:"tools"`
	Imports []guest.Import `json:"imports"`
	Grants  []string       `json:"grants"`
	// Command reports a WASI program, which a manifest gives its tools.
	Command bool `json:"command"`
	// Note says why the module has no tools of its own.
	Note string `json:"note,omitempty"`
}

// InspectPlugin shows a module's tools and imports.
func (Host) InspectPlugin(ctx context.Context, out cli.Output, source string, settings []string) error {
	p, err := load(ctx, out, source, settings)
	if err != nil {
		return err
	}
	found, err := inspect(ctx, p)
	if err != nil {
		return err
	}
	return out.Print(found, func() { printInspection(out.Result, source, found) })
}

func inspect(ctx context.Context, p loaded) (inspection, error) {
	found := inspection{SHA256: p.spec.SHA256, Size: p.size, Tools: []guest.Tool{}, Imports: append([]guest.Import{}, p.module.Imports()...), Grants: []string{}}
	tools, err := p.module.Tools(ctx, p.spec)
	if f := fault.As(err); f != nil {
		found.Note, err = strings.TrimSpace(f.Message+". "+f.Hint), nil
	}
	found.Command = p.module.IsCommand()
	found.Tools = append(found.Tools, tools...)
	for _, imported := range found.Imports {
		if imported.Grant != "" && !slices.Contains(found.Grants, imported.Grant) {
			found.Grants = append(found.Grants, imported.Grant)
		}
	}
	slices.Sort(found.Grants)
	return found, err
}

func printInspection(page render.Page, source string, found inspection) {
	in := page.Indented()
	page.Linef("%s: %s, sha256 %s", source, printable.Count(found.Size, "byte"), found.SHA256)
	switch {
	case found.Command:
		page.Linef("It is a WASI command. In a manifest, set `command: true` and declare its tools, each with its args.")
		in.Linef("If it was meant to be a Go plugin, build it with -buildmode=c-shared.")
	case found.Note != "":
		page.Linef("tools:")
		in.Linef("none: %s", render.Whole(found.Note))
	default:
		page.Linef("tools:")
	}
	for _, tool := range found.Tools {
		if tool.Hidden {
			tool.Name += " (hidden)"
		}
		in.Linef("%s: %s", tool.Name, render.Whole(tool.Description))
		in.Indented().Linef("%s", render.Value(tool.InputSchema))
	}
	byModule, byGrant := map[string][]string{}, map[string][]string{}
	for _, imported := range found.Imports {
		byModule[imported.Module] = append(byModule[imported.Module], imported.Name)
		if imported.Grant != "" {
			byGrant[imported.Grant] = append(byGrant[imported.Grant], imported.Name)
		}
	}
	list := func(title string, groups map[string][]string) {
		var rows [][]string
		for _, key := range slices.Sorted(maps.Keys(groups)) {
			rows = append(rows, []string{key, strings.Join(slices.Compact(slices.Sorted(slices.Values(groups[key]))), ", ")})
		}
		page.Linef("%s:", title)
		if len(rows) == 0 {
			in.Linef("none")
		}
		in.Table(nil, rows)
	}
	list("imports", byModule)
	list("grants, each needed only if the plugin calls these", byGrant)
}
