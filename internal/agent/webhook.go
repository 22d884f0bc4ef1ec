package agent

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/manifest/template"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tracing"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// Different values can join to one key: "acme-east" and "kim", or "acme" and "east-kim". The
// thread of that key belongs to the values that came first. Any others get a key of their own.

// errTaken reaches a sender only if the values' own key is another's too.
var errTaken = fault.New(fault.InvalidField, "the event names a thread that belongs to other values")

// AcceptIn is Accept for the thread that a trigger's template names.
func (r *Runner) AcceptIn(ctx context.Context, agent string, key template.Key, event record.Trigger) error {
	if !key.Joined() {
		return r.Accept(ctx, agent+"/"+key.Text, event)
	}
	event.Traceparent = tracing.Parent(ctx)
	enqueue := func(tx *journal.Tx) (bool, error) {
		if !claimThread(tx, key) {
			return false, errTaken
		}
		return process.Accept(tx, event)
	}
	// Values keep their own thread, also once the first one is deleted.
	own := agent + "/" + ownKey(key)
	err := r.core.Store.Read(ctx, own, func(*journal.Tx) error { return nil })
	if fault.Is(err, fault.ProcessNotFound) {
		_, err = r.accept(ctx, agent+"/"+key.Text, enqueue)
		if !errors.Is(err, errTaken) {
			return err
		}
	} else if err != nil {
		return err
	}
	_, err = r.accept(ctx, own, enqueue)
	return err
}

// ownKey is the key, cut to fit, and a digest of its values.
func ownKey(key template.Key) string {
	suffix := "~" + shortDigest(key.Exact())
	room := min(len(key.Text), record.MaxThreadKey-len(suffix))
	return strings.ToValidUTF8(key.Text[:room], "") + suffix
}

func shortDigest(text string) string {
	const digits = 16
	return tree.Hash([]byte(text))[:digits]
}

// claimThread reports whether a thread is that of a key's values, and makes it so if it is
// nobody's yet.
func claimThread(tx *journal.Tx, key template.Key) bool {
	shape := shortDigest(key.Shape)
	values := shortDigest(key.Exact())
	if owner, claimed := tx.P.JoinedFrom[shape]; claimed {
		return owner == values
	}
	if first, found := firstKey(tx, key.Shape); found && first.Exact() != key.Exact() {
		return false
	}
	process.ClaimThread(tx, shape, values)
	return true
}

// firstKey finds whose a thread is that has events and no claim, as one from an earlier release has.
func firstKey(tx *journal.Tx, shape string) (key template.Key, found bool) {
	const mostEvents = 20
	var events []record.Trigger
	oldest := tx.RunFrom(tx.P.Pruned + 1)
	for _, run := range tx.Runs(oldest, oldest+mostEvents) {
		if event, ok := tx.Event(run); ok {
			events = append(events, event)
		}
	}
	for _, queued := range tx.Waiting(mostEvents) {
		events = append(events, queued.Event)
	}
	if len(events) == 0 {
		// A new thread has no deployment yet.
		return key, false
	}
	triggers := tx.Deployed().Manifest.Triggers
	for _, event := range events {
		i := slices.IndexFunc(triggers, func(t manifest.Trigger) bool { return t.ID == event.TriggerID })
		if i < 0 {
			continue
		}
		key, err := template.KeyOf(triggers[i].Thread, template.Scope{"payload": event.Payload})
		if err == nil && key.Shape == shape && key.Text == tx.P.Thread {
			return key, true
		}
	}
	return key, false
}
