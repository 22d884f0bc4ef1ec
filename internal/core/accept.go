package core

import (
	"cmp"
	"context"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/strictjson"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bounds on an event.
const (
	MaxEvent   = 1 << 20
	MaxEventID = 200
)

// Said returns a person's message as an event. An empty id gets a random one.
func Said(text, eventID string) (record.Trigger, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return record.Trigger{}, fault.New(fault.MissingField, "the message has no text")
	case len(text) > MaxEvent:
		return record.Trigger{}, fault.New(fault.TooLarge, "the message is over %d MiB", MaxEvent>>20).
			WithHint("Put large content in the workspace, and name the file.")
	case len(eventID) > MaxEventID || !utf8.ValidString(eventID):
		return record.Trigger{}, fault.New(fault.InvalidField, "event_id must be text of at most %d bytes", MaxEventID)
	}
	payload, err := record.Encode(record.Said{Text: text})
	return record.Trigger{
		TriggerID: record.TriggerManual, TriggerType: record.TriggerManual, EventID: cmp.Or(eventID, uuid.NewString()), Payload: payload,
	}, err
}

// Admit puts an event in the inbox with its secrets redacted. It reports whether
// the event is new.
func (c *Core) Admit(tx *journal.Tx, event record.Trigger) (bool, error) {
	if err := strictjson.Check(event.Payload); err != nil {
		return false, err
	}
	c.Learn(tx.Deployed())
	event.Payload = c.Secrets.RedactJSON(event.Payload)
	return tx.Accept(event)
}

// Accept makes an event durable, and wakes the process if it is idle. A busy one
// finds the event when its run ends.
func (c *Core) Accept(ctx context.Context, name string, event record.Trigger) error {
	var wake bool
	err := c.Store.Write(ctx, name, func(tx *journal.Tx) error {
		fresh, err := c.Admit(tx, event)
		wake = fresh && tx.P.Ready() && tx.P.Queued == 1
		return err
	})
	if err == nil && wake {
		c.Nudge(ctx, name, wire.Wake)
	}
	return err
}

// Nudge tells a process's workflow of a commit. The commit stands either way: if
// the signal is lost, a host's sweep sends another.
func (c *Core) Nudge(ctx context.Context, name, signal string) {
	const patience = 2 * time.Second
	if c.Client == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err := c.Signal(ctx, name, signal, nil); err != nil {
		c.Log.Warn("cannot reach Temporal; the process will be woken when it is back", "process", name, "error", err)
	}
}

// Outcome waits for the run that takes an event to end.
func (c *Core) Outcome(ctx context.Context, name, eventID string) (run journal.Run, err error) {
	err = c.Store.Await(ctx, name, func(tx *journal.Tx) (bool, error) {
		if r, ok := tx.RunOf(eventID); ok {
			if r.LastSeq != 0 {
				run = tx.Describe(r)
			}
			return r.LastSeq != 0, nil
		}
		switch queued, ok := tx.Queued(eventID); {
		case !ok:
			return false, fault.New(fault.EventNotFound, "%s has no event %.60q", name, eventID)
		case queued.Standing != record.Waiting:
			return false, fault.New(fault.EventNotFound, "the event %s was taken out of the queue before it ran", eventID)
		case tx.P.State == record.Stopped:
			return false, fault.New(fault.ProcessStopped, "%s stopped before the event %s ran", name, eventID).
				WithHint("The event still waits, and runs after: unstitch start %s", name)
		}
		return false, nil
	})
	return run, err
}
