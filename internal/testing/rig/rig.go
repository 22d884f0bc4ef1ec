// Package rig hosts agents for tests, with no Temporal. The journal, the sandbox, the runner
// and the service are the real ones. In place of a workflow, the test's own goroutine takes the
// steps of runs and operations, so nothing runs unless the test asks.
//
//	r := rig.New(t)
//	a := r.Deploy("p", rig.Files)
//	a.Call("write_file", `{"path":"f","content":"x"}`)
//	a.Apply(rig.Undo(1))
//
// Every test that has a rig also checks, as it ends, that the journal verifies.
package rig

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/modeltest"
	"github.com/unstitch-dev/unstitch/internal/testing/testwasm"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/journal"
	"github.com/unstitch-dev/unstitch/plugins"
)

// PayKey is the value of the secret ${PAY_KEY}.
const PayKey = "sk-live-9f8e7d6c5b4a"

// lifetime keeps a broken test from hanging.
const lifetime = 3 * time.Minute

// sandbox is shared, so that a test binary loads each module once.
var sandbox = sync.OnceValue(func() *plugins.Runtime {
	return plugins.NewRuntime(guest.Config{CacheDir: testwasm.CacheDir()})
})

// T is what [testing.TB] and a property test have in common.
type T interface {
	check.T
	Errorf(format string, args ...any)
	Cleanup(func())
}

// Options are all optional.
type Options struct {
	// Journal is "memory", which is the default, "sqlite" or a postgres:// URL.
	Journal string
	// Script is the model's rules, and defaults to [Script].
	Script string
	// Model takes the place of the scripted model. See [Served].
	Model *modeltest.Server
	// Secrets are known beside PAY_KEY and MODEL_KEY.
	Secrets  map[string]string
	Log      hclog.Logger
	OnRewind func(context.Context, journal.Rewound) error
}

// Rig is one host. [Rig.Restart] replaces its service, core and runner.
type Rig struct {
	*service.Service
	Options
	Core   *undo.Core
	Runner *agent.Runner
	// Ctx ends with the test.
	Ctx context.Context
	// Dir holds the manifests, the workspaces, and the data directory "data".
	Dir string
	// Damaged says that the test has broken the journal on purpose, so it is not verified.
	Damaged bool

	t       T
	outside func() *Outside
	// stepping holds the processes whose steps are being taken, and cutShort those whose
	// step a restart has ended.
	stepping sync.Map
	cutShort sync.Map

	mu      sync.Mutex
	events  []journal.Event
	prompts []model.Request
}

// New returns a rig that lasts for one test. It takes at most one Options.
func New(t T, options ...Options) *Rig {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), lifetime)
	t.Cleanup(cancel)
	r := &Rig{t: t, Ctx: ctx}
	if len(options) > 0 {
		r.Options = options[0]
	}
	dir := check.Must(os.MkdirTemp("", "rig"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	r.Dir = check.Must(filepath.EvalSymlinks(dir))(t)
	r.outside = sync.OnceValue(func() *Outside { return NewOutside(t) })
	r.open(nil)
	t.Cleanup(r.finish)
	return r
}

// Served is [New] with the model behind OpenAI's API, on loopback. The test then fails on any
// request that the provider would refuse.
func Served(t testing.TB, options ...Options) *Rig {
	t.Helper()
	var chosen Options
	if len(options) > 0 {
		chosen = options[0]
	}
	chosen.Model = modeltest.Start(t, "openai", cmp.Or(chosen.Script, Script))
	return New(t, chosen)
}

// open starts the host on a store, or else opens the journal.
func (r *Rig) open(store *journal.Store) {
	r.t.Helper()
	config := undo.Config{
		Store:     store,
		Secrets:   secret.NewStore(r.secret),
		Workflows: workflows{rig: r},
		Log:       r.Log,
		DataDir:   r.Path("data"),
		OnRewind:  r.OnRewind,
	}
	if store != nil {
		r.Core = undo.New(config)
	} else {
		where := check.Must(dsn.Parse(cmp.Or(r.Options.Journal, "memory"), config.DataDir))(r.t)
		r.Core = check.Must(undo.Open(r.Ctx, &where, config))(r.t)
		r.Core.Store.Listen(r.hear)
	}
	r.Runner = agent.New(r.Core, agent.Config{Sandbox: sandbox(), Rig: &agent.Rig{Prompted: r.prompted, Lag: 300 * time.Millisecond}})
	r.Service = service.New(r.Core, hosting{core: r.Core})
}

func (r *Rig) secret(name string) (value string, ok bool) {
	switch name {
	case "PAY_KEY":
		return PayKey, true
	case "MODEL_KEY":
		return modeltest.Key, true
	}
	value, ok = r.Secrets[name]
	return value, ok
}

// Restart stops the host, calls the functions, and starts another on the same journal. A step
// that was in flight is taken again when the test next waits for its process.
func (r *Rig) Restart(meanwhile ...func()) {
	r.t.Helper()
	check.OK(r.t, errors.Join(r.Core.Close(), r.Runner.Close()))
	kept := r.Core.Store
	if cmp.Or(r.Options.Journal, "memory") != "memory" {
		check.OK(r.t, kept.Close())
		kept = nil
	}
	for _, do := range meanwhile {
		do()
	}
	r.open(kept)
	for _, p := range check.Must(r.Core.Store.Busy(r.Ctx))(r.t) {
		check.OK(r.t, r.Core.Abandon(r.Ctx, &p))
	}
}

func (r *Rig) finish() {
	err := errors.Join(r.Core.Close(), r.Runner.Close())
	if !r.Damaged {
		err = errors.Join(err, r.verify())
	}
	if err := errors.Join(err, r.Core.Store.Close()); err != nil {
		r.t.Errorf("closing the rig: %v", err)
	}
}

func (r *Rig) verify() error {
	ctx := context.Background()
	all, err := r.Processes(ctx)
	for _, p := range all {
		report, failed := r.Verify(ctx, p.Name)
		err = errors.Join(err, failed)
		if len(report.Problems) > 0 {
			r.t.Errorf("the journal of %s is damaged: %q", p.Name, report.Problems)
		}
	}
	return err
}

// Outside returns the service that $OUTSIDE stands for in a manifest.
func (r *Rig) Outside() *Outside { return r.outside() }

func (r *Rig) hear(e journal.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
}

// Heard returns the newest event of a type, and fails the test if there was none.
func (r *Rig) Heard(eventType string) journal.Event {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range slices.Backward(r.events) {
		if e.Type == eventType {
			return e
		}
	}
	r.t.Fatalf("there was no event %s", eventType)
	return journal.Event{}
}

func (r *Rig) prompted(_ string, req model.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.prompts = append(r.prompts, req)
}

// Prompts returns the requests that the model has got, oldest first.
func (r *Rig) Prompts() []model.Request {
	if r.Model != nil {
		return r.Model.Prompts()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.prompts)
}

// Prompt returns the newest request.
func (r *Rig) Prompt() model.Request {
	prompts := r.Prompts()
	return prompts[len(prompts)-1]
}

// Sent returns the newest request as a served model got it.
func (r *Rig) Sent() string {
	bodies := r.Model.Bodies()
	return string(bodies[len(bodies)-1])
}
