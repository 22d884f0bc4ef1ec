package service

import (
	"context"
	"reflect"

	"github.com/unstitch-dev/unstitch/journal"
)

// Delta is a piece of the text that a model is writing. One whose Offset is zero begins
// a new attempt, and replaces the text so far.
type Delta = journal.Delta

// FromNow is the [Follower.After] that skips every entry that exists.
const FromNow int64 = journal.End

// Follower says what [Service.Follow] should report. Its functions are called one at a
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
func (s *Service) Follow(ctx context.Context, name string, f Follower) error {
	follower := journal.Follower{After: f.After, Entry: f.OnEntry, Delta: f.OnDelta}
	if f.OnStatus != nil {
		var last Status
		follower.Changed = func() error {
			status, err := s.Status(ctx, name)
			if err != nil || reflect.DeepEqual(status, last) {
				return err
			}
			last = status
			return f.OnStatus(status)
		}
	}
	return s.core.Store.Follow(ctx, name, follower)
}
