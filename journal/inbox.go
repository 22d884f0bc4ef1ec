package journal

import (
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// MaxQueued is how many events may wait for one process.
const MaxQueued = 100_000

// Enqueue puts an event at the end of the inbox.
func (tx *Tx) Enqueue(event record.Trigger) { tx.enqueue(event, tx.edge(`DESC`)+1) }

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

func (tx *Snapshot) edge(order string) int64 {
	return tx.number(`SELECT position FROM inbox WHERE pid = ? AND standing = 0 ORDER BY position `+order+` LIMIT 1`, tx.id)
}

func (tx *Tx) enqueue(event record.Trigger, position int64) {
	event = tx.gatePayload(event).(record.Trigger)
	tx.putQueued(record.Queued{Position: position, Accepted: time.Now().UTC(), Event: event})
	tx.P.Queued++
}

// inboxSeq is what refers to the blobs of events that no run has taken.
const inboxSeq = -2

func (tx *Tx) putQueued(q record.Queued) {
	tx.refer(inboxSeq, q.Event.Blobs()...)
	tx.exec(`INSERT INTO inbox VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (pid, event_id)
		DO UPDATE SET standing = excluded.standing, position = excluded.position, doc = excluded.doc`,
		tx.id, q.Event.EventID, int(q.Standing), q.Position, q.Event.TriggerID, tx.encode(q))
}

// Knows reports whether the process has ever accepted an event with an id.
func (tx *Snapshot) Knows(eventID string) bool {
	return tx.number(`SELECT 1 FROM inbox WHERE pid = ? AND event_id = ? UNION ALL SELECT 1 FROM runs WHERE pid = ? AND event_id = ?`,
		tx.id, eventID, tx.id, eventID) != 0
}

// Waiting returns the events that will run next, in order.
func (tx *Snapshot) Waiting(limit int) []record.Queued {
	return docs[record.Queued](tx.session, `SELECT doc FROM inbox WHERE pid = ? AND standing = 0 ORDER BY position LIMIT ?`, tx.id, limit)
}

// HasWaiting reports whether an event from a trigger waits.
func (tx *Snapshot) HasWaiting(triggerID string) bool {
	return tx.number(`SELECT 1 FROM inbox WHERE pid = ? AND standing = 0 AND trigger_id = ? LIMIT 1`, tx.id, triggerID) != 0
}

// Queued returns an event that no run has taken.
func (tx *Snapshot) Queued(eventID string) (record.Queued, bool) {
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

// QueuedCopies returns an event that no run has taken, and those that repeat it for a
// retry or a re-run.
func (tx *Snapshot) QueuedCopies(eventID string) []record.Queued {
	return docs[record.Queued](tx.session, `SELECT doc FROM inbox WHERE pid = ? AND `+isCopy+` ORDER BY position`, tx.id, eventID, lastCopy(eventID))
}

// isCopy matches a message between processes, and its copies. Such ids are all of one
// length, and a copy's adds a tilde and more.
const isCopy = `event_id BETWEEN ? AND ?`

func lastCopy(eventID string) string { return eventID + "\x7f" }
