package journal

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/puddle/v2"
)

var errSilent = errors.New("it did not answer in time")

// postgresTx is a transaction on one connection of the pool.
type postgresTx struct {
	db *postgresDB
	// conn is nil once it is released.
	conn  *pgxpool.Conn
	write bool
	// demoted says that the server refused a write, as a standby does.
	demoted bool
	// The watchdog runs only while we wait for the server, and cancels ctx.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
}

func (d *postgresDB) begin(ctx context.Context, write bool) (connection, error) {
	// Writers lock their process's row. Readers take a snapshot instead.
	statement := "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
	if write {
		statement = d.beginWrite
	}
	t := &postgresTx{db: d, write: write}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	t.watchdog = time.AfterFunc(d.patience, func() { t.cancel(errSilent) })

	conn, err := d.pool.Acquire(t.ctx)
	if err != nil {
		err = t.answered(err)
		t.cancel(nil)
		return nil, err
	}
	t.conn = conn
	_, err = t.exec(statement, nil)
	if err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

// answered stops the watchdog, and gives the real cause of a call that was cut short.
func (t *postgresTx) answered(err error) error {
	t.watchdog.Stop()
	t.demoted = t.demoted || isReadOnly(err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, puddle.ErrClosedPool):
		return errClosed()
	case errors.Is(context.Cause(t.ctx), errSilent):
		return errSilent
	case t.ctx.Err() != nil:
		return t.ctx.Err()
	}
	return err
}

func (t *postgresTx) script(sql string) error {
	t.watchdog.Reset(migrationTimeout)
	_, err := t.conn.Exec(t.ctx, sql)
	return t.answered(err)
}

func (t *postgresTx) exec(query string, args []any) (int64, error) {
	t.watchdog.Reset(t.db.patience)
	tag, err := t.conn.Exec(t.ctx, numbered(query), args...)
	return tag.RowsAffected(), t.answered(err)
}

func (t *postgresTx) query(query string, args []any, each func(row) error) error {
	t.watchdog.Reset(t.db.patience)
	rows, err := t.conn.Query(t.ctx, numbered(query), args...)
	if err != nil {
		return t.answered(err)
	}
	// Each may panic.
	defer rows.Close()
	visit := func() error {
		t.watchdog.Stop()
		defer t.watchdog.Reset(t.db.patience)
		return each(postgresRow{rows})
	}
	for err == nil && rows.Next() {
		err = visit()
	}
	rows.Close()
	if err == nil {
		err = rows.Err()
	}
	return t.answered(err)
}

func (t *postgresTx) release() {
	const outsideTransaction = 'I'
	if t.conn == nil {
		return
	}
	session := t.conn.Conn().PgConn()
	if !session.IsClosed() && session.TxStatus() != outsideTransaction {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.ctx), pingTimeout)
		// If this fails the pool closes the connection, which also rolls back.
		_, _ = t.conn.Exec(ctx, "ROLLBACK")
		cancel()
	}
	t.conn.Release()
	t.conn = nil
	if t.demoted || errors.Is(context.Cause(t.ctx), errSilent) {
		// The other connections most likely lead to the same server, and new ones may not.
		t.db.pool.Reset()
	}
	t.cancel(nil)
}

// numbered rewrites each ? as PostgreSQL's $1, $2 and so on.
func numbered(query string) string {
	var out strings.Builder
	for i, piece := range strings.Split(query, "?") {
		if i > 0 {
			out.WriteString("$" + strconv.Itoa(i))
		}
		out.WriteString(piece)
	}
	return out.String()
}

// postgresRow reverses bind: it reads bytes into a string, and an integer into a bool.
type postgresRow struct{ rows pgx.Rows }

func (r postgresRow) Scan(into ...any) error {
	for i, target := range into {
		switch target := target.(type) {
		case *string:
			into[i] = converted[string]{target}
		case *bool:
			into[i] = converted[bool]{target}
		}
	}
	return r.rows.Scan(into...)
}

// converted scans a column by the lenient rules of database/sql.
type converted[T any] struct{ into *T }

func (c converted[T]) Scan(column any) error {
	var value sql.Null[T]
	err := value.Scan(column)
	*c.into = value.V
	return err
}
