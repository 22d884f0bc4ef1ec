package journal

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const (
	defaultPoolSize = 10
	connectTimeout  = 10 * time.Second
	// pingTimeout is for the check of a connection that has been idle.
	pingTimeout = 5 * time.Second
	// answerTimeout is how long PostgreSQL may take to answer a statement, or to send
	// the next row. A transaction as a whole has no limit.
	answerTimeout = 30 * time.Second
	// migrationTimeout replaces it for a migration, which may have an index to build.
	migrationTimeout = time.Hour

	idleSetting = "idle_in_transaction_session_timeout"
)

type postgresDB struct {
	pool *pgxpool.Pool
	// beginWrite starts a transaction that writes.
	beginWrite string
	// patience is answerTimeout, except in tests.
	patience time.Duration
}

func openPostgres(ctx context.Context, url string) (database, error) {
	config, err := poolConfig(url)
	if err != nil {
		return nil, err
	}
	d := &postgresDB{beginWrite: "BEGIN ISOLATION LEVEL READ COMMITTED", patience: answerTimeout}
	// A worker that freezes inside a transaction must not keep its process locked. The
	// limit is set in each transaction, since a pooler refuses it when connecting.
	if config.ConnConfig.RuntimeParams[idleSetting] == "" {
		d.beginWrite += "; SET LOCAL " + idleSetting + " = '15s'"
	}
	d.pool, err = pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, d.explain(err)
	}
	return d, nil
}

// poolConfig reads the URL, and adds our defaults for what it leaves out.
func poolConfig(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The cause is left out, since it may repeat a password.
		return nil, fault.New(fault.InvalidField, "the journal's PostgreSQL URL cannot be read").
			WithHint("Write it as postgres://user:password@host:5432/database. Any pool_max_conns must be 1 or more.")
	}
	if !strings.Contains(url, "pool_max_conns=") {
		config.MaxConns = defaultPoolSize
	}
	config.PingTimeout = cmp.Or(config.PingTimeout, pingTimeout)

	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	if !strings.Contains(url, "default_query_exec_mode=") {
		// This mode names no prepared statement, which a pooler could not follow.
		conn.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	}
	// A pooler may lend us a session that listens, and pgx would keep all that it hears.
	conn.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) {}
	return config, nil
}

func (*postgresDB) dialect() dialect {
	return dialect{
		name: "postgres",
		types: []string{
			"INTEGER PRIMARY KEY AUTOINCREMENT", "BIGSERIAL PRIMARY KEY",
			"INTEGER", "BIGINT", "BLOB", "BYTEA", " WITHOUT ROWID", "",
		},
		lockRow:    " FOR UPDATE",
		tryRow:     " FOR UPDATE NOWAIT",
		lockClaims: "SELECT pg_advisory_xact_lock(hashtext('unstitch claims'), CAST(CAST(? AS BIGINT) AS INTEGER))",
		lockSchema: "SELECT pg_advisory_xact_lock(hashtext('unstitch schema'))",
		words:      "array_to_tsvector(string_to_array(?, ' '))",
		matches:    "words @@ replace(?, ' ', '&')::tsquery",
		inNumbers:  "= ANY (ARRAY(SELECT json_array_elements_text(?::text::json)::bigint))",
	}
}

func (*postgresDB) collided(err error) bool {
	// A process that is locked, a race to create one, and races between storing and
	// freeing blobs.
	const locked, duplicate, deadlock, foreignKey = "55P03", "23505", "40P01", "23503"
	cause, ok := errors.AsType[*pgconn.PgError](err)
	return ok && slices.Contains([]string{locked, duplicate, deadlock, foreignKey}, cause.Code)
}

func (*postgresDB) explain(err error) error {
	if fault.As(err) != nil || errors.Is(err, context.Canceled) || !postgresIsDown(err) {
		return err
	}
	return fault.New(fault.Unavailable, "the journal's PostgreSQL is not available: %v", err).
		WithHint("Check that it is running and has space, and that --journal is right.").
		Because(err)
}

func postgresIsDown(err error) bool {
	_, refused := errors.AsType[*pgconn.ConnectError](err)
	_, broken := errors.AsType[*net.OpError](err)
	if refused || broken || isReadOnly(err) || errors.Is(err, errSilent) || errors.Is(err, io.ErrUnexpectedEOF) || pgconn.SafeToRetry(err) {
		return true
	}
	cause, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return false
	}
	const connectionClass, resourceClass, operatorClass, idleTimeout = "08", "53", "57", "25P03"
	class := cause.Code[:2]
	return class == connectionClass || class == resourceClass || class == operatorClass || cause.Code == idleTimeout
}

// isReadOnly reports the answer to a write of a server that a failover has made a standby.
func isReadOnly(err error) bool {
	const readOnlyTransaction = "25006"
	cause, ok := errors.AsType[*pgconn.PgError](err)
	return ok && cause.Code == readOnlyTransaction
}

func (d *postgresDB) close() error {
	d.pool.Close()
	return nil
}
