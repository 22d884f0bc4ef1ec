package journal

import (
	"context"
	"maps"
	"slices"
	"strings"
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

// Rows counts the rows of every table that a process writes to.
func (s *Store) Rows() (total int64) {
	_ = s.transact(context.Background(), false, func(q *session) error {
		for _, table := range append([]string{"processes", "blobs", "search", "chunks", "chunk_lists", "chunk_uses", "links", "private_blobs"}, processTables...) {
			total += q.number(`SELECT COUNT(*) FROM ` + table)
		}
		return nil
	})
	return total
}

// ProcessTables returns the tables that the store takes to have a pid, and those that do.
func (s *Store) ProcessTables() (listed, inSchema []string) {
	_ = s.transact(context.Background(), false, func(q *session) error {
		inSchema = column[string](q, `SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name = 'pid' ORDER BY 1`)
		return nil
	})
	return slices.Sorted(slices.Values(processTables)), inSchema
}

// BlobBytes returns the size of all stored contents.
func (s *Store) BlobBytes() (total int64) {
	_ = s.transact(context.Background(), false, func(q *session) error {
		total = q.number(`SELECT SUM(LENGTH(data)) FROM blobs`)
		return nil
	})
	return total
}

// HoldSaving does what a save does before it writes its first file.
func (s *Store) HoldSaving() (release func(), err error) {
	_, release, err = s.beginSaving(context.Background())
	return release, err
}

// Pragma returns a setting of SQLite's writer.
func (s *Store) Pragma(name string) (value int64, err error) {
	err = s.transact(context.Background(), true, func(q *session) error {
		value = q.number(`PRAGMA ` + name)
		return nil
	})
	return value, err
}

// Connections counts those that a SQLite store has open.
func (s *Store) Connections() int { return s.db.(*sqliteDB).db.Stats().OpenConnections }

// PanicWithinRows panics while a query's rows are being read.
func (tx *Snapshot) PanicWithinRows(cause any) {
	tx.each(func(scanner) { panic(cause) }, `SELECT seq FROM entries`)
}

// QueryPlans returns SQLite's plan for each statement that a store in memory has run.
func (s *Store) QueryPlans() (map[string][]string, error) {
	plans := map[string][]string{}
	err := s.transact(context.Background(), false, func(q *session) error {
		for _, query := range slices.Collect(maps.Keys(q.conn.(*sqliteConn).statements)) {
			plans[query] = collect(q, func(scan scanner) (step string) {
				scan(new(int), new(int), new(int), &step)
				return step
			}, "EXPLAIN QUERY PLAN "+query, make([]any, strings.Count(query, "?"))...)
		}
		return nil
	})
	return plans, err
}

// SetOnConnection runs a statement on one of the pool's connections, outside any transaction.
func (s *Store) SetOnConnection(ctx context.Context, statement string) error {
	_, err := s.db.(*postgresDB).pool.Exec(ctx, statement)
	return err
}
