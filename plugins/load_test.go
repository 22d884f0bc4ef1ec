package plugins_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/plugins"
	"github.com/unstitch-dev/unstitch/plugins/internal/wasmfile"
)

var trivial = assembly{code: i32(0)}.bytes()

func newRuntime(t testing.TB, config guest.Config) *plugins.Runtime {
	r := plugins.NewRuntime(config)
	t.Cleanup(func() {
		if err := r.Close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return r
}

func TestLoadNamesTheCause(t *testing.T) {
	importing := func(line string) string { return string(assembly{imports: []string{line}, code: i32(0)}.bytes()) }
	for wasm, want := range map[string]string{
		"":                               "the file is empty",
		"hello":                          "the file is text",
		"(module)":                       "WebAssembly text",
		"version https://git-lfs.github": "Git LFS",
		"\x7fELF\x02":                    "native program",
		"\x00asm\x0d\x00\x01\x00":        "component",
		string(trivial[:len(trivial)-5]): "truncated",

		string(assembly{code: i64(0)}.bytes()):     "the module is not valid",
		string(assembly{code: "\x12\x00"}.bytes()): "tail calls",
		// Globals 1 and 2 are the ones that the sandbox adds.
		string(assembly{code: "\x23\x01"}.bytes()): "global 1 does not exist",

		importing("env launch - -"):                  `imports "launch" from "env"`,
		importing("extism:host/user state_gt I I"):   `Did you mean "state_get"?`,
		importing("extism:host/user state_get i i"):  "its type is (i64) -> (i64)",
		importing("gojs runtime.wasmExit i -"):       "GOOS=wasip1",
		importing(wasmfile.TickModule + " tick - -"): "does not provide",
	} {
		_, err := loadInto(t.Context(), shared, []byte(wasm))
		wantFault(t, err, fault.InvalidPlugin, want)
	}
	_, err := shared.Load(t.Context(), strings.Repeat("0", 64), func() ([]byte, error) { return trivial, nil })
	wantFault(t, err, fault.InvalidPlugin, "not the expected 0000")
}

func TestLoadFetchesOnceAndForgetsFailures(t *testing.T) {
	r, digest := newRuntime(t, guest.Config{}), fmt.Sprintf("%x", sha256.Sum256(trivial))
	down := errors.New("the store is down")
	if _, err := r.Load(t.Context(), digest, func() ([]byte, error) { return nil, down }); !errors.Is(err, down) {
		t.Fatalf("got %v", err)
	}
	var fetches atomic.Int32
	var loaders sync.WaitGroup
	for range 8 {
		loaders.Go(func() {
			if _, err := r.Load(t.Context(), digest, func() ([]byte, error) { fetches.Add(1); return trivial, nil }); err != nil {
				t.Error(err)
			}
		})
	}
	loaders.Wait()
	if fetches.Load() != 1 {
		t.Errorf("fetched %d times", fetches.Load())
	}
}

func cachedFile(t *testing.T, dir string) string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(dir, "*", "*"))
	if len(files) != 1 {
		t.Fatalf("the cache holds %v", files)
	}
	return files[0]
}

func TestDamagedCacheIsReplaced(t *testing.T) {
	config := guest.Config{CacheDir: t.TempDir()}
	if _, err := loadInto(t.Context(), newRuntime(t, config), trivial); err != nil {
		t.Fatal(err)
	}
	file := cachedFile(t, config.CacheDir)
	whole := readFile(t, file)
	for _, size := range []int{0, 3, len(whole) / 2, len(whole) - 1} {
		if err := os.WriteFile(file, whole[:size], 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := loadInto(t.Context(), newRuntime(t, config), trivial); err != nil || len(readFile(t, file)) != len(whole) {
			t.Errorf("with %d of %d bytes: %v", size, len(whole), err)
		}
	}
}

// FuzzLoad holds that any file is refused as a plugin or can be called, and that
// neither harms the host.
func FuzzLoad(f *testing.F) {
	f.Add(assembly{code: i32(0), data: []string{dataAt(8, "b"), dataAt(0, "a"), "\x01" + sized("c")}}.bytes())
	for _, c := range runaways {
		f.Add(c.bytes())
	}
	f.Fuzz(func(t *testing.T, wasm []byte) {
		file, err := wasmfile.Prepare(wasm)
		if err != nil {
			wantFault(t, err, fault.InvalidPlugin, "")
			return
		}
		if _, err := wasmfile.Prepare(file.Binary); err != nil {
			t.Fatalf("the rewritten module cannot be read: %v", err)
		}
		module, err := loadInto(t.Context(), newRuntime(t, guest.Config{}), wasm)
		if err != nil {
			wantFault(t, err, fault.InvalidPlugin, "")
			return
		}
		_, err = module.Call(t.Context(), guest.Call{
			Plugin: manifest.Plugin{Limits: manifest.Limits{Timeout: shortLimit / 20, Memory: 1 << 20}},
			Tool:   guest.Tool{Export: "run"}, Host: newRecorder(),
		})
		if err != nil && strings.Contains(err.Error(), "runtime error") {
			t.Fatalf("the host panicked: %v", err)
		}
	})
}
