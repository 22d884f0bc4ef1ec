package process

import (
	"cmp"
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bounds on events.
const (
	MaxEvent   = 1 << 20
	MaxEventID = 200
	MaxQueued  = journal.MaxQueued
)

// Accept puts an event at the end of the inbox. It reports false, and changes nothing,
// if the process has ever had an event with that id.
func Accept(tx *journal.Tx, event record.Trigger) (bool, error) {
	p := tx.P
	if err := strictjson.Check(event.Payload); err != nil {
		return false, err
	}
	switch {
	case tx.Knows(event.EventID):
		return false, nil
	case cmp.Or(p.Agent, p).Attached != nil:
		return false, rewind.ErrAttached(p)
	case isClient(tx):
		return false, rewind.ErrClient(p)
	case p.Stop:
		return false, errStopped(p)
	case p.Stopping():
		return false, errStopped(p.Agent)
	case p.Queued >= MaxQueued:
		return false, fault.New(fault.QueueFull, "%d events already wait for %s", p.Queued, p.Name).
			WithHint("Try again later, or look at them with: unstitch queue %s", p.Name)
	}
	if err := BeginThread(tx); err != nil {
		return false, err
	}
	tx.Enqueue(event)
	return true, nil
}

func errStopped(p *record.Process) error {
	return fault.New(fault.ProcessStopped, "%s is stopped, and takes no events", p.Name).WithHint("Start it with: unstitch start %s", p.Name)
}

// Drop takes a waiting event out of the queue. The journal keeps its payload.
func Drop(tx *journal.Tx, eventID, actor string) error {
	queued, ok := tx.Queued(eventID)
	if !ok || queued.Standing != record.Waiting {
		return fault.New(fault.EventNotFound, "no event %.60q waits for %s", eventID, tx.P.Name).
			WithHint("It may have run already. List those that wait with: unstitch queue %s", tx.P.Name)
	}
	tx.SetStanding(queued, record.Dropped)
	tx.Append(0, record.QueueChange{Action: "drop", EventID: eventID, Actor: actor, Payload: queued.Event.Payload})
	return nil
}

// Retry queues the event of a failed run again, once however often it is asked, and
// returns its new id. It refuses while something that the run did still stands.
func Retry(tx *journal.Tx, target, actor string) (string, error) {
	e, err := rewind.Target(tx.Snapshot, target)
	if err != nil {
		return "", err
	}
	name := tx.P.Name
	run, ok := tx.Run(e.Run)
	event, kept := tx.Event(run)
	if !ok || !kept || tx.Describe(run).Status != "failed" {
		return "", fault.New(fault.InvalidState, "%s is not a run that failed", target).
			WithHint("To run a turn again, take it back first: unstitch revert %s %s --rerun", name, target)
	}
	event = rewind.Retried(event, run.Number)
	if tx.Knows(event.EventID) {
		return event.EventID, nil
	}
	if what := rewind.Standing(tx.Snapshot, run); what != "" {
		return "", fault.New(fault.EffectStands, "running run %d again could repeat %s, which still stands", run.Number, what).
			WithHint("Compensate or resolve it first, or allow that with: unstitch revert %s run:%d --rerun --repeat-effects", name, run.Number)
	}
	if _, err := Accept(tx, event); err != nil {
		return "", err
	}
	tx.Append(0, record.QueueChange{Action: "retry", EventID: event.EventID, Actor: actor})
	return event.EventID, nil
}

// Publish journals a message from the open run, and puts it in the inbox of every other
// process that listens to its topic and is not stopped. Both are in this transaction, so
// it is delivered once. It returns the receivers.
func Publish(tx *journal.Tx, sent record.Sent) ([]*record.Process, error) {
	open, err := openRun(tx)
	if err != nil {
		return nil, err
	}
	payload, err := record.Encode(record.Said{Text: sent.Text})
	if err != nil {
		return nil, err
	}
	seq, listeners := tx.P.Head+1, tx.Listeners(sent.Topic)
	var receivers []*record.Process
	sent.To = []string{}
	for _, name := range slices.Sorted(maps.Keys(listeners)) {
		receiver, ok := tx.Join(name)
		if !ok || receiver.P.Stop {
			continue
		}
		send := record.Send{Seq: seq, To: name, EventID: tx.P.Derive("send/%d", seq).String()}
		event := record.Trigger{
			TriggerID: listeners[name], TriggerType: "message", EventID: send.EventID, Payload: payload,
			From: tx.P.Name, FromRun: open.Number, Hops: open.Hops + 1, Traceparent: open.Traceparent,
		}
		if _, err := Accept(receiver, event); err != nil {
			return nil, err
		}
		tx.PutSend(send)
		sent.To = append(sent.To, name)
		receivers = append(receivers, receiver.P)
	}
	tx.Append(open.Number, sent)
	return receivers, nil
}

// ClaimThread records whose a thread is, by digests of a webhook's template and of its values.
func ClaimThread(tx *journal.Tx, shape, values string) {
	if tx.P.JoinedFrom == nil {
		tx.P.JoinedFrom = map[string]string{}
	}
	tx.P.JoinedFrom[shape] = values
}
