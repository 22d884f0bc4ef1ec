package agent

import (
	"context"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/model"
)

// Rig is how package hosttest reaches into a host. It travels in the context that
// opens the host, which keeps it out of the public options.
type Rig struct {
	// Adjust changes a manifest after it is read.
	Adjust func(*manifest.Manifest) error
	// Prompted hears of each request to a process's model.
	Prompted func(process string, req model.Request)
	// Lag is how long a service may take to show what a reverse did.
	Lag time.Duration
}

type rigKey struct{}

// WithRig returns a context that opens a host with a rig.
func WithRig(ctx context.Context, rig *Rig) context.Context {
	return context.WithValue(ctx, rigKey{}, rig)
}

// RigOf returns a context's rig, or nil.
func RigOf(ctx context.Context) *Rig {
	rig, _ := ctx.Value(rigKey{}).(*Rig)
	return rig
}
