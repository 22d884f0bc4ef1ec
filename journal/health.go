package journal

import (
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// After a write has failed, a probe must find room for a whole event and not just a row.
const smallProbe, largeProbe = 16, 64 << 10

// prober lets callers who ask at the same time share one write.
type prober struct {
	// refusal is why the database refused the last write, or nil.
	refusal atomic.Pointer[fault.Error]

	mu    sync.Mutex
	began time.Time
	err   error
}

// CheckWritable commits a row that belongs to no process, and returns why it could not.
func (s *Store) CheckWritable(ctx context.Context) error {
	asked, p := time.Now(), &s.prober
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.began.After(asked) {
		return p.err
	}
	filler := make([]byte, smallProbe)
	if p.refusal.Load() != nil {
		filler = make([]byte, largeProbe)
	}
	_, _ = rand.Read(filler) // It never fails.
	began := time.Now()
	err := s.transact(ctx, true, func(q *session) error {
		q.exec(`INSERT INTO receipts (pid, ticket, answer) VALUES (0, ?, ?) ON CONFLICT (pid, ticket) DO UPDATE SET answer = excluded.answer`, "probe", filler)
		return nil
	})
	if ctx.Err() == nil {
		p.began, p.err = began, err
	}
	return err
}

// WriteRefused returns why the database refused this host's last write, or nil.
func (s *Store) WriteRefused() *fault.Error { return s.prober.refusal.Load() }

// CheckIntegrity returns the damage that SQLite's own check finds anywhere in the
// journal's file. PostgreSQL has no such check built in.
func (s *Store) CheckIntegrity(ctx context.Context) (problems []string, err error) {
	db, ok := s.db.(*sqliteDB)
	if !ok || db.file == "" {
		return nil, nil
	}
	return db.checkIntegrity(ctx)
}
