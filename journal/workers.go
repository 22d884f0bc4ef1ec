package journal

import (
	"context"
	"time"
)

// now is PostgreSQL's clock in milliseconds. Only hosts that share a journal mark
// themselves alive, and their own clocks may differ.
const now = `CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)`

// MarkAlive notes that a worker lives.
func (s *Store) MarkAlive(ctx context.Context, worker string) error {
	return s.transact(ctx, true, func(q *session) error {
		q.exec(`INSERT INTO workers VALUES (?, `+now+`) ON CONFLICT (identity) DO UPDATE SET seen = excluded.seen`, worker)
		return nil
	})
}

// IsAlive reports whether a worker has been marked, and not forgotten since.
func (s *Store) IsAlive(ctx context.Context, worker string) (alive bool, err error) {
	err = s.transact(ctx, false, func(q *session) error {
		alive = q.number(`SELECT 1 FROM workers WHERE identity = ?`, worker) != 0
		return nil
	})
	return alive, err
}

// ForgetSilent forgets the workers that have not been marked for some time, and reports
// whether there were any.
func (s *Store) ForgetSilent(ctx context.Context, silence time.Duration) (forgot bool, err error) {
	err = s.transact(ctx, true, func(q *session) error {
		forgot = len(column[string](q, `DELETE FROM workers WHERE seen < `+now+` - ? RETURNING identity`, silence.Milliseconds())) > 0
		return nil
	})
	return forgot, err
}

// SetNamespace notes the Temporal namespace of the journal's workflows.
func (s *Store) SetNamespace(ctx context.Context, name string) error {
	return s.transact(ctx, true, func(q *session) error {
		q.exec(`DELETE FROM namespace`)
		q.exec(`INSERT INTO namespace VALUES (?)`, name)
		return nil
	})
}

// Namespace returns what SetNamespace noted, or "".
func (s *Store) Namespace(ctx context.Context) (name string, err error) {
	err = s.transact(ctx, false, func(q *session) error {
		name, _ = first(column[string](q, `SELECT name FROM namespace`))
		return nil
	})
	return name, err
}
