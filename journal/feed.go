package journal

import (
	"context"
	"hash/fnv"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// feed wakes those who wait for a process to change. It learns of a commit in three
// ways: from its own store, from another host's notice (feed_relay.go), and by polling
// (feed_poll.go). Only the polling is certain, and the other two make it prompt.
type feed struct {
	// relay is nil unless the database can carry notices between hosts.
	relay *relay
	// polling is signalled when a process gets its first watcher.
	polling signal
	stopped <-chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu      sync.Mutex
	watched map[string]*watched
	// drafts holds the text that each process's model is writing, by the process's name.
	drafts *lru.Cache[string, *draft]
	// offsets holds how many bytes each attempt of this host has sent.
	offsets *lru.Cache[attemptKey, int]
	// places holds how far this host has read or written each process, by name.
	places *lru.Cache[string, place]
}

// watched is a process that has at least one watcher.
type watched struct {
	watchers map[*watcher]struct{}
	// id is the process's row. It is zero until a watcher has read it.
	id int64
}

// watcher is one caller that waits.
type watcher struct {
	name string
	// seen is the revision that it last read. The feed's mutex guards it.
	seen revision
	// committed is signalled when the process differs from what was seen, and drafted
	// when the model has written more.
	committed, drafted signal
}

// revision is a hash of a process's record, which every commit changes.
type revision uint64

const (
	// unread is the revision of a watcher whose read is yet to succeed.
	unread revision = iota
	// missing is the revision of a process that the poll did not find.
	missing
)

func revisionOf(doc []byte) revision {
	hash := fnv.New64a()
	_, _ = hash.Write(doc) // A hash never fails.
	return revision(hash.Sum64())
}

// signal wakes one goroutine. Signals that it has not yet taken count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// startFeed starts the feed's goroutines, which run until stop.
func (s *Store) startFeed() {
	ctx, cancel := context.WithCancel(context.Background())
	f := &feed{
		polling: newSignal(), stopped: ctx.Done(), cancel: cancel, watched: map[string]*watched{},
		drafts: newCache[string, *draft](maxDrafts), offsets: newCache[attemptKey, int](maxAttempts),
		places: newCache[string, place](maxAttempts),
	}
	s.feed = f
	db, ok := s.db.(*postgresDB)
	if ok {
		f.relay = newRelay(db, s.identity, s.log)
		f.running.Go(func() { f.relay.send(ctx) })
		f.running.Go(func() { f.relay.listen(ctx, f.hear) })
	}
	f.running.Go(func() { s.poll(ctx) })
}

func (f *feed) stop() {
	f.cancel()
	f.running.Wait()
}

// watch adds a watcher, which the caller must give to unwatch.
func (f *feed) watch(name string) *watcher {
	name = record.StoredName(name)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.watched[name] == nil {
		f.watched[name] = &watched{watchers: map[*watcher]struct{}{}}
		f.polling.send()
	}
	w := &watcher{name: name, committed: newSignal(), drafted: newSignal()}
	f.watched[name].watchers[w] = struct{}{}
	return w
}

func (f *feed) unwatch(w *watcher) {
	f.mu.Lock()
	defer f.mu.Unlock()
	process := f.watched[w.name]
	delete(process.watchers, w)
	if len(process.watchers) == 0 {
		delete(f.watched, w.name)
	}
}

// publish tells this host's watchers, and the other hosts.
func (f *feed) publish(n notice) {
	f.hear(n)
	if f.relay != nil {
		f.relay.enqueue(n)
	}
}

// hear takes news of a process, from any source.
func (f *feed) hear(n notice) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if n.Delta != nil {
		f.extendDraft(n.Name, *n.Delta, n.After)
		return
	}
	process := f.watched[n.Name]
	if process == nil {
		return
	}
	for w := range process.watchers {
		if w.seen != n.Revision {
			w.committed.send()
		}
	}
}

// readAs is Read for a watcher, and notes which revision it saw. An outage is no
// error: ok is false, and the first poll that succeeds wakes the watcher.
func (s *Store) readAs(ctx context.Context, w *watcher, fn func(*Tx) error) (ok bool, err error) {
	var seen revision
	var id int64
	err = s.Read(ctx, w.name, func(tx *Tx) error {
		seen, id = revisionOf(tx.loaded), tx.id
		return fn(tx)
	})

	s.feed.mu.Lock()
	defer s.feed.mu.Unlock()
	if err != nil {
		w.seen = unread
		if fault.Is(err, fault.Unavailable) {
			return false, nil
		}
		return false, err
	}
	w.seen = seen
	s.feed.watched[w.name].id = id
	return true, nil
}

// Await reads a process until done reports true. It reads again after each commit that
// changes the process, on any host, and not on a timer. It waits out an outage.
func (s *Store) Await(ctx context.Context, name string, done func(*Tx) (bool, error)) error {
	w := s.feed.watch(name)
	defer s.feed.unwatch(w)
	for {
		finished := false
		ok, err := s.readAs(ctx, w, func(tx *Tx) (err error) {
			finished, err = done(tx)
			return err
		})
		if err != nil || ok && finished {
			return err
		}
		select {
		case <-w.committed:
		case <-s.feed.stopped:
			return errClosed()
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
