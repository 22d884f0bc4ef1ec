package journal

import (
	"context"
	"time"

	"github.com/google/uuid"
)

var severities = map[string]string{
	"process.rewound": "warning", "approval.requested": "warning", "budget.exceeded": "warning",
	"effect.in_doubt": "warning", "effect.marked": "warning",
	"process.failed": "error", "run.failed": "error", "effect.compensation_failed": "error",
}

// Notification is an event on its way to one of the manifest's notify webhooks.
type Notification struct {
	ID string `json:"id"`
	// Index is the receiver's place in the deployment's notify.
	Deployment string `json:"deployment"`
	Index      int    `json:"index"`
	Event      Event  `json:"event"`
	row        int64
}

// Emit announces an event if the transaction commits. Its notifications commit
// with it, so a crash loses none.
func (tx *Tx) Emit(e Event) {
	e.ID, e.Process, e.Timestamp, e.Severity = uuid.NewString(), tx.P.Name, time.Now().UTC(), "info"
	if severity, ok := severities[e.Type]; ok {
		e.Severity = severity
	}
	tx.events = append(tx.events, e)
	if tx.P.Fork != nil && tx.P.Fork.NoEffects {
		return
	}
	for i, to := range tx.Deployed().Manifest.Notify {
		if to.Wants(e.Type) {
			tx.exec(`INSERT INTO outbox (doc) VALUES (?)`, tx.encode(Notification{ID: uuid.NewString(), Deployment: tx.P.Deployment, Index: i, Event: e}))
		}
	}
}

// Dispatch hands each waiting notification to send, oldest first, and forgets it
// when that succeeds. After a crash one may be handed over again.
func (s *Store) Dispatch(ctx context.Context, send func(Notification) error) error {
	for {
		var batch []Notification
		err := s.transact(ctx, false, func(q *session) error {
			batch = collect(q, func(scan scanner) (n Notification) {
				var doc []byte
				scan(&n.row, &doc)
				q.decode(doc, &n)
				return n
			}, `SELECT id, doc FROM outbox ORDER BY id LIMIT 100`)
			return nil
		})
		if err != nil || len(batch) == 0 {
			return err
		}
		for _, n := range batch {
			if err := send(n); err != nil {
				return err
			}
			if err := s.transact(ctx, true, func(q *session) error {
				q.exec(`DELETE FROM outbox WHERE id = ?`, n.row)
				return nil
			}); err != nil {
				return err
			}
		}
	}
}
