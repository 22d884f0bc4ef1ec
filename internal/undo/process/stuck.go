package process

import (
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// GetStuck records why a step keeps failing. Only the first failure is announced, since
// a cause's text may differ each time.
func GetStuck(tx *journal.Tx, step, cause string) {
	p := tx.P
	if p.Stuck != nil {
		if p.Stuck.Step == step {
			p.Stuck.Cause = cause
		}
		return
	}
	p.Stuck = &record.Stuck{Step: step, Cause: cause, Since: time.Now().UTC()}
	tx.Append(0, record.Transition{From: p.State, To: p.State, Reason: "stuck: " + cause})
	tx.Emit(journal.Event{Type: "process.stuck", Message: cause})
}

// EndStep records that a step is no longer being tried.
func EndStep(tx *journal.Tx, step string) {
	if tx.P.Stuck != nil && tx.P.Stuck.Step == step {
		getUnstuck(tx)
	}
}

// getUnstuck is also for moments at which a step may have been given up without a word.
// If that still fails, its next attempt says so again.
func getUnstuck(tx *journal.Tx) {
	if tx.P.Stuck != nil {
		tx.P.Stuck = nil
		tx.Emit(journal.Event{Type: "process.unstuck"})
	}
}
