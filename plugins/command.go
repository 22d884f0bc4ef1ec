package plugins

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
)

// commandArgs is the command line of a WASI command: the plugin's args, then the
// tool's. A templated value stays one argument, and an argument that is only a
// reference to something absent is left out.
func commandArgs(call guest.Call) ([]string, error) {
	scope := template.Scope{"args": call.Input}
	maps.Copy(scope, call.Facts)
	var args []string
	for _, arg := range slices.Concat(call.Plugin.Args, call.Plugin.Tools[call.Tool.Name].Args) {
		// Braces that do not refer to the call are the program's own.
		if template.Check(arg, manifest.CallRoots...) != nil {
			args = append(args, arg)
			continue
		}
		if template.Omitted(arg, scope) {
			continue
		}
		filled, err := template.Text(arg, scope)
		switch {
		case err != nil:
			return nil, err
		case strings.ContainsRune(filled, 0):
			return nil, fmt.Errorf("the value for %s holds a NUL, which a command line cannot", arg)
		case strings.HasPrefix(filled, "-") && !strings.HasPrefix(arg, "-") && !slices.Contains(args, "--"):
			return nil, fmt.Errorf("the value for %s starts with a dash, so the program would take it for an option", arg)
		}
		args = append(args, filled)
	}
	return args, nil
}
