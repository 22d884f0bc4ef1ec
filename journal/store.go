package journal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

// Store is a database of journals. It is safe for concurrent use.
type Store struct {
	db       database
	identity string
	// deployments caches *manifest.Deployment by digest. They never change.
	deployments sync.Map
	// views caches *view by the id of its process.
	views sync.Map

	mu       sync.Mutex
	watchers map[string]chan struct{}
	listener func(Event)
}

// Open opens a store, and brings its schema up to date.
func Open(ctx context.Context, where *dsn.DSN) (*Store, error) {
	var db database
	var err error
	if where.URL() != "" {
		db, err = openPostgres(ctx, where.URL())
	} else {
		db, err = openSQLite(ctx, where.File())
	}
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, watchers: map[string]chan struct{}{}, listener: func(Event) {}}
	if err := s.transact(ctx, true, s.migrate); err != nil {
		return nil, errors.Join(err, db.close())
	}
	return s, nil
}

// Close waits for the transactions in flight, and closes the database.
func (s *Store) Close() error { return s.db.close() }

// Identity is random, and tells this database from every other.
func (s *Store) Identity() string { return s.identity }

// Listen sets the function that hears of each event after its commit. Call it
// before the store is shared. The function must not block.
func (s *Store) Listen(listener func(Event)) { s.listener = listener }

// Read runs fn on a snapshot of one process.
func (s *Store) Read(ctx context.Context, name string, fn func(*Tx) error) error {
	return s.within(ctx, false, name, fn)
}

// Write runs fn with one process locked, and commits if it returns nil. After a
// collision fn runs again, so it must have no effect outside the transaction.
func (s *Store) Write(ctx context.Context, name string, fn func(*Tx) error) error {
	return s.within(ctx, true, name, fn)
}

func (s *Store) within(ctx context.Context, write bool, name string, fn func(*Tx) error) error {
	return s.transact(ctx, write, func(q *session) error {
		tx, ok := q.join(name)
		if !ok {
			return fault.New(fault.ProcessNotFound, "there is no process %q", name).
				WithHint("List the processes with: unstitch status")
		}
		return fn(tx)
	})
}

func (s *Store) transact(ctx context.Context, write bool, fn func(*session) error) error {
	const attempts = 10
	var locks []string
	for attempt := 1; ; attempt++ {
		q := &session{store: s, write: write, joined: map[string]*Tx{}}
		err := q.run(ctx, func(q *session) error {
			// The processes that an earlier attempt came to need are locked in order.
			for _, name := range locks {
				q.join(name)
			}
			return fn(q)
		})
		if attempt == attempts || !s.db.collided(err) {
			return s.db.explain(err)
		}
		locks = slices.Compact(slices.Sorted(slices.Values(q.wanted)))
	}
}

func (q *session) run(ctx context.Context, fn func(*session) error) error {
	err := q.attempt(ctx, fn)
	if err == nil {
		q.store.announce(q)
	}
	return err
}

func (q *session) attempt(ctx context.Context, fn func(*session) error) (err error) {
	if q.conn, err = q.store.db.begin(ctx, q.write); err != nil {
		return err
	}
	defer q.conn.release()
	if err = fn(q); err == nil && q.write {
		for _, tx := range q.joined {
			tx.save()
		}
	}
	// A failed query comes first: whatever fn concluded from its result is void.
	if err = cmp.Or(q.err, err); err != nil {
		return err
	}
	return q.conn.commit()
}

func (s *Store) announce(q *session) {
	for name, tx := range q.joined {
		if !tx.saved {
			continue
		}
		s.mu.Lock()
		if watcher, ok := s.watchers[name]; ok {
			close(watcher)
			delete(s.watchers, name)
		}
		s.mu.Unlock()
	}
	for _, event := range q.events {
		s.listener(event)
	}
}

func (s *Store) watch(name string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watchers[name] == nil {
		s.watchers[name] = make(chan struct{})
	}
	return s.watchers[name]
}

// Await reads a process until done reports true. It looks again after each commit
// by this store, and polls for those of others.
func (s *Store) Await(ctx context.Context, name string, done func(*Tx) (bool, error)) error {
	const firstPoll, lastPoll = 20 * time.Millisecond, 250 * time.Millisecond
	for poll := firstPoll; ; poll = min(poll*3/2, lastPoll) {
		changed, finished := s.watch(name), false
		err := s.Read(ctx, name, func(tx *Tx) (err error) {
			finished, err = done(tx)
			return err
		})
		if finished || err != nil && !fault.Is(err, fault.Unavailable) {
			return err
		}
		select {
		case <-changed:
		case <-time.After(poll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
