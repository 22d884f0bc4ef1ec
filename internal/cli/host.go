package cli

import (
	"context"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/daemon/hostconfig"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// Host is the work that only unstitch-host links: whatever needs Temporal, a model, wasm, MCP or
// a whole terminal. Package full has it. The commands and their flags stay here, so that both
// programs list and complete all of them.
type Host interface {
	// Start brings a host up. If the data directory has one, the error is [hostfile.ErrTaken].
	Start(ctx context.Context, config hostconfig.Config) (Daemon, error)
	// Validator returns a checker of manifests, which has no journal.
	Validator(ctx context.Context, log hclog.Logger) (Validator, error)
	// Drill makes one call of a manifest's tool, reverses it, and compares.
	Drill(ctx context.Context, path string, asked service.Drill) (service.Drilled, error)
	// FromOpenAPI converts the description of an API, or only some of its operations.
	FromOpenAPI(path, name string, only []string) (manifest.Draft, error)
	// Demo plays the demo. With linger it then serves the console until ctx ends.
	Demo(ctx context.Context, out Output, linger bool) error
	// Chat holds a conversation on standard input and output, by lines if plain is set.
	Chat(ctx context.Context, client *api.Client, name string, plain bool) error
	// ServeMCP offers a process's tools on standard input and output.
	ServeMCP(ctx context.Context, client *api.Client, name, version string) error
	// InspectPlugin shows a module's tools and imports. The settings are KEY=VALUE.
	InspectPlugin(ctx context.Context, out Output, source string, settings []string) error
	// CallPlugin runs one tool, and shows what it did.
	CallPlugin(ctx context.Context, out Output, call PluginCall) error
}

// Daemon is a host that runs inside this command.
type Daemon interface {
	deployer
	// Info says where it listens.
	Info() hostfile.Info
	// Serve opens the API.
	Serve() error
	// Wait returns when the host should end.
	Wait(ctx context.Context) error
	Close() error
}

// Validator checks manifests with their plugins.
type Validator interface {
	Validate(ctx context.Context, path string) (service.Validated, error)
	Close() error
}

// Output is what a [Host] gets of the command that calls it.
type Output struct {
	// Result is standard output, and Notes is standard error.
	Result render.Page
	Notes  render.Page
	// Prose is for text that comes before a result.
	Prose render.Page
	// Print gives the result: the value with --json, and otherwise the text.
	Print func(value any, text func()) error
	// OnClose has a function called when the command ends.
	OnClose func(func() error)
}

func (a *app) output() Output {
	return Output{Result: a.out, Notes: a.notes, Prose: a.prose(), Print: a.print, OnClose: a.onClose}
}
