package journal

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// The most deployments and views that a store keeps decoded.
const maxDeployments, maxViews = 256, 1024

// Store is a database of journals. It is safe for concurrent use.
type Store struct {
	db       database
	identity string
	redactor func(stored any)
	dataDir  string
	// contentDir is empty unless the store was told of one.
	contentDir contentDir
	// deployments is a cache by digest. They never change.
	deployments *lru.Cache[string, *manifest.Deployment]
	// views is a cache by the id of the process.
	views    *lru.Cache[int64, *view]
	feed     *feed
	prober   prober
	listener func(Event)
	logger   atomic.Pointer[hclog.Logger]
}

// Open opens a store, and brings its schema up to date.
func Open(ctx context.Context, where *dsn.DSN) (*Store, error) {
	var db database
	err := refuseIfLost(where)
	if err != nil {
		return nil, err
	}
	if where.URL() != "" {
		db, err = openPostgres(ctx, where.URL())
	} else {
		db, err = openSQLite(ctx, where.File())
	}
	if err != nil {
		return nil, err
	}
	s := &Store{
		db: db, listener: func(Event) {},
		deployments: newCache[string, *manifest.Deployment](maxDeployments), views: newCache[int64, *view](maxViews),
	}
	if err := s.prepareSchema(ctx); err != nil {
		return nil, errors.Join(err, db.close())
	}
	leaveMarker(where)
	s.startFeed()
	return s, nil
}

func newCache[K comparable, V any](size int) *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](size) // It fails only for a size below one.
	return cache
}

// Close ends every wait, lets the transactions in flight finish, and closes the database.
func (s *Store) Close() error {
	s.feed.stop()
	return s.db.close()
}

func errClosed() error { return fault.New(fault.InvalidState, "the journal is closed") }

// Identity is random, and tells this database from every other.
func (s *Store) Identity() string { return s.identity }

// Listen sets the function that hears of each event after its commit. Call it
// before the store is shared. The function must not block.
func (s *Store) Listen(listener func(Event)) { s.listener = listener }

// LogTo sets where the store reports trouble with its database.
func (s *Store) LogTo(logger hclog.Logger) { s.logger.Store(&logger) }

func (s *Store) log() hclog.Logger {
	logger := s.logger.Load()
	if logger == nil {
		return hclog.NewNullLogger()
	}
	return *logger
}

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
			return errNoProcess(name)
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
		if errors.Is(err, errSilent) {
			s.log().Warn("PostgreSQL did not answer in time, so its connections are being replaced",
				"processes", slices.Sorted(maps.Keys(q.joined)))
		}
		if attempt == attempts || !s.db.collided(err) {
			err = s.db.explain(err)
			if write && (err == nil || fault.Is(err, fault.Unavailable)) {
				s.prober.refusal.Store(fault.As(err))
			}
			return err
		}
		locks = slices.Compact(slices.Sorted(slices.Values(q.wanted)))
	}
}

func (q *session) run(ctx context.Context, fn func(*session) error) error {
	err := q.attempt(ctx, fn)
	if err == nil {
		q.store.announce(q)
		q.store.finishFreeing(ctx, q.freed)
	}
	return err
}

func (q *session) attempt(ctx context.Context, fn func(*session) error) (err error) {
	if q.conn, err = q.store.db.begin(ctx, q.write); err != nil {
		return err
	}
	defer q.conn.release()
	err = q.try(func() error {
		err := fn(q)
		if err == nil && q.write {
			for _, tx := range q.joined {
				tx.save()
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return q.conn.commit()
}

// announce tells the feed and the listener what a transaction committed.
func (s *Store) announce(q *session) {
	for name, tx := range q.joined {
		s.feed.notePlace(name, place{Process: tx.P.UUID, Head: tx.P.Head})
		if tx.saved {
			s.feed.publish(notice{Name: name, Revision: revisionOf(q.encode(tx.P))})
		}
	}
	for _, event := range q.events {
		s.listener(event)
	}
}
