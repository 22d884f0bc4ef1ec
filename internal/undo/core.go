// Package undo owns what taking back means: an operation's steps, the lifecycle that they
// share with runs, the ledger's verbs, and the upkeep of a history. It links no Temporal,
// model, wasm or MCP, so the small program has all of it.
//
// Any step may be tried more than once. So each looks in the journal for what an earlier
// attempt did, and the journal refuses a step that comes too late.
//
// Start with operation.go. Package rewind is the planner, process has the transitions of a
// process, placing puts files in place, and turn journals the turns of other programs.
package undo

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/keylock"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/undo/placing"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Workflows is what the core needs of Temporal.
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
	// Owner is the id of the workflow's run. It is empty for the local driver.
	Owner string
	// Number counts from 1.
	Number int
}

// Retried reports whether an earlier attempt may have done a part of the step.
func (a Attempt) Retried() bool { return a.Number > 1 }

// Config is a core's parts. Only the store is required.
type Config struct {
	Store   *journal.Store
	Secrets *secret.Store
	// Workflows defaults to [NoWorkflows].
	Workflows Workflows
	Log       hclog.Logger
	// DataDir holds forks and archives, and is hidden from every workspace.
	DataDir string
	// Shared reports that other hosts may use the journal.
	Shared bool
	// OnRewind runs after a rewind's commit, and before the process resumes.
	OnRewind func(context.Context, journal.Rewound) error
}

// Core applies undo's rules to the processes of one journal. It is safe for concurrent use.
type Core struct {
	Config
	Files *placing.Placer
	// Reverser is nil in a program that runs no tools. Set it before the core is shared.
	Reverser Reverser

	// lifetime ends at Close, which waits for the background work.
	lifetime   context.Context
	end        context.CancelFunc
	background sync.WaitGroup
	// forking holds the names of the forks that are being made.
	forking keylock.Set
	// jobs has each *Job as a key.
	jobs sync.Map
}

// New returns a core, and makes it the gate of its store.
func New(config Config) *Core {
	config.Secrets = cmp.Or(config.Secrets, secret.NewStore(nil))
	config.Log = cmp.Or(config.Log, hclog.NewNullLogger())
	config.Workflows = cmp.Or[Workflows](config.Workflows, NoWorkflows{})
	c := &Core{
		Config: config,
		Files:  &placing.Placer{Store: config.Store, Log: config.Log, DataDir: config.DataDir, Shared: config.Shared},
	}
	c.lifetime, c.end = context.WithCancel(context.Background())
	c.Store.Gate(c.Redact)
	if !c.Shared {
		c.Store.Locate(c.DataDir)
	}
	return c
}

// Go does work that outlasts its caller. Its context ends when the core closes.
func (c *Core) Go(work func(context.Context)) {
	c.background.Go(func() { work(c.lifetime) })
}

// Close ends the background work, and waits for it. The store stays open.
func (c *Core) Close() error {
	c.end()
	c.background.Wait()
	return nil
}

// Write is a transaction in which the gate knows the process's secrets.
func (c *Core) Write(ctx context.Context, name string, fn func(*journal.Tx) error) error {
	return c.Store.Write(ctx, name, func(tx *journal.Tx) error {
		c.LearnStored(tx.Snapshot, cmp.Or(tx.P.Agent, tx.P).Deployment)
		return fn(tx)
	})
}

// Change is write for an operator: the process's workflow is told to look afterwards.
func (c *Core) Change(ctx context.Context, name string, fn func(*journal.Tx) error) error {
	err := c.Write(ctx, name, fn)
	if err == nil {
		c.Nudge(ctx, name, wire.Refresh)
	}
	return err
}

// Read returns what fn finds in a snapshot of a process.
func Read[T any](ctx context.Context, c *Core, name string, fn func(*journal.Snapshot) (T, error)) (out T, err error) {
	err = c.Store.Read(ctx, name, func(tx *journal.Tx) (err error) {
		out, err = fn(tx.Snapshot)
		return err
	})
	return out, err
}

// Nudge tells a process's workflow of a commit. The commit stands either way: if the
// signal is lost, a host's sweep sends another.
func (c *Core) Nudge(ctx context.Context, name, signal string) {
	const patience = 2 * time.Second
	name = record.StoredName(name)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	err := c.Workflows.Signal(ctx, name, signal, nil)
	if err != nil && !errors.Is(err, ErrOffline) {
		c.Log.Warn("cannot reach Temporal; the process will be woken when it is back", "process", name, "error", err)
	}
}

// RefusalFor turns an error that a person can act on into an answer. Any other is returned,
// so that the step is tried again.
func RefusalFor(err error) (*wire.Refusal, error) {
	if err == nil || fault.Transient(err) {
		return nil, err
	}
	return refusalOf(fault.As(err)), nil
}

func refusalOf(f *fault.Error) *wire.Refusal {
	return &wire.Refusal{Code: string(f.Code), Message: f.Message, Hint: f.Hint}
}

// Sleep waits for a time, or until ctx ends.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
