package journal

import (
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

func (tx *Tx) subscribe() {
	tx.exec(`DELETE FROM topics WHERE pid = ?`, tx.id)
	// A fork has no deployment at first, and subscribes when it gets one.
	if tx.P.Deployment == "" || tx.P.Thread != "" || tx.P.Fork != nil && tx.P.Fork.NoTriggers {
		return
	}
	for _, t := range tx.Deployed().Manifest.Triggers {
		if t.Type == "message" {
			tx.exec(`INSERT INTO topics VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, t.Topic, tx.id, t.ID)
		}
	}
}

// listener is a process that hears of a topic through one of its triggers.
type listener struct{ Name, TriggerID string }

// Listeners returns the other processes that listen to a topic, each with the id of its
// trigger.
func (tx *Snapshot) Listeners(topic string) map[string]string {
	found := map[string]string{}
	for _, l := range collect(tx.session, func(scan scanner) (l listener) { scan(&l.Name, &l.TriggerID); return l },
		`SELECT name, trigger_id FROM topics JOIN processes ON id = pid WHERE topic = ? AND pid <> ? ORDER BY name`, topic, tx.agentID) {
		found[l.Name] = l.TriggerID
	}
	return found
}

// PutSend saves a delivery.
func (tx *Tx) PutSend(s record.Send) {
	tx.exec(`INSERT INTO sends VALUES (?, ?, ?, ?) ON CONFLICT (pid, seq, receiver) DO UPDATE SET doc = excluded.doc`, tx.id, s.Seq, s.To, tx.encode(s))
}

// SendsIn returns the deliveries of the messages in a set.
func (tx *Snapshot) SendsIn(set span.Set) []record.Send {
	var found []record.Send
	for _, r := range set {
		found = append(found, docs[record.Send](tx.session,
			`SELECT doc FROM sends WHERE pid = ? AND seq BETWEEN ? AND ? ORDER BY seq, receiver`, tx.id, r[0], r[1])...)
	}
	return found
}
