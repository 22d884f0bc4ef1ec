package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	extism "github.com/extism/go-sdk"

	"github.com/unstitch-dev/unstitch/bench/internal/report"
	"github.com/unstitch-dev/unstitch/bench/internal/tools"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/plugins"
)

// Each guest has one tool, which reads a variable and writes it back plus one.
const guestTool, guestInput = "count", `{"key":"n"}`

func (b *bench) rustCall() error {
	const target = "wasm32-unknown-unknown"
	dir, err := tools.CacheDir("cargo")
	if err != nil {
		return err
	}
	if err := tools.Run(b.ctx, nil, "cargo", "build", "--quiet", "--release", "--manifest-path", "guests/rust/Cargo.toml", "--target", target, "--target-dir", dir); err != nil {
		return fmt.Errorf("it needs Rust with the target %s: %w", target, err)
	}
	return b.isolatedCall("Rust", filepath.Join(dir, target, "release", "count.wasm"), 10, b.size(200, 30))
}

func (b *bench) goCall() error {
	file := filepath.Join(b.scratch, "count.wasm")
	if err := tools.Run(b.ctx, []string{"GOOS=wasip1", "GOARCH=wasm"}, "go", "build", "-buildmode=c-shared", "-ldflags=-s -w", "-o", file, "./guests/go"); err != nil {
		return err
	}
	return b.isolatedCall("Go", file, 1.3, b.size(30, 10))
}

// isolatedCall compiles a guest once for each host, and makes an instance for each call.
func (b *bench) isolatedCall(language, file string, bound float64, batch int) error {
	wasm, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	theirs, err := b.inExtism(wasm)
	if err != nil {
		return err
	}
	ours, err := b.inSandbox(wasm)
	if err != nil {
		return err
	}
	return b.compare(report.Result{
		Title:  fmt.Sprintf("An isolated call of a %s guest: times faster than Extism's Go SDK", language),
		Target: report.Target{Bound: bound, AtLeast: true},
		Notes:  []string{fmt.Sprintf("Both run the same file of %s, on the same wazero.", report.Bytes.Format(float64(len(wasm))))},
	}, 11, counting("Extism", batch, theirs), counting("Unstitch", batch, ours))
}

func counting(name string, batch int, call func() ([]byte, error)) side {
	calls := 0
	return side{name, batch, func() (float64, error) {
		var output []byte
		seconds, err := timed(func() (err error) {
			output, err = call()
			return err
		})
		if calls++; err == nil && string(output) != strconv.Itoa(calls) {
			err = fmt.Errorf("call %d gave %q", calls, output)
		}
		return seconds, err
	}}
}

func (b *bench) inExtism(wasm []byte) (func() ([]byte, error), error) {
	manifest := extism.Manifest{Wasm: []extism.Wasm{extism.WasmData{Data: wasm}}}
	compiled, err := extism.NewCompiledPlugin(b.ctx, manifest, extism.PluginConfig{EnableWasi: true}, nil)
	if err != nil {
		return nil, err
	}
	b.onClose(func() error { return compiled.Close(b.ctx) })
	vars := map[string][]byte{}
	return func() ([]byte, error) {
		instance, err := compiled.Instance(b.ctx, extism.PluginInstanceConfig{})
		if err != nil {
			return nil, err
		}
		instance.Var = vars
		_, output, err := instance.CallWithContext(b.ctx, guestTool, []byte(guestInput))
		return output, errors.Join(err, instance.Close(b.ctx))
	}, nil
}

func (b *bench) inSandbox(wasm []byte) (func() ([]byte, error), error) {
	sandbox := plugins.NewRuntime(guest.Config{})
	b.onClose(func() error { return sandbox.Close(b.ctx) })
	module, err := sandbox.Load(b.ctx, tree.Hash(wasm), func() ([]byte, error) { return wasm, nil })
	call := guest.Call{
		Tool: guest.Tool{Name: guestTool, Export: guestTool}, Input: []byte(guestInput),
		Host: variables{values: map[string][]byte{}}, Now: time.Now(),
	}
	return func() ([]byte, error) { return module.Call(b.ctx, call) }, err
}

// variables serves the only two host calls that the guests make.
type variables struct {
	guest.Host
	values map[string][]byte
}

func (v variables) VarGet(_ context.Context, name string) ([]byte, error) { return v.values[name], nil }

func (v variables) VarSet(_ context.Context, name string, value []byte) error {
	v.values[name] = value
	return nil
}
