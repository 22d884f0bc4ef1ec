package host_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/sdk/client"

	"github.com/unstitch-dev/unstitch/host"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/rig"
	"github.com/unstitch-dev/unstitch/internal/testing/testtemporal"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
)

// These tests are of the wiring to Temporal, and of faults. A rule is tested in the package that
// owns it, with package rig.
func TestMain(m *testing.M) {
	// Most of their time goes in waiting for timers, so more can run than there are cores.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// world is a host with a task queue of its own, on the shared Temporal server.
type world struct {
	*host.Host
	t        *testing.T
	ctx      context.Context
	dir      string
	temporal client.Client
	model    *modeltest.Server
	outside  *rig.Outside
	options  host.Options
	// damaged says that the test has broken the journal on purpose, so it is not verified.
	damaged bool

	mu     sync.Mutex
	events []host.Event
}

func newWorld(t *testing.T, adjust ...func(*host.Options)) *world {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	w := &world{
		t:        t,
		ctx:      ctx,
		dir:      t.TempDir(),
		temporal: testtemporal.Client(t),
		model:    modeltest.Start(t, "openai", rig.Script),
		outside:  rig.NewOutside(t),
	}
	unique := uuid.NewString()[:8]
	w.options = host.Options{
		Client:           w.temporal,
		TaskQueue:        unique,
		WorkflowIDPrefix: unique + "-",
		DataDir:          filepath.Join(w.dir, "data"),
		Secrets: func(name string) (string, bool) {
			value, ok := map[string]string{"MODEL_KEY": modeltest.Key, "PAY_KEY": rig.PayKey}[name]
			return value, ok
		},
		OnEvent: func(e host.Event) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.events = append(w.events, e)
		},
	}
	for _, fn := range adjust {
		fn(&w.options)
	}
	w.open()
	return w
}

// long marks a test that takes many steps one after another, and so gives the race
// detector little for its time.
func long(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes many steps")
	}
}

func (w *world) open() {
	h := check.Must(host.Open(w.ctx, w.options))(w.t)
	w.Host = h
	w.t.Cleanup(func() {
		if !w.damaged {
			w.verify(h)
		}
		check.OK(w.t, h.Close())
	})
}

// verify makes every test a check that nothing it did damaged the journal.
func (w *world) verify(h *host.Host) {
	// A host that has been closed lists none.
	all, _ := h.Processes(context.Background())
	for _, p := range all {
		report, err := h.Verify(context.Background(), p.Name)
		if err != nil || len(report.Problems) > 0 {
			w.t.Errorf("%s: %v %v", p.Name, report.Problems, err)
		}
	}
}

func (w *world) restart() {
	check.OK(w.t, w.Close())
	w.open()
}

// heard waits for an event of a type, and returns the newest.
func (w *world) heard(eventType string) (found host.Event) {
	w.t.Helper()
	check.Eventually(w.t, eventType, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, e := range w.events {
			if e.Type == eventType {
				found = e
			}
		}
		return found.Type != ""
	})
	return found
}

func (w *world) prompt() model.Request {
	prompts := w.model.Prompts()
	return prompts[len(prompts)-1]
}

func (w *world) write(path, content string) string {
	path = filepath.Join(w.dir, path)
	check.OK(w.t, os.MkdirAll(filepath.Dir(path), 0o755))
	check.OK(w.t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// file returns a file's content, or [rig.Absent].
func (w *world) file(path string) string {
	content, err := os.ReadFile(filepath.Join(w.dir, path))
	if err != nil {
		return rig.Absent
	}
	return string(content)
}

// deploy is as [rig.Rig.Deploy].
func (w *world) deploy(name, rest string) process {
	w.t.Helper()
	if strings.Contains(rest, "$KIT") {
		rest = strings.ReplaceAll(rest, "$KIT", testwasm.Conformance(w.t))
	}
	rest = strings.ReplaceAll(rest, "$OUTSIDE", w.outside.URL)
	if !strings.Contains(rest, "context:") {
		rest += "\ncontext: {state_tool: true}"
	}
	const served = "name: %s\nmodel: %s\nmodel_options: {base_url: %q, api_key: '${MODEL_KEY}'}\n%s\n"
	path := w.write(name+".agent", fmt.Sprintf(served, name, w.model.Spec, w.model.URL, rest))
	check.Must(w.Deploy(w.ctx, path, host.StartOptions{}))(w.t)
	return w.process(name)
}

// pricing is as [rig.Rig.Pricing].
func (w *world) pricing(name string) process {
	a := w.deploy(name, "")
	a.say("set discount_pct to 10")
	a.say("set discount_pct to 90")
	return a
}

// carefulShop is an agent whose charges need an approval.
var carefulShop = rig.Shop{Charge: "approval: true"}.Manifest()
