package journal

import (
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// MaxQueued is how many events may wait for one process.
const MaxQueued = 100_000

// Accept puts an event at the end of the inbox. It reports false, and changes
// nothing, if the process has ever had an event with that id.
func (tx *Tx) Accept(event record.Trigger) (bool, error) {
	switch {
	case tx.Knows(event.EventID):
		return false, nil
	case tx.P.Stop:
		return false, fault.New(fault.ProcessStopped, "%s is stopped, and takes no events", tx.P.Name).
			WithHint("Start it with: unstitch start %s", tx.P.Name)
	case tx.P.Queued >= MaxQueued:
		return false, fault.New(fault.QueueFull, "%d events already wait for %s", tx.P.Queued, tx.P.Name).
			WithHint("Try again later, or look at them with: unstitch queue %s", tx.P.Name)
	}
	tx.enqueue(event, tx.edge(`DESC`)+1)
	return true, nil
}

// Requeue puts events ahead of those that wait, in order. One whose id is known is
// left out.
func (tx *Tx) Requeue(events []record.Trigger) {
	position := tx.edge(`ASC`) - int64(len(events))
	for i, event := range events {
		if !tx.Knows(event.EventID) {
			tx.enqueue(event, position+int64(i))
		}
	}
}

func (tx *Tx) edge(order string) int64 {
	return tx.number(`SELECT position FROM inbox WHERE pid = ? AND standing = 0 ORDER BY position `+order+` LIMIT 1`, tx.id)
}

func (tx *Tx) enqueue(event record.Trigger, position int64) {
	tx.putQueued(record.Queued{Position: position, Accepted: time.Now().UTC(), Event: event})
	tx.P.Queued++
}

func (tx *Tx) putQueued(q record.Queued) {
	tx.exec(`INSERT INTO inbox VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (pid, event_id)
		DO UPDATE SET standing = excluded.standing, position = excluded.position, doc = excluded.doc`,
		tx.id, q.Event.EventID, int(q.Standing), q.Position, q.Event.TriggerID, tx.encode(q))
}

// Knows reports whether the process has ever accepted an event with an id.
func (tx *Tx) Knows(eventID string) bool {
	return tx.number(`SELECT 1 FROM inbox WHERE pid = ? AND event_id = ? UNION ALL SELECT 1 FROM runs WHERE pid = ? AND event_id = ?`,
		tx.id, eventID, tx.id, eventID) != 0
}

// Waiting returns the events that will run next, in order.
func (tx *Tx) Waiting(limit int) []record.Queued {
	return docs[record.Queued](tx.session, `SELECT doc FROM inbox WHERE pid = ? AND standing = 0 ORDER BY position LIMIT ?`, tx.id, limit)
}

// HasWaiting reports whether an event from a trigger waits.
func (tx *Tx) HasWaiting(triggerID string) bool {
	return tx.number(`SELECT 1 FROM inbox WHERE pid = ? AND standing = 0 AND trigger_id = ? LIMIT 1`, tx.id, triggerID) != 0
}

// Queued returns an event that no run has taken.
func (tx *Tx) Queued(eventID string) (record.Queued, bool) {
	return first(docs[record.Queued](tx.session, `SELECT doc FROM inbox WHERE pid = ? AND event_id = ?`, tx.id, eventID))
}

// SetStanding takes an event out of the queue, or puts it back. Its row stays, so
// that a second delivery is still known.
func (tx *Tx) SetStanding(q record.Queued, standing record.Standing) {
	if q.Standing == record.Waiting {
		tx.P.Queued--
	}
	if standing == record.Waiting {
		tx.P.Queued++
		q.Position = tx.edge(`DESC`) + 1
	}
	q.Standing = standing
	tx.putQueued(q)
}
