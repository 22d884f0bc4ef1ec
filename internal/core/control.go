package core

import (
	"fmt"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Control suspends, resumes or stops a process for an operator. The action is the
// name of its signal.
func (c *Core) Control(tx *journal.Tx, action, actor, reason string, interrupt bool) error {
	if reason != "" {
		reason = ": " + reason
	}
	reason = c.Secrets.Redact(fmt.Sprintf("%s by %.200s%.1000s", action, actor, reason))
	switch {
	case action == wire.Stop:
		tx.Stop(reason, interrupt)
	case tx.P.Stop || tx.P.Broken:
		return fault.New(fault.InvalidState, "%s is %s, so it cannot %s", tx.P.Name, tx.P.State, action).
			WithHint("Start it with: unstitch start %s", tx.P.Name)
	case action == wire.Suspend:
		tx.Suspend(reason, interrupt)
	default:
		tx.Resume(reason)
	}
	return nil
}
