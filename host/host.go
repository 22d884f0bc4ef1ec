// Package host runs AI agents that can take back what they did, inside your own
// program and on your own Temporal client. It is the API that the command line, the
// chat and the HTTP server are built on.
//
// Open a [Host], deploy a manifest, and send it messages. To take something back,
// look at [Host.Plan] and then [Host.Apply] it. Importing this package does not link
// the Temporal server; package embedded does that.
package host

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-hclog"
	"go.temporal.io/sdk/client"

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/datadir"
	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/journal"
	"github.com/unstitch-dev/unstitch/plugins"
)

// Options configures a [Host]. All are optional.
type Options struct {
	// Client is the Temporal client, which stays the caller's to close. Without one
	// nothing runs, but the journal can be read and operations planned.
	Client client.Client
	// TaskQueue defaults to "unstitch". Hosts that share a journal share it, and no
	// other worker may poll it.
	TaskQueue string
	// WorkflowIDPrefix goes before a process's name, and defaults to "agent-".
	WorkflowIDPrefix string
	// MaxWorkflowHistory makes a process continue as new at that many events, if
	// that is sooner than Temporal suggests.
	MaxWorkflowHistory int

	// DataDir holds a SQLite journal, the workspaces of forks, and archives.
	DataDir string
	// Journal is "sqlite", "memory" or a postgres:// URL, whose pool_max_conns sizes the pool.
	// The default is SQLite if there is a DataDir, and otherwise memory.
	Journal string
	// WorkerOnly does the work of runs and rewinds, but serves no triggers.
	WorkerOnly bool
	// WorkerSlots bounds the activities that this host works on at once. A run holds one
	// while its model or a tool works. The default is 4,000.
	WorkerSlots int
	// ToolMemory bounds, in bytes, what the tool calls of this host use together. Further
	// calls wait. The default is 2 GiB.
	ToolMemory int64
	// AllowCommands lets [Host.DeployText] and [Host.Import] bring in a manifest that runs
	// programs on this machine: a stdio server or a shell. One on the host's disk always may.
	AllowCommands bool

	Logger hclog.Logger
	// Secrets resolves a manifest's ${NAME}. The default is the environment.
	Secrets func(name string) (value string, ok bool)
	// Transport carries the requests of plugins, models and notifications. It must
	// not repeat a request of its own accord.
	Transport http.RoundTripper

	// OnEvent hears of the events that this host commits, one at a time and in order.
	// Those that a crash overtakes are lost; a manifest's notify is durable.
	OnEvent func(Event)
	// OnRewind runs after an operation is committed and before the process resumes,
	// so that a cache can follow it. It runs at least once, on any one of the hosts.
	// After three errors the process resumes all the same.
	OnRewind func(context.Context, Rewound) error
}

const defaultToolMemory = 2 << 30

// Host runs processes. It is safe for concurrent use.
//
// Beside the methods here it has all of the journal's own, which need no Temporal client:
// Status, State, Conversation, Runs, Effects, Search, Follow, Wait, Plan, Apply, Compensate,
// Approve, Export and the rest. `go doc -all ./internal/service` lists them.
type Host struct {
	*journalService
	core     *undo.Core
	runner   *agent.Runner
	temporal *workflowClient
	triggers *triggers
	events   *eventQueue
	// allowCommands is [Options.AllowCommands].
	allowCommands bool

	// closers run in reverse order.
	closers []func() error
	close   func() error
}

type journalService = service.Service

// Open opens the journal and, given a Temporal client, starts a worker and carries
// on with the processes that were deployed.
func Open(ctx context.Context, opts Options) (*Host, error) {
	h := &Host{allowCommands: opts.AllowCommands}
	h.close = sync.OnceValue(h.shutDown)
	err := h.openJournal(ctx, opts)
	if err == nil && opts.Client != nil {
		err = h.serve(ctx, opts)
	}
	if err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return h, nil
}

func (h *Host) openJournal(ctx context.Context, opts Options) error {
	where, err := dsn.Parse(opts.Journal, opts.DataDir)
	if err != nil {
		return err
	}
	h.temporal = &workflowClient{
		client:     opts.Client,
		maxHistory: opts.MaxWorkflowHistory,
		taskQueue:  cmp.Or(opts.TaskQueue, "unstitch"),
		prefix:     cmp.Or(opts.WorkflowIDPrefix, undo.DefaultPrefix),
	}
	if where.File() != "" && opts.Client != nil {
		if err := h.lock(opts.DataDir); err != nil {
			return err
		}
	}
	h.core, err = undo.Open(ctx, &where, undo.Config{
		Secrets:   secret.NewStore(opts.Secrets),
		Workflows: h.temporal,
		Log:       opts.Logger,
		DataDir:   opts.DataDir,
		OnRewind:  opts.OnRewind,
	})
	if err != nil {
		return err
	}
	h.onClose(h.core.Store.Close)
	h.events = newEventQueue(opts.OnEvent)
	h.core.Store.Listen(h.events.push)
	h.onClose(h.events.close)

	sandbox := plugins.NewRuntime(guest.Config{Memory: cmp.Or(opts.ToolMemory, defaultToolMemory), CacheDir: cacheDir(h.core.DataDir), Logger: h.core.Log})
	h.onClose(func() error { return sandbox.Close(context.WithoutCancel(ctx)) })
	h.runner = agent.New(h.core, agent.Config{Sandbox: sandbox, Transport: opts.Transport, Rig: agent.RigOf(ctx)})
	h.onClose(h.runner.Close)
	h.onClose(h.core.Close)

	var running service.Hosting = service.NoHost{}
	if opts.Client != nil {
		running = hosting{h}
	}
	h.journalService = service.New(h.core, running)
	return nil
}

func (h *Host) lock(dir string) error {
	dir, err := datadir.Make(dir)
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "journal.lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fault.New(fault.InvalidState, "another host runs on the data directory %s", dir).
			WithHint("Use that one, or give this one a directory of its own. Hosts can share a journal only in PostgreSQL.")
	}
	if err == nil {
		h.onClose(lock.Close)
	}
	return err
}

// cacheDir is where compiled plugins are kept. It is the user's, so that a new data
// directory does not compile them again.
func cacheDir(dataDir string) string {
	if dir, err := os.UserCacheDir(); err == nil {
		dir = filepath.Join(dir, "unstitch")
		if os.MkdirAll(dir, 0o700) == nil {
			return dir
		}
	}
	if dataDir == "" {
		return ""
	}
	return filepath.Join(dataDir, "cache")
}

func (h *Host) onClose(closer func() error) { h.closers = append(h.closers, closer) }

// Close stops the triggers and the worker, and closes the journal. The processes
// stay as they are, and go on when a host opens again.
func (h *Host) Close() error { return h.close() }

func (h *Host) shutDown() (err error) {
	for i := len(h.closers) - 1; i >= 0; i-- {
		err = errors.Join(err, h.closers[i]())
	}
	return err
}

// Ready reports whether the journal can be written, and Temporal answers.
func (h *Host) Ready(ctx context.Context) error {
	if err := h.online(); err != nil {
		return err
	}
	if err := h.core.Store.CheckWritable(ctx); err != nil {
		return err
	}
	return h.temporal.checkHealth(ctx)
}

func (h *Host) online() error { return h.temporal.online() }

// read returns what fn finds in a snapshot of a process.
func read[T any](ctx context.Context, h *Host, name string, fn func(*journal.Snapshot) (T, error)) (T, error) {
	return undo.Read(ctx, h.core, name, fn)
}
