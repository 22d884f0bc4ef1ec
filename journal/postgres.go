package journal

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const postgresConnections = 10

type postgresDB struct{ db *sql.DB }

type postgresConn struct {
	ctx context.Context
	tx  *sql.Tx
}

func openPostgres(ctx context.Context, url string) (database, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return nil, fault.New(fault.InvalidField, "the journal's PostgreSQL URL cannot be read").
			WithHint("Write it as postgres://user:password@host:5432/database.")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	// A worker that freezes inside a transaction must not keep its process locked.
	const idle = "idle_in_transaction_session_timeout"
	if config.RuntimeParams[idle] == "" {
		config.RuntimeParams[idle] = "15s"
	}
	d := postgresDB{stdlib.OpenDB(*config)}
	d.db.SetMaxOpenConns(postgresConnections)
	d.db.SetMaxIdleConns(postgresConnections)
	if err := d.db.PingContext(ctx); err != nil {
		return nil, errors.Join(d.explain(err), d.close())
	}
	return d, nil
}

func (d postgresDB) begin(ctx context.Context, write bool) (connection, error) {
	// Writers lock their process's row. Readers take a snapshot instead.
	options := &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}
	if write {
		options = &sql.TxOptions{Isolation: sql.LevelReadCommitted}
	}
	tx, err := d.db.BeginTx(ctx, options)
	return postgresConn{ctx, tx}, err
}

func (postgresDB) dialect() dialect {
	return dialect{
		name: "postgres",
		types: []string{
			"INTEGER PRIMARY KEY AUTOINCREMENT", "BIGSERIAL PRIMARY KEY",
			"INTEGER", "BIGINT", "BLOB", "BYTEA", " WITHOUT ROWID", "",
		},
		lockRow:    " FOR UPDATE",
		tryRow:     " FOR UPDATE NOWAIT",
		lockSchema: "SELECT pg_advisory_xact_lock(hashtext('unstitch schema'))",
		words:      "array_to_tsvector(string_to_array(?, ' '))",
		matches:    "words @@ replace(?, ' ', '&')::tsquery",
	}
}

func (postgresDB) collided(err error) bool {
	// A process that is locked, a race to create one, and races between storing and
	// freeing blobs.
	const locked, duplicate, deadlock, foreignKey = "55P03", "23505", "40P01", "23503"
	cause, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains([]string{locked, duplicate, deadlock, foreignKey}, cause.Code)
}

func (postgresDB) explain(err error) error {
	_, refused := errors.AsType[*pgconn.ConnectError](err)
	_, broken := errors.AsType[*net.OpError](err)
	down := refused || broken || pgconn.SafeToRetry(err) || errors.Is(err, driver.ErrBadConn) || errors.Is(err, io.ErrUnexpectedEOF)
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		// The classes of connections, resources and operators, and our idle time-out.
		class := cause.Code[:2]
		down = down || class == "08" || class == "53" || class == "57" || cause.Code == "25P03"
	}
	if !down || errors.Is(err, context.Canceled) {
		return err
	}
	return fault.New(fault.Unavailable, "the journal's PostgreSQL is not available: %v", err).
		WithHint("Check that it is running and has space, and that --journal is right.")
}

func (d postgresDB) close() error { return d.db.Close() }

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

func (c postgresConn) script(sql string) error {
	_, err := c.tx.ExecContext(c.ctx, sql)
	return err
}

func (c postgresConn) exec(query string, args []any) (sql.Result, error) {
	return c.tx.ExecContext(c.ctx, numbered(query), args...)
}

func (c postgresConn) query(query string, args []any) (*sql.Rows, error) {
	return c.tx.QueryContext(c.ctx, numbered(query), args...)
}

func (c postgresConn) commit() error { return c.tx.Commit() }

// A rollback fails only after a commit, or with the connection.
func (c postgresConn) release() { _ = c.tx.Rollback() }
