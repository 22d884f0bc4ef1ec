package host

import "sync"

// eventQueue hands events to the program's hook without making a commit wait for it.
type eventQueue struct {
	hook func(Event)
	// kick tells the dispatcher that there may be notifications.
	kick chan struct{}

	mu       sync.Mutex
	waiting  []Event
	draining bool
	done     sync.WaitGroup
}

func newEventQueue(hook func(Event)) *eventQueue {
	return &eventQueue{hook: hook, kick: make(chan struct{}, 1)}
}

func (q *eventQueue) push(e Event) {
	select {
	case q.kick <- struct{}{}:
	default:
	}
	if q.hook == nil {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = append(q.waiting, e)
	if !q.draining {
		q.draining = true
		q.done.Go(q.drain)
	}
}

func (q *eventQueue) drain() {
	for {
		q.mu.Lock()
		batch := q.waiting
		q.waiting, q.draining = nil, len(batch) > 0
		q.mu.Unlock()
		if len(batch) == 0 {
			return
		}
		for _, e := range batch {
			q.hook(e)
		}
	}
}

func (q *eventQueue) close() error {
	q.done.Wait()
	return nil
}
