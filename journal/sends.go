package journal

import (
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
)

func (tx *Tx) subscribe() {
	tx.exec(`DELETE FROM topics WHERE pid = ?`, tx.id)
	if tx.P.Fork != nil && tx.P.Fork.NoTriggers {
		return
	}
	for _, t := range tx.Deployed().Manifest.Triggers {
		if t.Type == "message" {
			tx.exec(`INSERT INTO topics VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, t.Topic, tx.id, t.ID)
		}
	}
}

// Publish journals a message from the open run, and puts it in the inbox of every
// other process that listens to its topic and is not stopped. Both are in this
// transaction, so it is delivered once. It returns the receivers.
func (tx *Tx) Publish(sent record.Sent) ([]string, error) {
	type listener struct{ name, trigger string }
	open, seq := tx.P.Open, tx.P.Head+1
	sent.To = []string{}
	for _, l := range collect(tx.session, func(scan scanner) (l listener) { scan(&l.name, &l.trigger); return l },
		`SELECT name, trigger_id FROM topics JOIN processes ON id = pid WHERE topic = ? AND pid <> ? ORDER BY name`, sent.Topic, tx.id) {
		receiver, ok := tx.Join(l.name)
		if !ok || receiver.P.Stop {
			continue
		}
		send := record.Send{Seq: seq, To: l.name, EventID: tx.P.Derive("send/%d", seq).String()}
		if _, err := receiver.Accept(record.Trigger{
			TriggerID: l.trigger, TriggerType: "message", EventID: send.EventID, Payload: tx.encode(record.Said{Text: sent.Text}),
			From: tx.P.Name, FromRun: open.Number, Hops: open.Hops + 1,
		}); err != nil {
			return nil, err
		}
		tx.PutSend(send)
		sent.To = append(sent.To, l.name)
	}
	tx.Append(open.Number, sent)
	return sent.To, nil
}

// PutSend saves a delivery.
func (tx *Tx) PutSend(s record.Send) {
	tx.exec(`INSERT INTO sends VALUES (?, ?, ?, ?) ON CONFLICT (pid, seq, receiver) DO UPDATE SET doc = excluded.doc`, tx.id, s.Seq, s.To, tx.encode(s))
}

// SendsIn returns the deliveries of the messages in a set.
func (tx *Tx) SendsIn(set span.Set) []record.Send {
	var found []record.Send
	for _, r := range set {
		found = append(found, docs[record.Send](tx.session,
			`SELECT doc FROM sends WHERE pid = ? AND seq BETWEEN ? AND ? ORDER BY seq, receiver`, tx.id, r[0], r[1])...)
	}
	return found
}
