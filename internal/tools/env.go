package tools

import (
	"context"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/unstitch-dev/unstitch/internal/database"
	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/guest"
	"github.com/unstitch-dev/unstitch/internal/keylock"
	"github.com/unstitch-dev/unstitch/internal/mcpclient"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/undo/placing"
	"github.com/unstitch-dev/unstitch/journal"
	"github.com/unstitch-dev/unstitch/plugins"
)

// Env is what calls need of their host.
type Env struct {
	Store     *journal.Store
	Sandbox   *plugins.Runtime
	Mounts    *guest.Mounts
	Secrets   *secret.Store
	Egress    *egress.Client
	Servers   *mcpclient.Pool
	Databases database.Pool
	Files     *placing.Placer
	Log       hclog.Logger
	// Go does work that outlasts a call. Its context ends when the host closes.
	Go func(work func(context.Context))
	// Lag is how long a service may take to show what a reverse did. Zero means five seconds.
	Lag time.Duration

	// records has a lock for each record that a call is changing.
	records keylock.Set
}
