package process

import (
	"cmp"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// Lease is how long a client's turn lasts after the client last renewed it.
const Lease = 30 * time.Second

func isClient(tx *journal.Tx) bool { return rewind.IsClient(tx.Snapshot) }

// BeginClientTurn opens a run for a turn that a client is about to take. Asked again for the open
// turn, it changes nothing. REWIND_BUSY means that it can be asked for again in a moment.
func BeginClientTurn(tx *journal.Tx, event record.Trigger) error {
	p := tx.P
	CloseIfLapsed(tx)
	if p.Open != nil && p.Open.EventID == event.EventID {
		return nil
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
	}
	tx.Enqueue(event)
	if err := OpenRun(tx, record.Start{}); err != nil {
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

// noteUndone brings the marks of a client's undone turns up to date. Those of pruned turns stay,
// since the program's own conversation still holds them.
func noteUndone(tx *journal.Tx) {
	if !isClient(tx) {
		return
	}
	undone := map[int64]string{}
	for number, mark := range tx.P.Undone {
		if run, kept := tx.Run(number); !kept || run.FirstSeq < tx.P.Horizon {
			undone[number] = mark
		}
	}
	for _, e := range tx.Within(tx.Dead()[record.Conversation], record.TypeTrigger) {
		event := journal.Data[record.Trigger](tx.Snapshot, e)
		undone[e.Run] = cmp.Or(event.Mark, event.EventID)
	}
	tx.P.Undone = undone
}
