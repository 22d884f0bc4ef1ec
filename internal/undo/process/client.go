package process

import (
	"maps"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// Lease is how long a client's turn lasts after the client last renewed it.
const Lease = 30 * time.Second

func isClient(tx *journal.Tx) bool { return rewind.IsClient(tx.Snapshot) }

// ClientTurn is a turn that a client is about to take.
type ClientTurn struct {
	Event record.Trigger
	// Deployment is the number of that replica's own registration, or zero for the latest.
	Deployment int64
	// Resumes says that it goes on with the turn that has its mark.
	Resumes bool
}

// BeginClientTurn opens a run for a turn. Asked again for the open turn, it changes nothing.
// REWIND_BUSY means that it can be asked for again in a moment.
func BeginClientTurn(tx *journal.Tx, turn ClientTurn) error {
	p, event := tx.P, turn.Event
	CloseIfLapsed(tx)
	if p.Open != nil && (p.Open.EventID == event.EventID || turn.Resumes && rewind.MarkOf(tx.Snapshot, p.Open.Number) == event.Mark) {
		return Renew(tx, p.Open.Number)
	}
	if err := BeginThread(tx); err != nil {
		return err
	}
	switch {
	case !isClient(tx):
		return fault.New(fault.InvalidState, "%s has a manifest, and takes its own turns", p.Title()).WithHint("Give the program another name.")
	case tx.Knows(event.EventID):
		return fault.New(fault.InvalidState, "that turn has ended").WithHint("Give each turn an id of its own.")
	case p.Stopping() || p.Paused || p.Broken || p.HeldBack():
		return fault.New(fault.ProcessStopped, "%s is suspended or stopped, so it takes no turn", p.Title()).WithHint("See why with: unstitch status %s", record.AgentOf(p.Name))
	case p.Open != nil || p.Hold != nil:
		return fault.New(fault.RewindBusy, "%s is in another turn, or is being rewound", p.Title()).WithHint("Try again in a moment.")
	case slices.Contains(slices.Collect(maps.Values(p.Undone)), event.Mark):
		return fault.New(fault.InvalidState, "that turn was taken back, so it cannot go on").WithHint("Send a new message, or bring the turn back with redo.")
	}
	// A deployment that is not known is the caller's mistake, and does not break the process.
	if err := tx.Follow(turn.Deployment); err != nil {
		return err
	}
	tx.Enqueue(event)
	if err := openRunUnder(tx, record.Start{}, func() error { return nil }); err != nil {
		return err
	}
	return Renew(tx, p.Runs)
}

// Renew keeps a client's turn open for another lease. It fails if that turn has ended.
func Renew(tx *journal.Tx, run int64) error {
	if !tx.IsOpen(run) || !isClient(tx) {
		return fault.New(fault.InvalidState, "turn %d of %s has ended", run, tx.P.Title()).
			WithHint("An operator may have interrupted it, or its lease may have run out.")
	}
	tx.P.Open.Lease = time.Now().Add(Lease).UTC()
	return nil
}

// Lapsed reports a turn whose client has stopped renewing it.
func Lapsed(p *record.Process) bool { return p.InClientTurn() && time.Now().After(p.Open.Lease) }

// CloseIfLapsed ends such a turn. A call that it was in the middle of is then in doubt.
func CloseIfLapsed(tx *journal.Tx) {
	if Lapsed(tx.P) {
		Interrupt(tx, "its program went silent")
	}
}
