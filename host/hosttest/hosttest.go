// Package hosttest runs an agent in a test. The journal, the sandbox, the plugins and
// Temporal are real, and in memory. The model is a script, and the network is
// whatever the test supplies.
//
// The manifest is the one that you deploy, with these exceptions: its workspace is a
// temporary directory, its webhooks listen on a free loopback port, and its schedules
// do not fire. So tests can run side by side.
//
// Importing this package links the Temporal server into the test binary.
package hosttest

import (
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/host"
	loop "github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/testing/testtemporal"
)

// patience bounds each wait, so that a run that is stuck fails its test by name.
const patience = 2 * time.Minute

// Options supplies what lies around an agent.
type Options struct {
	// Script is the text of a model script, which replaces the manifest's model. It
	// is required unless that model is scripted already.
	Script string
	// Transport answers the requests of plugins and notifications; see [Handler].
	// Without one, a request fails the test.
	Transport http.RoundTripper
	// Secrets holds the values of the manifest's ${NAME}. The environment is not read.
	Secrets map[string]string
	// Files is copied into the workspace before the agent starts.
	Files fs.FS
}

// Agent is a running process. Its methods fail the test on any error, so call them
// from the test's goroutine.
type Agent struct {
	// Host and Name serve for all that has no method here.
	Host *host.Host
	Name string
	// Workspace is the directory that tools see, or empty if the manifest has none.
	Workspace string
	// Webhooks holds the URLs of the manifest's webhooks, in order.
	Webhooks []string

	t       testing.TB
	mu      sync.Mutex
	prompts []Prompt
}

// Start deploys the manifest at a path on a host of its own, which ends with the test.
func Start(t testing.TB, path string, opts Options) *Agent {
	t.Helper()
	a := &Agent{t: t}
	dir, id := t.TempDir(), "hosttest-"+uuid.NewString()
	if opts.Transport == nil {
		opts.Transport = noNetwork{t}
	}
	ctx, cancel := a.context()
	defer cancel()
	rig := &loop.Rig{Prompted: a.record, Adjust: func(m *manifest.Manifest) error { return isolate(m, dir, opts) }}
	h, err := host.Open(loop.WithRig(ctx, rig), host.Options{
		Client: testtemporal.Client(t), TaskQueue: id, WorkflowIDPrefix: id + "-",
		Journal: "memory", DataDir: filepath.Join(dir, "data"), Transport: opts.Transport,
		Logger: hclog.New(&hclog.LoggerOptions{Output: t.Output(), Level: hclog.Warn}),
		Secrets: func(name string) (string, bool) {
			value, ok := opts.Secrets[name]
			return value, ok
		},
	})
	a.check(err)
	t.Cleanup(func() {
		if err := h.Close(); err != nil {
			t.Errorf("hosttest: %v", err)
		}
	})

	deployed, err := h.Deploy(ctx, path, host.StartOptions{})
	a.check(err)
	for _, warning := range deployed.Warnings {
		t.Logf("hosttest: %s", warning)
	}
	a.Host, a.Name, a.Workspace, a.Webhooks = h, deployed.Name, deployed.Workspace, deployed.Webhooks
	return a
}

// isolate points a manifest away from all that it would share with a real deployment.
func isolate(m *manifest.Manifest, dir string, opts Options) error {
	m.Triggers = slices.DeleteFunc(m.Triggers, func(t manifest.Trigger) bool { return t.Type == "cron" })
	for i, trigger := range m.Triggers {
		if trigger.Type == "webhook" {
			m.Triggers[i].WebhookHost, m.Triggers[i].WebhookPort = "127.0.0.1", 0
		}
	}
	if err := replaceModel(m, dir, opts.Script); err != nil {
		return err
	}
	if m.Workspace == nil {
		return nil
	}
	// A manifest that is deployed again finds the workspace as it left it.
	m.Workspace.Path = filepath.Join(dir, "workspaces", m.Name)
	if _, err := os.Stat(m.Workspace.Path); err == nil || opts.Files == nil {
		return nil
	}
	return os.CopyFS(m.Workspace.Path, opts.Files)
}

func replaceModel(m *manifest.Manifest, dir, script string) error {
	if script == "" {
		if m.Model != "" && !strings.HasPrefix(m.Model, "scripted:") {
			return fmt.Errorf("%s uses the model %s: set Options.Script to stand in for it", m.Name, m.Model)
		}
		return nil
	}
	path := filepath.Join(dir, "Options.Script")
	m.Model, m.ModelOptions = "scripted:"+path, manifest.ModelOptions{}
	return os.WriteFile(path, []byte(script), 0o600)
}

func (a *Agent) context() (context.Context, context.CancelFunc) {
	return context.WithTimeout(a.t.Context(), patience)
}

func (a *Agent) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatalf("hosttest: %v", err)
	}
}

// must returns the result of a call to the host.
func must[T any](a *Agent, call func(context.Context) (T, error)) T {
	a.t.Helper()
	ctx, cancel := a.context()
	defer cancel()
	out, err := call(ctx)
	a.check(err)
	return out
}
