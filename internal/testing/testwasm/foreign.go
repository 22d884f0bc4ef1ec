package testwasm

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const (
	rustTarget     = "wasm32-unknown-unknown"
	extismSDK      = "github.com/extism/go-sdk@v1.7.1"
	esbuildPackage = "@esbuild/wasi-preview1@0.27.2"
)

// NeedRust ends the test as [Unavailable] does, unless Rust can build guests.
func NeedRust(t testing.TB) {
	t.Helper()
	dir, err := run("", nil, "rustc", "--print", "target-libdir", "--target", rustTarget)
	if err == nil {
		_, err = os.Stat(dir)
	}
	if err != nil {
		Unavailable(t, "Rust with the %s target is not on the PATH", rustTarget)
	}
}

// CargoDir is where tests keep Cargo's work between runs.
func CargoDir() string { return filepath.Join(cacheRoot(), "cargo") }

// RustConformance is like [Conformance], in Rust and without the tools that need WASI.
func RustConformance(t testing.TB) string {
	t.Helper()
	NeedRust(t)
	return once(t, filepath.Join(moduleRoot(t), "internal", "testing", "testwasm", "conformance-rust"), func(dir string) (string, error) {
		if _, err := run(dir, nil, "cargo", "build", "--release", "--target", rustTarget, "--target-dir", CargoDir()); err != nil {
			return "", err
		}
		return keep(filepath.Join(CargoDir(), rustTarget, "release", "conformance.wasm"), "conformance")
	})
}

// ExtismSamples returns the directory of the sample plugins in Extism's Go SDK,
// which it downloads to the module cache without touching go.mod.
func ExtismSamples(t testing.TB) string {
	t.Helper()
	out, err := run(t.TempDir(), []string{"GOWORK=off"}, "go", "mod", "download", "-json", extismSDK)
	var module struct{ Dir string }
	if err == nil {
		err = json.Unmarshal([]byte(out), &module)
	}
	if err != nil {
		Unavailable(t, "%s cannot be downloaded: %v", extismSDK, err)
	}
	return filepath.Join(module.Dir, "wasm")
}

// NeedPackages skips a test that installs packages, unless UNSTITCH_TEST_ALL=1.
func NeedPackages(t testing.TB) {
	t.Helper()
	if !testAll() {
		t.Skip("skipped because it needs npm, and installs packages; set UNSTITCH_TEST_ALL=1 to run it")
	}
	if _, err := exec.LookPath("npm"); err != nil {
		Unavailable(t, "npm is not on the PATH")
	}
}

// NPM installs a package, and returns the node_modules directory. See [NeedPackages].
func NPM(t testing.TB, pkg string) string {
	t.Helper()
	NeedPackages(t)
	dir := t.TempDir()
	if _, err := run(dir, nil, "npm", "install", "--prefix", dir, "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", pkg); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, "node_modules")
}

// Esbuild returns the path of esbuild's WASI build, from npm.
func Esbuild(t testing.TB) string {
	t.Helper()
	return filepath.Join(NPM(t, esbuildPackage), "@esbuild", "wasi-preview1", "esbuild.wasm")
}
