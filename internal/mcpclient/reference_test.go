package mcpclient_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/mcpclient"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
	"github.com/unstitch-dev/unstitch/plugins"
)

const conform = "conform"

// install returns the main script of one of the MCP project's packages.
func install(t *testing.T, name, version string) string {
	if testing.Short() {
		t.Skip("it installs a package")
	}
	return filepath.Join(testwasm.NPM(t, "@modelcontextprotocol/"+name+"@"+version), "@modelcontextprotocol", name, "dist", "index.js")
}

func node(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "node", append([]string{"--require", "./testdata/loopback.cjs"}, args...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "GOCOVERDIR=" + t.TempDir()}
	return cmd
}

// listening starts a server, and returns its URL.
func listening(t *testing.T, cmd *exec.Cmd) string {
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	lines := bufio.NewScanner(stdout)
	for lines.Scan() {
		if port, found := strings.CutPrefix(lines.Text(), "loopback port "); found {
			return "http://127.0.0.1:" + port + "/mcp"
		}
	}
	t.Fatal("the server never listened")
	return ""
}

func TestTheEverythingServer(t *testing.T) {
	script := install(t, "server-everything", "2026.8.31")
	for name, spec := range map[string]manifest.Server{
		"stdio": {Command: "node", Args: []string{script, "stdio"}},
		"http":  {URL: listening(t, node(t, script, "streamableHttp"))},
	} {
		t.Run(name, func(t *testing.T) {
			spec.Name, spec.Timeout = name, time.Minute
			d := deploy(t, spec)
			for _, tool := range d.tools {
				err := new(plugins.Runtime).CheckArgs(tool, []byte(`{}`))
				if strings.Contains(fmt.Sprint(err), "not usable") {
					t.Error(err)
				}
			}
			expect(t, d.call("echo", `{"message":"Grüße"}`), mcpclient.Succeeded, "Echo: Grüße")
			expect(t, d.call("get-sum", `{"a":"x"}`), mcpclient.Failed, "Invalid arguments")
			expect(t, d.call("get-structured-content", `{"location":"Chicago"}`), mcpclient.Succeeded, `{"temperature":`)
			if logo := d.call("get-tiny-image", `{}`); logo.Outcome != mcpclient.Succeeded || len(logo.Images) != 1 {
				t.Errorf("the image came as %+v", logo)
			}
			expect(t, d.call("get-resource-links", `{}`), mcpclient.Succeeded, "[a link to demo://")
			expect(t, d.call("toggle-simulated-logging", `{}`), mcpclient.Succeeded, "")
			expect(t, d.call("trigger-long-running-operation", `{"duration":0.1,"steps":2}`), mcpclient.Succeeded, "completed")
		})
	}
}

// The suite's other client scenarios are for OAuth and elicitation, which the host does not offer.
func TestTheConformanceSuite(t *testing.T) {
	suite := install(t, "conformance", "0.1.16")
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, scenario := range []string{"initialize", "tools_call", "sse-retry"} {
		t.Run(scenario, func(t *testing.T) {
			results := t.TempDir()
			out, _ := node(t, suite, "client", "--scenario", scenario, "--command", self+" "+conform, "--output-dir", results).CombinedOutput()
			passed := 0
			for _, finding := range readChecks(t, results, out) {
				switch {
				case finding.Status == "SUCCESS":
					passed++
				case finding.Status == "INFO":
				case finding.ID == "client-sse-retry-timing" && strings.Contains(finding.ErrorMessage, " late "):
					// A busy machine can be late. Being early is still a failure.
				default:
					t.Errorf("%+v", finding)
				}
			}
			t.Logf("%d checks passed", passed)
			if passed == 0 || strings.Contains(string(out), "exited with code") {
				t.Errorf("%s", out)
			}
		})
	}
}

type finding struct{ ID, Status, ErrorMessage string }

func readChecks(t *testing.T, results string, output []byte) (checks []finding) {
	files, _ := filepath.Glob(filepath.Join(results, "*", "checks.json"))
	if len(files) != 1 {
		t.Fatalf("the suite, which needs Node.js 22, left no results. Its output ends: %s", output[max(0, len(output)-1000):])
	}
	content, err := os.ReadFile(files[0])
	if err == nil {
		err = json.Unmarshal(content, &checks)
	}
	if err != nil {
		t.Fatal(err)
	}
	return checks
}

// callEveryTool is the client that the conformance suite runs.
func callEveryTool(url string) error {
	ctx, pool := context.Background(), mcpclient.NewPool(nil, secret.NewStore(nil))
	defer pool.Close()
	spec := manifest.Server{Name: "s", URL: strings.Replace(url, "localhost", "127.0.0.1", 1), Timeout: time.Minute}
	pinned, err := pool.Pin(ctx, "agent", spec)
	if err != nil && err.Error() != "it has no tools" {
		return err
	}
	for _, tool := range pinned.Tools {
		ready, err := pool.Prepare(ctx, &manifest.ServerBinding{Server: spec, Digests: pinned.Digests}, "agent", tool.Export)
		if err != nil {
			return err
		}
		result := ready.Call(ctx, json.RawMessage(`{"a":2,"b":3}`))
		ready.Close()
		if result.Outcome != mcpclient.Succeeded {
			return fmt.Errorf("%s: %s", tool.Name, result.Why)
		}
	}
	return nil
}
