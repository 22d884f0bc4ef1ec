package host

import (
	"context"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/record"
)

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
