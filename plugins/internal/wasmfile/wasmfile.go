// Package wasmfile reads a WebAssembly module that nobody vouches for, and
// rewrites it so that the host can always stop it and bound what it allocates.
// It imports only internal/fault.
//
// wazero can check for cancellation by itself, but it leaves native code on
// every turn of a loop, which is slow, and never on a call, so that recursion
// cannot be stopped and stalls the host's garbage collector. Instead the
// rewritten module counts its work down in a global, and calls the imported
// function [TickName] whenever the count runs out.
package wasmfile

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// The function, with no parameters or results, that a rewritten module imports.
const (
	TickModule = "unstitch:sandbox"
	TickName   = "tick"
)

// MaxSize is the largest module accepted, in bytes.
const MaxSize = 128 << 20

const (
	maxItems  = 1_000_000
	maxLocals = 50_000
	// maxModuleLocals bounds the locals of all functions together: a few bytes
	// declare thousands, and the compiler allocates for each.
	maxModuleLocals = 16_000_000
	maxTables       = 8
	// maxTableSize bounds each table, because tables live outside linear memory.
	maxTableSize = 1 << 18
	pageSize     = 1 << 16
)

const (
	typeI32       = 0x7f
	typeV128      = 0x7b
	typeFuncref   = 0x70
	typeExternref = 0x6f
	typeFunc      = 0x60
)

const header = "\x00asm\x01\x00\x00\x00"

// Signature is a function's type, as WebAssembly's value type bytes.
type Signature struct {
	Params, Results []byte
}

// Import is a function that a module needs.
type Import struct {
	Module, Name string
	Signature
}

// File is a module made ready for the sandbox.
type File struct {
	// Binary is the rewritten module, without its custom sections.
	Binary []byte
	// Imports are those of the original.
	Imports []Import
	// Memory is the size that linear memory starts at, in bytes.
	Memory int64
}

// unsupported names a WebAssembly proposal that a module depends on.
type unsupported string

func (u unsupported) Error() string { return string(u) }

// Prepare reads and rewrites a module. Its errors are fault.InvalidPlugin. It
// checks what the rewrite relies on, and leaves type checking to the compiler.
func Prepare(wasm []byte) (*File, error) {
	if err := checkHeader(wasm); err != nil {
		return nil, err
	}
	var m module
	err := m.rewrite(wasm[len(header):])
	if feature, ok := errors.AsType[unsupported](err); ok {
		return nil, fault.New(fault.InvalidPlugin, "the module uses %s, which the sandbox does not support", feature).
			WithHint("Build it for WebAssembly 2.0 with one 32-bit memory of its own.")
	}
	if errors.Is(err, errTruncated) {
		return nil, fault.New(fault.InvalidPlugin, "the module is truncated or damaged: %v", err).
			WithHint("Build or copy the file again.")
	}
	if err != nil {
		return nil, fault.New(fault.InvalidPlugin, "the module is not valid: %v", err).
			WithHint("Build or copy the file again.")
	}
	return &File{Binary: m.encode(), Imports: m.imports, Memory: m.memory}, nil
}

func checkHeader(wasm []byte) error {
	refuse := func(cause, hint string) error {
		return fault.New(fault.InvalidPlugin, "%s", cause).WithHint("%s", hint)
	}
	const build = "A plugin is a compiled .wasm file. For Go: GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared"
	starts := func(prefix string) bool { return bytes.HasPrefix(wasm, []byte(prefix)) }
	text := bytes.TrimSpace(wasm[:min(len(wasm), 256)])
	switch {
	case len(wasm) == 0:
		return refuse("the file is empty", build)
	case len(wasm) > MaxSize:
		return fault.New(fault.InvalidPlugin, "the file is larger than the limit of %d MiB", MaxSize>>20).
			WithHint("Build it in release mode, without debug information.")
	case starts(header):
		return nil
	case starts("\x00asm\x0d\x00\x01\x00"):
		return refuse("the file is a WebAssembly component, not a core module",
			"Build for wasm32-wasip1 or wasm32-unknown-unknown instead of wasm32-wasip2.")
	case bytes.HasPrefix([]byte(header), wasm):
		return refuse("the module is truncated: it ends inside its header", "Build or copy the file again.")
	case starts("\x00asm"):
		return refuse("the module has an unknown WebAssembly version", build)
	case bytes.HasPrefix(text, []byte("(")) || bytes.HasPrefix(text, []byte(";;")):
		return refuse("the file is WebAssembly text (.wat), not a binary module", "Assemble it first, for example with wat2wasm.")
	case starts("version https://git-lfs"):
		return refuse("the file is a Git LFS pointer, not the module itself", "Fetch it with: git lfs pull")
	case starts("\x7fELF"), starts("MZ"), starts("\xcf\xfa\xed\xfe"):
		return refuse("the file is a native program, not a WebAssembly module", build)
	case utf8.Valid(text) && !bytes.ContainsRune(text, 0):
		return refuse("the file is text, not a WebAssembly module", build)
	default:
		return refuse("the file is not a WebAssembly module", build)
	}
}
