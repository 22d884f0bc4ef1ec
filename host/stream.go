package host

import (
	"context"
	"reflect"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// Delta is a piece of the text that a model is writing. One whose Offset is zero begins
// a new attempt, and replaces the text so far.
type Delta = journal.Delta

// FromNow is the [Follower.After] that skips every entry that exists.
const FromNow int64 = journal.End

// Follower says what [Host.Follow] should report. Its functions are called one at a
// time, an error from one ends the call, and a nil one is skipped.
type Follower struct {
	// After is the seq of the last entry that is not wanted, or [FromNow].
	After int64
	// OnEntry gets every entry after that, once and in order.
	OnEntry func(Entry) error
	// OnDelta gets the model's text as it is written. The entry that follows has all of it.
	OnDelta func(Delta) error
	// OnStatus gets the status once the entries so far were given, and whenever it changes.
	OnStatus func(Status) error
}

// Follow reports what a process does, on any host, until ctx ends or the follower
// returns an error. A slow follower holds up nothing else.
func (h *Host) Follow(ctx context.Context, name string, f Follower) error {
	follower := journal.Follower{After: f.After, Entry: f.OnEntry, Delta: f.OnDelta}
	if f.OnStatus != nil {
		var last Status
		follower.Changed = func() error {
			status, err := h.Status(ctx, name)
			if err != nil || reflect.DeepEqual(status, last) {
				return err
			}
			last = status
			return f.OnStatus(status)
		}
	}
	return h.engine.Store.Follow(ctx, name, follower)
}

// Stream is [Host.Wait], and meanwhile gives onDelta the text of the event's run. If the
// run completes, the deltas of the last attempt add up to its Response, also for a model
// that does not stream. An error from onDelta ends the wait, but not the run.
func (h *Host) Stream(ctx context.Context, name, eventID string, onDelta func(Delta) error) (Run, error) {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	text := &streamedText{eventID: eventID, onDelta: onDelta}
	followed := make(chan struct{})
	go func() {
		defer close(followed)
		// Wait reports what is wrong with the process or the journal.
		_ = h.Follow(waiting, name, Follower{After: FromNow, OnEntry: text.takeEntry, OnDelta: text.takeDelta})
		if text.refused != nil {
			stop()
		}
	}()
	run, err := h.Wait(waiting, name, eventID)
	stop()
	<-followed
	if text.refused != nil {
		return Run{}, text.refused
	}
	if err != nil {
		return Run{}, err
	}
	return run, text.complete(run)
}

// streamedText is what the caller of [Host.Stream] has been given.
type streamedText struct {
	eventID string
	onDelta func(Delta) error
	refused error

	// attempt is empty before the first delta, and after a tool call.
	attempt string
	run     int64
	given   strings.Builder
}

func (s *streamedText) takeDelta(d Delta) error {
	if d.EventID != s.eventID {
		return nil
	}
	if d.Offset == 0 {
		s.given.Reset()
	}
	s.attempt, s.run = d.Attempt, d.Run
	s.given.WriteString(d.Text)
	s.refused = s.onDelta(d)
	return s.refused
}

func (s *streamedText) takeEntry(e Entry) error {
	if e.Run == s.run && e.Type == record.TypeToolCall.String() {
		s.attempt = ""
	}
	return nil
}

// complete gives whatever part of the reply did not arrive as deltas.
func (s *streamedText) complete(run Run) error {
	if run.Status != "completed" {
		return nil
	}
	last := Delta{Run: run.Number, EventID: s.eventID, Attempt: "reply", Text: run.Response}
	rest, continues := strings.CutPrefix(run.Response, s.given.String())
	if continues && s.attempt != "" {
		last.Attempt, last.Offset, last.Text = s.attempt, s.given.Len(), rest
	}
	// An empty reply is sent only to replace other text.
	if last.Text == "" && last.Offset == s.given.Len() {
		return nil
	}
	return s.onDelta(last)
}
