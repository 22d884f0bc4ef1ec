package service

import (
	"context"
	"time"

	"github.com/unstitch-dev/unstitch/journal"
)

// Wait returns the run that takes an event, once it has ended. A run that failed is
// not an error: see its Status.
func (s *Service) Wait(ctx context.Context, name, eventID string) (Run, error) {
	return s.core.Outcome(ctx, name, eventID)
}

// Queued is an event that waits for its run.
type Queued struct {
	EventID  string    `json:"event_id"`
	Trigger  string    `json:"trigger"`
	Accepted time.Time `json:"accepted"`
	Input    string    `json:"input"`
	// Thread is the key of the thread in which it waits, if it does.
	Thread string `json:"thread,omitempty"`
}

// Queue returns the events that will run next, in order: a process's own, and then those of each of
// its threads. A limit of zero means 50.
func (s *Service) Queue(ctx context.Context, name string, limit int) ([]Queued, error) {
	return read(ctx, s, name, func(tx *journal.Snapshot) ([]Queued, error) {
		queue := waitingIn(tx, page(limit))
		if !tx.HasThreads() {
			return queue, nil
		}
		for _, name := range tx.ThreadsWithEvents() {
			room := page(limit) - len(queue)
			if room == 0 {
				break
			}
			if thread, ok := tx.Join(name); ok {
				queue = append(queue, waitingIn(thread, room)...)
			}
		}
		return queue, nil
	})
}

func waitingIn(tx *journal.Snapshot, limit int) []Queued {
	queue := []Queued{}
	for _, q := range tx.Waiting(limit) {
		queue = append(queue, Queued{EventID: q.Event.EventID, Trigger: q.Event.TriggerType, Accepted: q.Accepted, Input: q.Event.Text(), Thread: tx.P.Thread})
	}
	return queue
}

// Drop takes a waiting event out of the queue. The journal keeps its payload, and a
// second delivery of it does not run either.
func (s *Service) Drop(ctx context.Context, name, eventID, actor string) error {
	return s.core.Drop(ctx, name, eventID, s.core.Actor(actor))
}

// Retry queues the event of a failed run again, and returns its new id. The run is
// named as a target, such as "run:7". A run is retried once, however often asked, and
// not while one of its effects stands.
func (s *Service) Retry(ctx context.Context, name, target, actor string) (eventID string, err error) {
	return s.core.Retry(ctx, name, target, s.core.Actor(actor))
}
