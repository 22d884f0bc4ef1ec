package plugins

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"
	wasi "github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/plugins/internal/wasmfile"
)

const (
	envModule   = "extism:host/env"
	userModule  = "extism:host/user"
	filesModule = "unstitch:host/files"
)

// hostFunction is a function that guests may import.
type hostFunction struct {
	// params and results have a letter per value: 'i' for i32, 'I' for i64.
	params, results string
	// run gets up to two arguments, and its result is dropped if results is empty.
	run func(in *instance, a, b uint64) uint64
}

// grants says which manifest setting an import is useless without.
var grants = map[string]map[string]string{
	envModule: {"http_request": "http"},
	userModule: {
		"state_get": "state: read", "state_keys": "state: read",
		"state_set": "state: write", "state_delete": "state: write",
		"compensate_with": "http", "message_send": "topics",
		"database_query": "databases", "database_execute": "databases",
	},
	filesModule: {
		"relative": "files: read", "list": "files: read", "search": "files: read", "executable": "files: read",
		"set_executable": "files: write", "symlink": "files: write",
	},
	wasi.ModuleName: {
		"path_open": "files: read", "path_filestat_get": "files: read",
		"path_readlink": "files: read", "fd_readdir": "files: read",
		"path_create_directory": "files: write", "path_remove_directory": "files: write",
		"path_rename": "files: write", "path_unlink_file": "files: write",
		"path_filestat_set_times": "files: write", "fd_filestat_set_size": "files: write",
	},
}

// hostFunctions holds what may be imported, by module and name.
type hostFunctions map[string]map[string]api.FunctionDefinition

func instantiateHost(ctx context.Context, engine wazero.Runtime) (hostFunctions, error) {
	host := hostFunctions{}
	for name, functions := range map[string]map[string]hostFunction{
		envModule:   envFunctions,
		userModule:  userFunctions,
		filesModule: fileFunctions,
		// Like every host function, tick ends a call whose context is done.
		wasmfile.TickModule: {wasmfile.TickName: {run: func(*instance, uint64, uint64) uint64 { return 0 }}},
	} {
		builder := engine.NewHostModuleBuilder(name)
		for export, f := range functions {
			builder.NewFunctionBuilder().WithGoFunction(f, valueTypes(f.params), valueTypes(f.results)).Export(export)
		}
		module, err := builder.Instantiate(ctx)
		if err != nil {
			return nil, err
		}
		host[name] = module.ExportedFunctionDefinitions()
	}
	delete(host, wasmfile.TickModule)

	ctx = experimental.WithFunctionListenerFactory(ctx, experimental.FunctionListenerFactoryFunc(newSystemGuard))
	if _, err := wasi.Instantiate(ctx, engine); err != nil {
		return nil, err
	}
	host[wasi.ModuleName] = engine.Module(wasi.ModuleName).ExportedFunctionDefinitions()
	return host, nil
}

// Call implements api.GoFunction.
func (f hostFunction) Call(ctx context.Context, stack []uint64) {
	in := instanceOf(ctx)
	in.checkRunning()
	var args [2]uint64
	copy(args[:], stack[:len(f.params)])
	if result := f.run(in, args[0], args[1]); f.results != "" {
		stack[0] = result
	}
}

func valueTypes(letters string) []api.ValueType {
	types := make([]api.ValueType, len(letters))
	for i, letter := range letters {
		types[i] = api.ValueTypeI64
		if letter == 'i' {
			types[i] = api.ValueTypeI32
		}
	}
	return types
}

// resolve checks a module's imports, so that a bad one is named at load and not
// at the first call.
func (h hostFunctions) resolve(wanted []wasmfile.Import) ([]guest.Import, error) {
	var imports []guest.Import
	seen := map[guest.Import]bool{}
	for _, want := range wanted {
		have, ok := h[want.Module][want.Name]
		if !ok {
			return nil, fault.New(fault.InvalidPlugin, "the module imports %.80q from %.80q, which the host does not provide",
				want.Name, want.Module).WithHint("%s", h.missingHint(want))
		}
		if !bytes.Equal(want.Params, have.ParamTypes()) || !bytes.Equal(want.Results, have.ResultTypes()) {
			return nil, fault.New(fault.InvalidPlugin, "the module imports %q from %q as %.200s, but its type is %s",
				want.Name, want.Module, formatSignature(want.Params, want.Results),
				formatSignature(have.ParamTypes(), have.ResultTypes())).
				WithHint("Correct the declaration. docs/abi.md lists every import with its type.")
		}
		if found := (guest.Import{Module: want.Module, Name: want.Name, Grant: grants[want.Module][want.Name]}); !seen[found] {
			seen[found] = true
			imports = append(imports, found)
		}
	}
	return imports, nil
}

func (h hostFunctions) missingHint(want wasmfile.Import) string {
	switch {
	case want.Module == "gojs" || want.Module == "go":
		return "It was built for a browser. Build it with GOOS=wasip1 instead of GOOS=js."
	case strings.Contains(want.Module, "wbindgen") || want.Module == "wbg":
		return "It was built with wasm-bindgen, for JavaScript. Turn off the \"js\" features of its dependencies."
	case want.Module == "env" && strings.HasPrefix(want.Name, "extism_"):
		return "It was built for Extism before 1.0. Build it again with a current PDK."
	}
	if name, likely := fault.Nearest(want.Name, slices.Sorted(maps.Keys(h[want.Module]))); likely {
		return fmt.Sprintf("Did you mean %q?", name)
	}
	return fmt.Sprintf("A plugin may import from %s, %s, %s and %s; docs/abi.md lists their functions.",
		envModule, userModule, filesModule, wasi.ModuleName)
}

func formatSignature(params, results []api.ValueType) string {
	list := func(types []api.ValueType) string {
		names := make([]string, len(types))
		for i, t := range types {
			names[i] = api.ValueTypeName(t)
		}
		return "(" + strings.Join(names, ", ") + ")"
	}
	return list(params) + " -> " + list(results)
}
