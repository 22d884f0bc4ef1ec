package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

var severities = map[string]string{
	"process.rewound": "warning", "approval.requested": "warning", "budget.exceeded": "warning",
	"effect.in_doubt": "warning", "effect.marked": "warning",
	"tool.alarm": "error", "process.stuck": "error", "process.failed": "error", "run.failed": "error", "effect.failed": "error", "effect.compensation_failed": "error",
}

// These keep a notification below Temporal's limit on a payload, also if every byte is escaped.
const maxEventMessage, maxEventResponse = 16 << 10, 256 << 10

// Notification is an event on its way to one of the manifest's notify webhooks.
type Notification struct {
	ID string `json:"id"`
	// Index is the receiver's place in the deployment's notify.
	Deployment string `json:"deployment"`
	Index      int    `json:"index"`
	Event      Event  `json:"event"`
	row        int64
}

// routine holds the events that each thread has in an operation across threads. Receivers get one
// summary in their place.
var routine = []string{
	"process.suspended", "process.resumed", "process.rewound", "effect.marked", "effect.compensated", "effect.cancelled", "effect.held",
}

// Emit announces an event if the transaction commits. Its notifications commit
// with it, so a crash loses none.
func (tx *Tx) Emit(e Event) {
	e = tx.complete(e)
	tx.events = append(tx.events, e)
	if !slices.Contains(routine, e.Type) || !tx.heldAcrossThreads() {
		tx.notify(e)
	}
}

// Count is Emit for an event that only this host's listener gets, since there are many.
func (tx *Tx) Count(e Event) { tx.events = append(tx.events, tx.complete(e)) }

// Summarize is Emit for an event that only receivers get, since the listener has had its parts.
func (tx *Tx) Summarize(e Event) { tx.notify(tx.complete(e)) }

// heldAcrossThreads reports whether an operation across threads holds the process, or did when the
// transaction began.
func (tx *Tx) heldAcrossThreads() bool {
	var before struct{ Hold *record.Hold }
	_ = json.Unmarshal(tx.loaded, &before) // A new process has no record yet.
	hold := cmp.Or(tx.P.Hold, before.Hold)
	return hold != nil && strings.HasSuffix(hold.Ticket, wire.PartSuffix)
}

func (tx *Tx) complete(e Event) Event {
	e.ID = uuid.NewString()
	e.Process = record.AgentOf(tx.P.Name)
	e.Thread = tx.P.Thread
	e.Timestamp = time.Now().UTC()
	e.Severity = cmp.Or(severities[e.Type], "info")
	tx.store.gate(&e.Message)
	tx.store.gate(&e.Actor)
	tx.store.gate(&e.Response)
	e.Message = printable.Clip(e.Message, maxEventMessage)
	e.Response = printable.Clip(e.Response, maxEventResponse)
	return e
}

func (tx *Tx) notify(e Event) {
	if tx.P.Fork != nil && tx.P.Fork.NoEffects {
		return
	}
	// A thread's receivers are those of its agent today.
	digest := cmp.Or(tx.P.Agent, tx.P).Deployment
	d, err := tx.Deployment(digest)
	if err != nil {
		// The receivers are unknown, and the event may be the one that reports the damage.
		return
	}
	for i, to := range d.Manifest.Notify {
		if to.Wants(e.Type) {
			tx.exec(`INSERT INTO outbox (doc) VALUES (?)`, tx.encode(Notification{ID: uuid.NewString(), Deployment: digest, Index: i, Event: e}))
		}
	}
}

// Dispatch hands each waiting notification to send, oldest first, and forgets it
// when that succeeds. One that fails is kept, and holds up the others only if the error
// is UNAVAILABLE. After a crash one may be handed over again.
func (s *Store) Dispatch(ctx context.Context, send func(Notification) error) error {
	var failure error
	for after := int64(0); ; {
		batch, err := s.notifications(ctx, after)
		if err != nil || len(batch) == 0 {
			return cmp.Or(err, failure)
		}
		for _, n := range batch {
			after = n.row
			// An older journal may hold a message of any length.
			if len(n.Event.Message) > 2*maxEventMessage {
				n.Event.Message = printable.Clip(n.Event.Message, maxEventMessage)
			}
			err := send(n)
			if err == nil {
				err = s.transact(ctx, true, func(q *session) error {
					q.exec(`DELETE FROM outbox WHERE id = ?`, n.row)
					return nil
				})
			}
			if fault.Is(err, fault.Unavailable) || ctx.Err() != nil {
				return err
			}
			failure = cmp.Or(failure, err)
		}
	}
}

func (s *Store) notifications(ctx context.Context, after int64) (batch []Notification, err error) {
	err = s.transact(ctx, false, func(q *session) error {
		batch = collect(q, func(scan scanner) (n Notification) {
			var doc []byte
			scan(&n.row, &doc)
			q.decode(doc, &n)
			return n
		}, `SELECT id, doc FROM outbox WHERE id > ? ORDER BY id LIMIT 100`, after)
		return nil
	})
	return batch, err
}
