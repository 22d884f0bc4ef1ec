package scaffold_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/cli/scaffold"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
	"github.com/unstitch-dev/unstitch/plugins"
)

func TestGoProjectWorks(t *testing.T) { checkProject(t, "go", t.TempDir()) }

func TestRustProjectWorks(t *testing.T) {
	testwasm.NeedRust(t)
	checkProject(t, "rust", t.TempDir(), "CARGO_BUILD_BUILD_DIR="+testwasm.CargoDir())
}

// checkProject runs the commands of a new project's README, and calls the result.
func checkProject(t *testing.T, lang, dir string, env ...string) {
	if testing.Short() {
		t.Skip("it builds a project")
	}
	if _, err := exec.LookPath("sh"); err != nil {
		testwasm.Unavailable(t, "there is no sh to run the README's commands")
	}
	if _, err := scaffold.New(dir, "my-tool", lang); err != nil {
		t.Fatal(err)
	}
	_, commands, _ := strings.Cut(string(read(t, dir, "README.md")), "```sh\n")
	commands, _, _ = strings.Cut(commands, "```")
	cmd := exec.CommandContext(t.Context(), "sh", "-ec", commands)
	cmd.Dir, cmd.Env = dir, append(append(os.Environ(), "GOPROXY=off", "CARGO_TARGET_DIR=target"), env...)
	if out, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(out), "warning") {
		t.Fatalf("%v\n%s", err, out)
	}

	runtime := plugins.NewRuntime(guest.Config{})
	t.Cleanup(func() { _ = runtime.Close(context.Background()) })
	wasm := read(t, dir, "my-tool.wasm")
	module, err := runtime.Load(t.Context(), fmt.Sprintf("%x", sha256.Sum256(wasm)), func() ([]byte, error) { return wasm, nil })
	if err != nil {
		t.Fatal(err)
	}
	tools, err := module.Tools(t.Context(), manifest.Plugin{})
	if err != nil {
		t.Fatal(err)
	}
	host := &oneKey{}
	output, err := module.Call(t.Context(), guest.Call{Tool: tools[0], Input: []byte(`{"name":"Ada"}`), Host: host})
	if string(output) != `{"greeting":"Hello, Ada!","count":1}` || string(host.value) != "1" {
		t.Errorf("got %s, %v, and the state %s", output, err, host.value)
	}
	for _, used := range module.Imports() {
		if used.Name == "http_request" {
			t.Error("a plugin that sends no request asks for an http grant")
		}
	}
}

type oneKey struct {
	guest.Host
	value json.RawMessage
}

func (h *oneKey) StateGet(context.Context, string) (json.RawMessage, error) { return h.value, nil }

func (h *oneKey) StateSet(_ context.Context, _ string, value json.RawMessage) error {
	h.value = value
	return nil
}

func read(t *testing.T, dir, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

func TestRefusals(t *testing.T) {
	used := filepath.Join(t.TempDir(), "used")
	files, err := scaffold.New(used, "first", "go")
	if err != nil || !strings.HasPrefix(strings.Join(files, " "), ".gitignore README.md go.mod main.go main_test.go sdk/") {
		t.Fatalf("got %v, %v", files, err)
	}
	for _, c := range []struct{ dir, name, lang, want string }{
		{used, "second", "go", "already exists"},
		{filepath.Join(used, "go.mod"), "second", "go", "already exists"},
		{t.TempDir(), "../up", "go", "cannot be a plugin's name"},
		{t.TempDir(), "ok", "zig", "no SDK"},
	} {
		if _, err := scaffold.New(c.dir, c.name, c.lang); !fault.Is(err, fault.InvalidField) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if !strings.Contains(string(read(t, used, "go.mod")), "first") {
		t.Error("a refused project overwrote another")
	}
}
