package undo

import (
	"context"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// stuckAttempt is the attempt whose failure is no longer taken for a passing one.
	stuckAttempt = 4
	maxCause     = 2 << 10
)

// NoteAttempt records how an attempt at a process's step went. The cause is nil unless the
// step will be tried again.
func (c *Core) NoteAttempt(ctx context.Context, name, step string, by Attempt, cause error) {
	if by.Number < stuckAttempt {
		return
	}
	err := c.Write(ctx, name, func(tx *journal.Tx) error {
		if cause == nil {
			process.EndStep(tx, step)
		} else {
			process.GetStuck(tx, step, printable.Clip(c.Explain(cause), maxCause))
		}
		return nil
	})
	// Without the journal only the log can tell, and it does so ever more rarely.
	doubled := by.Number&(by.Number-1) == 0
	if err != nil && cause != nil && doubled {
		c.Log.Error("a step keeps failing", "process", name, "step", step, "attempts", by.Number, "error", c.Explain(cause))
	}
}

// MaxAttempts bounds how often a step is tried that fails for no known reason, or that takes
// its worker down with it.
const MaxAttempts = 10
