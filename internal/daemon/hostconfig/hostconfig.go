// Package hostconfig has the settings of a running host. They stand apart from package daemon,
// so that a program can parse them without linking a host.
package hostconfig

import (
	"net/url"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/api"
	"github.com/unstitch-dev/unstitch/internal/dsn"
)

// Role says which parts of a host run.
type Role int

// The roles.
const (
	// Full is the one host of a data directory, with its triggers and its API.
	Full Role = iota
	// Temporary claims the directory for one operation. Only its own command is told where it listens.
	Temporary
	// Worker shares the work of other hosts, and claims no directory.
	Worker
	// Console serves the API and the console of a journal, with no Temporal. It runs no agent,
	// and claims no directory.
	Console
)

// Config sets up a daemon. A port of zero picks a free one.
type Config struct {
	Role    Role
	DataDir string
	Journal string

	APIHost string
	// APIPort is below zero for no listener.
	APIPort int
	// Token has every right, and is random if empty. Tokens holds any others.
	Token  string
	Tokens []api.Token
	// ConsoleOrigin is where browsers reach the API's port. The default is where it listens.
	ConsoleOrigin *url.URL

	// Temporal is the address of a cluster. If it is empty, a server is embedded on
	// the two ports.
	Temporal             string
	TemporalPort, UIPort int
	Namespace, TaskQueue string
	// These three are as in host.Options.
	WorkerSlots   int
	ToolMemory    int64
	AllowCommands bool
	// Patience is how long to wait for a cluster or database that does not answer.
	Patience time.Duration

	Logger hclog.Logger
	// Secrets resolves a manifest's ${NAME}. The default is the environment.
	Secrets func(name string) (string, bool)
}

// Shared reports whether a journal is one that several hosts can use.
func Shared(journal string) bool {
	where, _ := dsn.Parse(journal, ".")
	return where.URL() != ""
}
