package plugins

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// toolName is what every model provider accepts.
var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// Tools returns a plugin's tools: those that the module describes, in its order
// and with spec's adjustments, and then those that spec declares, by name. Its
// errors are fault.InvalidPlugin, or ctx's.
func (m *Module) Tools(ctx context.Context, spec manifest.Plugin) ([]guest.Tool, error) {
	if err := m.checkFit(spec); err != nil {
		return nil, err
	}
	described, err := m.describe(ctx, spec)
	if err != nil {
		return nil, err
	}
	described = builtinShare(described, spec)
	tools := slices.Clone(described)
	if spec.Command && len(spec.Tools) == 0 {
		tools = []guest.Tool{{Name: spec.Name}}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Tools)) {
		i := slices.IndexFunc(tools, named(name))
		if i < 0 {
			if err := m.checkDeclaration(spec, name, described); err != nil {
				return nil, err
			}
			i, tools = len(tools), append(tools, guest.Tool{Name: name})
		}
		adjust(&tools[i], spec.Tools[name])
	}
	tools = narrowBuiltin(tools, spec)
	for i := range tools {
		fillDefaults(&tools[i], spec)
	}
	if err := m.checkTools(tools, spec); err != nil {
		return nil, err
	}
	return tools, nil
}

func named(name string) func(guest.Tool) bool {
	return func(tool guest.Tool) bool { return tool.Name == name }
}

func invalid(format string, args ...any) *fault.Error {
	return fault.New(fault.InvalidPlugin, format, args...)
}

// checkFit finds the settings under which no call could ever succeed.
func (m *Module) checkFit(spec manifest.Plugin) error {
	if limit := withDefaults(spec.Limits).Memory; m.initialMemory > limit {
		return invalid("the module needs %s of memory to start, over its limit of %s", formatSize(m.initialMemory), formatSize(limit)).
			WithHint("Raise the plugin's limits.memory.")
	}
	if limit := m.runtime.pool.size; m.initialMemory > limit {
		return invalid("the module needs %s of memory to start, over the host's limit of %s for all calls", formatSize(m.initialMemory), formatSize(limit)).
			WithHint("Give the host more memory for tools.")
	}
	if spec.Command && m.checkCallable(commandExport) != nil {
		return invalid("the module is not a WASI command: it has no %s export", commandExport).
			WithHint("Remove `command: true`, or build the module as a program.")
	}
	return nil
}

// checkDeclaration tells a tool that the manifest declares from a slip in the
// name of one that it means to adjust.
func (m *Module) checkDeclaration(spec manifest.Plugin, name string, described []guest.Tool) error {
	declared := spec.Tools[name]
	_, exported := m.exports[name]
	if _, builtin := builtinTools[spec.Wasm]; builtin {
		// The built-ins share a module, and must not reach each other's exports.
		if export := cmp.Or(declared.Export, name); declared.Request == nil && !slices.ContainsFunc(described, named(export)) {
			return invalid("the plugin has no tool %q", export).WithHint("%s", suggest(export, toolNames(described)))
		}
		return nil
	}
	if spec.Command || exported || declared.Export != "" || declared.Request != nil {
		return nil
	}
	known := toolNames(described)
	if len(known) == 0 {
		known = m.callableExports()
	}
	return invalid("the plugin has no tool %q", name).WithHint("%s", suggest(name, known))
}

func adjust(tool *guest.Tool, with manifest.Tool) {
	tool.Description = cmp.Or(with.Description, tool.Description)
	tool.Export = cmp.Or(with.Export, tool.Export)
	if with.Request != nil {
		tool.Export = httpTool
	}
	if len(with.InputSchema) > 0 {
		tool.InputSchema = with.InputSchema
	}
	if with.Hidden != nil {
		tool.Hidden = *with.Hidden
	}
}

func fillDefaults(tool *guest.Tool, spec manifest.Plugin) {
	tool.Export = cmp.Or(tool.Export, tool.Name)
	if spec.Command {
		tool.Export = ""
	}
	if len(tool.InputSchema) == 0 || string(tool.InputSchema) == "null" {
		tool.InputSchema = json.RawMessage(anyObject)
	}
}

func (m *Module) checkTools(tools []guest.Tool, spec manifest.Plugin) error {
	if len(tools) == 0 {
		return invalid("the plugin has no tools").WithHint("%s", m.noToolsHint())
	}
	if len(tools) > maxTools {
		return invalid("the plugin has %d tools, over the limit of %d", len(tools), maxTools).
			WithHint("Split it into several plugins.")
	}
	for i, tool := range tools {
		if slices.ContainsFunc(tools[:i], named(tool.Name)) {
			return invalid("the module describes the tool %q twice", tool.Name).WithHint("Give each tool its own name.")
		}
		if err := m.checkTool(tool, spec); err != nil {
			return err
		}
		if first := spec.Tools[tool.Name].Before; first != nil && !slices.ContainsFunc(tools, named(first.Tool)) {
			return invalid("the tool %q has %q run before it, which the plugin does not have", tool.Name, first.Tool).
				WithHint("%s", suggest(first.Tool, toolNames(tools)))
		}
		if undo := spec.Tools[tool.Name].Compensate; undo != nil && !slices.ContainsFunc(tools, named(undo.Tool)) {
			return invalid("the tool %q is compensated by %q, which the plugin does not have", tool.Name, undo.Tool).
				WithHint("%s", suggest(undo.Tool, toolNames(tools)))
		}
	}
	return nil
}

func (m *Module) checkTool(tool guest.Tool, spec manifest.Plugin) error {
	if !toolName.MatchString(tool.Name) {
		return invalid("%.80q cannot be a tool's name", tool.Name).
			WithHint("Use 1 to 64 letters, digits, underscores and hyphens.")
	}
	if spec.Tools[tool.Name].Request != nil && spec.Wasm != builtinHTTP {
		return invalid("the tool %q has a request, but its plugin is not %s", tool.Name, builtinHTTP).
			WithHint("Move the tool to a plugin with `wasm: %s`.", builtinHTTP)
	}
	if !spec.Command {
		if err := m.checkCallable(tool.Export); err != nil {
			return invalid("the tool %q cannot be called: %v", tool.Name, err).
				WithHint("Export a function for it (in Go, with //go:wasmexport). %s", suggest(tool.Export, m.callableExports()))
		}
	}
	if _, err := m.runtime.schemas.get(tool.InputSchema); err != nil {
		return invalid("the input schema of %q is not usable: %v", tool.Name, err).
			WithHint("Give a self-contained JSON Schema for an object.")
	}
	return nil
}

func (m *Module) noToolsHint() string {
	if m.IsCommand() {
		return "It is a WASI command: set `command: true`. For a Go plugin, build with -buildmode=c-shared."
	}
	if exports := m.callableExports(); len(exports) > 0 {
		return "Declare them under `tools` in the manifest. The module exports: " + listNames(exports) + "."
	}
	return "Export a function for each tool, and list them from a `describe` export."
}

// callableExports lists the exports that look like tools.
func (m *Module) callableExports() []string {
	var names []string
	for name, f := range m.exports {
		if isCallable(f) && toolName.MatchString(name) && !strings.HasPrefix(name, "_") && name != describeExport {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func toolNames(tools []guest.Tool) []string {
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.Name
	}
	return names
}

func suggest(name string, known []string) string {
	if match, likely := fault.Nearest(name, known); likely {
		return fmt.Sprintf("Did you mean %q?", match)
	}
	if len(known) == 0 {
		return "The module exports no function that could be a tool."
	}
	return "It has: " + listNames(known) + "."
}

func listNames(names []string) string {
	const shown = 20
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
