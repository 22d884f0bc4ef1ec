package turn

import (
	"context"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Guard has a say in a call that is about to begin.
type Guard interface {
	// Watch returns the paths outside the project that are to be saved first.
	Watch() []string
	// Decide is called after that, unless the project cannot be scanned.
	Decide(saved workspace.Index) Decision
}

// Decision is what a [Guard] makes of a call.
type Decision struct {
	// Leaves and Contained are as in [record.ToolCall].
	Leaves    string
	Contained bool
	// Refusal, if set, keeps the call from being made, and is its result.
	Refusal string
}

// CommandSince reports whether a call that can do anything has begun since some time, and is still
// in flight.
func (rec Recorder) CommandSince(ctx context.Context, since time.Time) (bool, error) {
	agents, err := rec.Core.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return false, err
	}
	return undo.Read(ctx, rec.Core, agents[0], func(tx *journal.Snapshot) (bool, error) {
		return slices.ContainsFunc(claims(tx, agents), func(c claim) bool { return len(c.Paths) == 0 && c.Began.After(since) }), nil
	})
}
