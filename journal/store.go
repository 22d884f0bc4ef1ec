package journal

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

// Store is a database of journals. It is safe for concurrent use.
type Store struct {
	db       database
	identity string
	// deployments caches *record.Deployment by digest. They never change.
	deployments sync.Map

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
// deadlock fn runs again, so it must have no effect outside the transaction.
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
	const attempts = 5
	for attempt := 1; ; attempt++ {
		q, err := s.attempt(ctx, write, fn)
		if err == nil {
			s.announce(q)
			return nil
		}
		if attempt == attempts || !s.db.collided(err) {
			return s.db.explain(err)
		}
	}
}

func (s *Store) attempt(ctx context.Context, write bool, fn func(*session) error) (*session, error) {
	conn, err := s.db.begin(ctx, write)
	if err != nil {
		return nil, err
	}
	defer conn.release()
	q := &session{store: s, conn: conn, write: write, joined: map[string]*Tx{}}
	if err = fn(q); err == nil && write {
		for _, tx := range q.joined {
			tx.save()
		}
	}
	// A failed query comes first: whatever fn concluded from its result is void.
	if q.err != nil {
		return nil, q.err
	}
	if err != nil {
		return nil, err
	}
	return q, conn.commit()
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
