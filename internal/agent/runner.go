// Package agent owns our own loop: deploying a manifest, taking events in, and the steps of
// a run, which asks a model and makes its calls. It knows nothing of Temporal, whose
// activities call it.
//
// Start with run.go.
package agent

import (
	"net/http"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/keylock"
	"github.com/unstitch-dev/unstitch/internal/mcpclient"
	"github.com/unstitch-dev/unstitch/internal/model"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tools"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/plugins"
)

// Config is what a runner needs beside the core.
type Config struct {
	Sandbox   *plugins.Runtime
	Transport http.RoundTripper
	// Rig is nil outside package hosttest.
	Rig *Rig
}

// Runner takes the runs of one journal's agents through their steps. It is safe for
// concurrent use.
type Runner struct {
	Config
	core  *undo.Core
	tools *tools.Env
	// running holds the processes whose run this runner is taking steps of.
	running keylock.Set
	// sending holds those whose held call it is making.
	sending keylock.Set
	// staleQueues holds the processes whose page is about to be refreshed.
	staleQueues sync.Map
	sources     sources
	// scripts holds scripted models, which keep no state and are slow to read.
	scripts *lru.Cache[string, model.Model]
}

// New returns a runner, and has the core reverse effects with its tools.
func New(core *undo.Core, config Config) *Runner {
	const maxScripts = 64
	r := &Runner{Config: config, core: core}
	r.scripts, _ = lru.New[string, model.Model](maxScripts) // It fails only for a size below one.
	r.tools = &tools.Env{
		Store:   core.Store,
		Secrets: core.Secrets,
		Files:   core.Files,
		Log:     core.Log,
		Go:      core.Go,
		Sandbox: config.Sandbox,
		Mounts:  guest.NewMounts(),
		Egress:  egress.NewClient(config.Transport, core.Secrets),
		Servers: mcpclient.NewPool(config.Transport, core.Secrets),
	}
	if config.Rig != nil {
		r.tools.Lag = config.Rig.Lag
	}
	core.Reverser = r.tools
	return r
}

// Close ends the servers. Close the core first, which waits for their calls.
func (r *Runner) Close() error {
	r.tools.Servers.Close()
	r.tools.Databases.Close()
	return nil
}

// Forget drops what the runner keeps of a process that has been erased.
func (r *Runner) Forget(name string) {
	name = record.StoredName(name)
	r.EndServers(name)
	r.sources.stamps.Delete(name)
	r.sources.watched.Delete(name)
}
