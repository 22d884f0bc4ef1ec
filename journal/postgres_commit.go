package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const (
	// lookUpFor is how long a commit whose answer was lost is asked after.
	lookUpFor, lookUpEvery = 10 * time.Second, 100 * time.Millisecond
	// commitsKept is how long the table commits remembers one.
	commitsKept = 10 * time.Minute
)

// commit leaves a mark in the same message as the COMMIT. PostgreSQL's own transaction ids
// would not do, since a server that crashed can give one out again.
func (t *postgresTx) commit() error {
	if !t.write {
		return t.commitWith("COMMIT")
	}
	if err := t.ctx.Err(); err != nil {
		return t.answered(err)
	}
	id, err := uuid.NewV7()
	if err != nil {
		return err
	}
	began := time.Now()
	err = t.commitWith(fmt.Sprintf("INSERT INTO commits VALUES ('%s', true); COMMIT", id))
	refusal, answered := errors.AsType[*pgconn.PgError](err)
	if err == nil || errors.Is(err, pgx.ErrTxCommitRollback) || answered && refusal.Severity == "ERROR" {
		return err
	}
	// The pool may have no other connection to lend.
	t.release()
	done, unknown := t.db.lookUp(context.WithoutCancel(t.ctx), id)
	switch {
	case unknown == nil && done:
		return nil
	case unknown == nil && time.Since(began) < commitsKept/2:
		return err
	}
	return fault.New(fault.Unavailable, "the connection to the journal's PostgreSQL broke during a commit, which may or may not stand: %v", err).
		WithHint("Look before you try again, or try again under the same event_id or request_id.").Because(err)
}

func (t *postgresTx) commitWith(statements string) error {
	t.watchdog.Reset(t.db.patience)
	tag, err := t.conn.Exec(t.ctx, statements)
	if err == nil && tag.String() == "ROLLBACK" {
		err = pgx.ErrTxCommitRollback
	}
	return t.answered(err)
}

// lookUp reports whether a commit stands. The answer is final: the statement waits for a
// commit that is under way, and takes the mark of one that has not arrived yet.
func (d *postgresDB) lookUp(ctx context.Context, id uuid.UUID) (done bool, err error) {
	const query = `INSERT INTO commits VALUES ($1, false) ON CONFLICT (id) DO UPDATE SET done = commits.done RETURNING done`
	ctx, cancel := context.WithTimeout(ctx, lookUpFor)
	defer cancel()
	for ; ; time.Sleep(lookUpEvery) {
		err = d.pool.QueryRow(ctx, query, id.String()).Scan(&done)
		if err == nil || ctx.Err() != nil || !postgresIsDown(err) {
			return done, err
		}
	}
}

// ForgetCommits lets go of the marks that no host can still ask after.
func (s *Store) ForgetCommits(ctx context.Context) error {
	return s.transact(ctx, true, func(q *session) error {
		q.exec(fmt.Sprintf(`DELETE FROM commits WHERE at < now() - interval '%.0f seconds'`, commitsKept.Seconds()))
		return nil
	})
}

// IsShared reports whether other machines may use the journal too.
func (s *Store) IsShared() bool {
	_, shared := s.db.(*postgresDB)
	return shared
}
