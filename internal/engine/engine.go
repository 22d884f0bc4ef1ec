// Package engine owns every rule of a process: its inbox, its runs, its operations, its
// effects and its lifecycle. It knows nothing of Temporal. A workflow's activities and a
// host's methods both call it, and it wakes workflows through [Workflows].
//
// Any step may be tried more than once. So each looks in the journal for what an earlier
// attempt did, and the journal refuses a step that comes too late.
//
// Start with run.go for the run loop, and operation.go for a rewind.
package engine

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/engine/keylock"
	"github.com/unstitch-dev/unstitch/internal/engine/placing"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/mcpclient"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/toolcall"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
	"github.com/unstitch-dev/unstitch/plugins"
)

// Workflows is what the engine needs of Temporal.
type Workflows interface {
	// ID returns the id of a process's workflow.
	ID(name string) string
	// Signal signals a process's workflow, and starts it if it does not run.
	Signal(ctx context.Context, name, signal string, body any) error
	// Running reports whether a workflow runs, and the id of its run. An empty runID asks
	// for the latest.
	Running(ctx context.Context, workflowID, runID string) (id string, running bool, err error)
}

// Attempt says who takes a step.
type Attempt struct {
	// Owner is the id of the workflow's run.
	Owner string
	// Number counts from 1.
	Number int
}

func (a Attempt) retried() bool { return a.Number > 1 }

// Config is an engine's parts.
type Config struct {
	Store     *journal.Store
	Sandbox   *plugins.Runtime
	Secrets   *secret.Store
	Workflows Workflows
	Transport http.RoundTripper
	Log       hclog.Logger
	// DataDir holds forks and archives, and is hidden from every workspace.
	DataDir string
	// Shared reports that other hosts may use the journal.
	Shared bool
	// OnRewind runs after a rewind's commit, and before the process resumes.
	OnRewind func(context.Context, journal.Rewound) error
	// Rig is nil outside package hosttest.
	Rig *Rig
}

// Engine applies the rules to the processes of one journal. It is safe for concurrent use.
type Engine struct {
	Config
	Files *placing.Placer

	tools *toolcall.Env
	// lifetime ends at Close, which waits for the background work.
	lifetime   context.Context
	end        context.CancelFunc
	background sync.WaitGroup

	// running holds the processes whose run this engine is taking steps of.
	running keylock.Set
	// sending holds those whose held call it is making.
	sending keylock.Set
	// forking holds the names of the forks that are being made.
	forking keylock.Set
	// staleQueues holds the processes whose page is about to be refreshed.
	staleQueues sync.Map
	// jobs has each *Job as a key.
	jobs    sync.Map
	sources sources
	// scripts holds scripted models, which keep no state and are slow to read.
	scripts *lru.Cache[string, model.Model]
}

// New returns an engine, and makes it the gate of its store.
func New(config Config) *Engine {
	const maxScripts = 64
	e := &Engine{Config: config, Files: &placing.Placer{Store: config.Store, Log: config.Log, DataDir: config.DataDir}}
	e.lifetime, e.end = context.WithCancel(context.Background())
	e.scripts, _ = lru.New[string, model.Model](maxScripts) // It fails only for a size below one.
	e.tools = &toolcall.Env{
		Store: e.Store, Sandbox: e.Sandbox, Secrets: e.Secrets, Egress: egress.NewClient(e.Transport, e.Secrets),
		Files: e.Files, Log: e.Log, Go: e.Go, Mounts: guest.NewMounts(), Servers: mcpclient.NewPool(e.Transport, e.Secrets),
	}
	e.Store.Gate(e.Redact)
	if !e.Shared {
		e.Store.Locate(e.DataDir)
	}
	return e
}

// Go does work that outlasts its caller. Its context ends when the engine closes.
func (e *Engine) Go(work func(context.Context)) {
	e.background.Go(func() { work(e.lifetime) })
}

// Close ends the background work, and waits for it.
func (e *Engine) Close() error {
	e.end()
	e.background.Wait()
	e.tools.Servers.Close()
	return nil
}

// write is a transaction in which the gate knows the process's secrets.
func (e *Engine) write(ctx context.Context, name string, fn func(*journal.Tx) error) error {
	return e.Store.Write(ctx, name, func(tx *journal.Tx) error {
		e.learn(tx.Snapshot, cmp.Or(tx.P.Agent, tx.P).Deployment)
		return fn(tx)
	})
}

// change is write for an operator: the process's workflow is told to look afterwards.
func (e *Engine) change(ctx context.Context, name string, fn func(*journal.Tx) error) error {
	err := e.write(ctx, name, fn)
	if err == nil {
		e.nudge(ctx, name, wire.Refresh)
	}
	return err
}

// Read returns what fn finds in a snapshot of a process.
func Read[T any](ctx context.Context, e *Engine, name string, fn func(*journal.Snapshot) (T, error)) (out T, err error) {
	err = e.Store.Read(ctx, name, func(tx *journal.Tx) (err error) {
		out, err = fn(tx.Snapshot)
		return err
	})
	return out, err
}

// nudge tells a process's workflow of a commit. The commit stands either way: if the
// signal is lost, a host's sweep sends another.
func (e *Engine) nudge(ctx context.Context, name, signal string) {
	const patience = 2 * time.Second
	name = record.StoredName(name)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	err := e.Workflows.Signal(ctx, name, signal, nil)
	if err != nil && !errors.Is(err, ErrOffline) {
		e.Log.Warn("cannot reach Temporal; the process will be woken when it is back", "process", name, "error", err)
	}
}

// ErrOffline is in the errors of [Workflows] when the journal is only being looked at.
var ErrOffline = errors.New("there is no Temporal client")

// refusal turns an error that a person can act on into an answer. Any other is returned,
// so that the step is tried again.
func refusal(err error) (*wire.Refusal, error) {
	if err == nil || fault.Transient(err) {
		return nil, err
	}
	return refusalOf(fault.As(err)), nil
}

func refusalOf(f *fault.Error) *wire.Refusal {
	return &wire.Refusal{Code: string(f.Code), Message: f.Message, Hint: f.Hint}
}

// sleep waits for a time, or until ctx ends.
func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
