package main

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unstitch-dev/unstitch/internal/testing/testtemporal"
)

const module = "github.com/unstitch-dev/unstitch"

// TestAsSeparateModule builds the example as a user would, where nothing internal can
// be imported, and runs it.
func TestAsSeparateModule(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a module")
	}
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	for name, content := range map[string]string{
		"go.mod":       read(t, "../../go.mod"),
		"go.sum":       read(t, "../../go.sum"),
		"main.go":      read(t, "main.go"),
		"triage.agent": read(t, "triage.agent"),
		"model.yaml":   read(t, "model.yaml"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	// Keeping our requirements, which include the server, spares the test the network.
	output(t, dir, "go", "mod", "edit", "-module", "example.com/helpdesk", "-require", module+"@v0.0.0", "-replace", module+"="+root)
	program := filepath.Join(dir, "helpdesk.exe")
	output(t, dir, "go", "build", "-o", program)

	info, err := buildinfo.ReadFile(program)
	if err != nil {
		t.Fatal(err)
	}
	linked := map[string]bool{}
	for _, dep := range info.Deps {
		linked[dep.Path] = true
	}
	for path, want := range map[string]bool{
		module: true, "go.temporal.io/sdk": true, "go.temporal.io/server": false, "github.com/temporalio/ui-server/v2": false,
	} {
		if linked[path] != want {
			t.Errorf("%s is linked: %t", path, linked[path])
		}
	}

	const want = `backlog: The logo is blurry
on-call: Checkout is down
on-call: Test: pretend there is an outage
after the undo, last_urgent is "Checkout is down"
`
	if got := output(t, dir, program, "-temporal", testtemporal.Address(t)); got != want {
		t.Errorf("the output is:\n%s\nwant:\n%s", got, want)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func output(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "GOWORK=off"), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &stderr)
	}
	return string(out)
}
