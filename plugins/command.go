package plugins

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
)

// commandArgs is the command line of a WASI command: the plugin's args, then the
// tool's. A templated value stays one argument. An argument that is only a reference
// is left out if the value is absent, and gives one argument for each item of a list.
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
		values, err := fillArg(arg, scope)
		if err != nil {
			return nil, err
		}
		optionsAllowed := strings.HasPrefix(arg, "-") || slices.Contains(args, "--")
		for _, value := range values {
			switch {
			case strings.ContainsRune(value, 0):
				return nil, fmt.Errorf("the value for %s holds a NUL, which a command line cannot", arg)
			case strings.HasPrefix(value, "-") && !optionsAllowed:
				return nil, fmt.Errorf("the value for %s starts with a dash, so the program would take it for an option", arg)
			}
		}
		args = append(args, values...)
	}
	return args, nil
}

func fillArg(arg string, scope template.Scope) ([]string, error) {
	if items, isList := template.Items(arg, scope); isList {
		return items, nil
	}
	filled, err := template.Text(arg, scope)
	return []string{filled}, err
}

// commandOutput is the result of a command that succeeded. A status other than zero follows
// its standard output, with its standard error, since those may be all that it has to say.
func (in *instance) commandOutput(status int32) []byte {
	if status == 0 {
		return in.stdout.all
	}
	output := in.stdout.all
	if len(output) > 0 && !bytes.HasSuffix(output, []byte("\n")) {
		output = append(output, '\n')
	}
	if stderr := in.stderr.Excerpt(); stderr != "" {
		output = fmt.Appendf(output, "[stderr]\n%s\n", stderr)
	}
	return fmt.Appendf(output, "[exit status %d]", status)
}

// IsCommand reports whether the module is a WASI program, rather than a plugin with tools to export.
func (m *Module) IsCommand() bool {
	_, describes := m.exports[describeExport]
	// Some toolchains give a plugin a start function too, and a program other exports.
	callsHost := slices.ContainsFunc(m.imports, func(i guest.Import) bool { return i.Module != wasi_snapshot_preview1.ModuleName })
	return m.checkCallable(commandExport) == nil && !describes && (!callsHost || len(m.callableExports()) == 0)
}
