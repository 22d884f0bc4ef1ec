package journal

import (
	"context"
	"time"
)

// SetPatience shortens the wait for PostgreSQL's answers.
func (s *Store) SetPatience(limit time.Duration) { s.db.(*postgresDB).patience = limit }

// PoolSize returns the most connections that the store opens for queries.
func (s *Store) PoolSize() int32 { return s.db.(*postgresDB).pool.Stat().MaxConns() }

// Listening reports whether the notices of other hosts arrive.
func (s *Store) Listening() bool { return s.feed.relay.listening.Load() }

// Watched counts the processes that someone waits for.
func (s *Store) Watched() int { return len(s.feed.watchedRows()) }

// PollNow does what the poll's timer would.
func (s *Store) PollNow() { s.pollOnce(context.Background(), s.feed.watchedRows()) }
