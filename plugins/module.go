package plugins

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/unstitch-dev/unstitch/internal/guest"
)

// commandExport is where a WASI command starts.
const commandExport = "_start"

// Module is a compiled plugin. It holds no state of any agent, and is safe for
// concurrent use.
type Module struct {
	runtime  *Runtime
	compiled wazero.CompiledModule
	exports  map[string]api.FunctionDefinition
	imports  []guest.Import
	// initialMemory is the size of linear memory before the guest runs.
	initialMemory int64
	// buffers holds zeroed linear memories, as *[]byte. Allocating one afresh
	// would be most of the cost of a call.
	buffers sync.Pool

	// describing is a lock that a context can give up on. It guards described,
	// which holds what `describe` said under each config.
	describing chan struct{}
	described  map[string][]guest.Tool
}

func newModule(r *Runtime, compiled wazero.CompiledModule, imports []guest.Import, initialMemory int64) *Module {
	return &Module{
		runtime: r, compiled: compiled, exports: compiled.ExportedFunctions(), imports: imports,
		initialMemory: initialMemory, describing: make(chan struct{}, 1), described: map[string][]guest.Tool{},
	}
}

// Imports lists the functions that the module asks of the host, in its own order.
func (m *Module) Imports() []guest.Import { return slices.Clone(m.imports) }

// Call runs a tool in a fresh instance and returns its output. It does not check
// the input; see [Runtime.CheckArgs]. If the runtime's memory is taken it waits, and
// its time limit starts afterwards.
//
// Any error is the tool's, with text meant for the model. It wraps the error of
// call.Host or of ctx when one of those ended the call, and
// context.DeadlineExceeded when the plugin's own time limit did.
func (m *Module) Call(ctx context.Context, call guest.Call) ([]byte, error) {
	if err := m.runtime.begin(); err != nil {
		return nil, err
	}
	defer m.runtime.work.Done()

	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	defer context.AfterFunc(m.runtime.life, func() { interrupt(errClosed()) })()

	limits := withDefaults(call.Plugin.Limits)
	limits.Memory = min(limits.Memory, m.runtime.pool.size)
	if m.initialMemory > limits.Memory {
		return nil, fmt.Errorf("the plugin needs %s of memory to start, over its limit of %s",
			formatSize(m.initialMemory), formatSize(limits.Memory))
	}
	export := call.Tool.Export
	if call.Plugin.Command {
		export = commandExport
	}
	if err := m.checkCallable(export); err != nil {
		return nil, err
	}

	share := &poolShare{pool: &m.runtime.pool, limit: limits.Memory}
	defer share.release()
	if err := share.growTo(ctx, max(m.initialMemory, 1)); err != nil {
		return nil, stoppedError{[]error{err, context.Cause(ctx)}}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, limits.Timeout, timeoutError(limits.Timeout))
	defer cancel()
	in := newInstance(ctx, call, share, &m.buffers)
	defer in.memory.recycle()
	config, err := in.systemConfig()
	if err != nil {
		return nil, err
	}
	return in.outcome(m.run(in, config, export))
}

// checkCallable checks that an export can be a tool.
func (m *Module) checkCallable(export string) error {
	f, ok := m.exports[export]
	if !ok {
		return fmt.Errorf("the module has no export %q", export)
	}
	if !isCallable(f) {
		return fmt.Errorf("the export %q is %s, but a tool takes nothing and returns an i32 or nothing",
			export, formatSignature(f.ParamTypes(), f.ResultTypes()))
	}
	return nil
}

func isCallable(f api.FunctionDefinition) bool {
	results := f.ResultTypes()
	return len(f.ParamTypes()) == 0 && (len(results) == 0 || len(results) == 1 && results[0] == api.ValueTypeI32)
}

// run makes the instance, calls the export and returns its status.
func (m *Module) run(in *instance, config wazero.ModuleConfig, export string) (status int32, err error) {
	if err := in.ctx.Err(); err != nil {
		return 0, err
	}
	module, err := m.runtime.engine.InstantiateModule(in.ctx, m.compiled, config)
	if err != nil {
		return 0, err
	}
	defer func() {
		// This closes the files that the guest left open, which can lose a write.
		if closeErr := module.Close(in.ctx); err == nil && closeErr != nil {
			in.failure = fmt.Errorf("closing the tool's files: %w", closeErr)
		}
	}()
	if export != commandExport {
		if err := m.initialize(in.ctx, module); err != nil {
			return 0, err
		}
	}
	results, err := module.ExportedFunction(export).Call(in.ctx)
	if err != nil || len(results) == 0 {
		return 0, err
	}
	return api.DecodeI32(results[0]), nil
}

// initialize starts the guest language's runtime, as Extism does.
func (m *Module) initialize(ctx context.Context, module api.Module) error {
	// _initialize runs the constructors itself, so only one of the two is called.
	for _, name := range []string{"_initialize", "__wasm_call_ctors"} {
		if f, ok := m.exports[name]; ok && isCallable(f) {
			if _, err := module.ExportedFunction(name).Call(ctx); err != nil {
				return err
			}
			break
		}
	}
	if f, ok := m.exports["hs_init"]; ok {
		_, err := module.ExportedFunction("hs_init").Call(ctx, make([]uint64, len(f.ParamTypes()))...)
		return err
	}
	return nil
}
