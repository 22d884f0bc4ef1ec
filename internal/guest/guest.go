// Package guest owns the words that the sandbox and its callers share: a tool,
// a call, and the host that serves one.
package guest

import (
	"context"
	"encoding/json"
	"io/fs"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// Config sets up a runtime.
type Config struct {
	// CacheDir keeps compiled modules between starts. Empty keeps none.
	CacheDir string
	// Memory bounds, in bytes, what all calls use together, counted as for a call's own
	// limit. Calls wait for room. Zero sets no bound.
	Memory int64
	Logger hclog.Logger
}

// Tool is one tool of a plugin.
type Tool = record.Tool

// Call is one use of a tool.
type Call struct {
	Plugin manifest.Plugin
	Tool   Tool
	Input  []byte
	// Facts is what the templates of a command line can refer to beside the input.
	Facts template.Scope
	Host  Host
	// FS is the workspace, or nil when the plugin has no grant for it.
	FS sys.FS
	// Mounts holds the read-only directories of a command, by the path at which it sees each.
	Mounts map[string]fs.FS
	// Seed and Now fix the guest's random bytes and clock, so that a retried call
	// makes the same requests.
	Seed [32]byte
	Now  time.Time
}

// Host serves a call's host calls, and enforces the plugin's grants. An error
// from any method ends the call with that error.
type Host interface {
	// StateGet returns nil when the key is absent.
	StateGet(ctx context.Context, key string) (json.RawMessage, error)
	// StateSet deletes the key when value is nil.
	StateSet(ctx context.Context, key string, value json.RawMessage) error
	StateKeys(ctx context.Context) ([]string, error)
	// VarGet returns nil when the variable is absent.
	VarGet(ctx context.Context, name string) ([]byte, error)
	// VarSet deletes the variable when value is nil.
	VarSet(ctx context.Context, name string, value []byte) error
	HTTP(ctx context.Context, req egress.Request) (egress.Response, error)
	CompensateWith(ctx context.Context, tool string, args json.RawMessage) error
	MessageSend(ctx context.Context, topic, text string) error
	// DatabaseQuery and DatabaseExecute take {"sql", "params"}.
	DatabaseQuery(ctx context.Context, name string, statement json.RawMessage) (json.RawMessage, error)
	DatabaseExecute(ctx context.Context, name string, statement json.RawMessage) (json.RawMessage, error)
	Log(level hclog.Level, message string)
}

// Import is a function that a module asks of the host.
type Import struct {
	Module string `json:"module"`
	Name   string `json:"name"`
	// Grant is the manifest setting without which using the function fails, such
	// as "state: write". It is empty when none is needed.
	Grant string `json:"grant,omitempty"`
}
