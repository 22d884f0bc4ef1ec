package journal

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	// listenerCheck is how long the listening connection may be quiet before it is pinged.
	listenerCheck = 20 * time.Second
	// listenerRetry follows a broken connection, and deafRetry one that hears nothing.
	listenerRetry = time.Second
	deafRetry     = 5 * time.Minute
)

var errDeaf = errors.New("notifications do not arrive")

// listen gives other hosts' notices to hear until ctx ends. It has a connection of its
// own, beside the pool's.
func (r *relay) listen(ctx context.Context, hear func(notice)) {
	config := r.db.pool.Config().ConnConfig
	config.OnNotification = func(_ *pgconn.PgConn, heard *pgconn.Notification) {
		var n notice
		err := json.Unmarshal([]byte(heard.Payload), &n)
		if err == nil && heard.Channel == r.channel && n.From != r.self {
			hear(n)
		}
	}
	warned := false
	for ctx.Err() == nil {
		err := r.listenUntilBroken(ctx, &config.Config)
		if !errors.Is(err, errDeaf) {
			// Every other call to the database reports the same outage.
			sleep(ctx, listenerRetry)
			continue
		}
		if !warned {
			r.log().Warn("PostgreSQL's notifications do not arrive, as happens behind a pooler in transaction mode. " +
				"This host polls for the commits of others, and does not stream their text")
			warned = true
		}
		sleep(ctx, deafRetry)
	}
}

func (r *relay) listenUntilBroken(ctx context.Context, config *pgconn.Config) error {
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer func() { _ = withTimeout(context.WithoutCancel(ctx), pingTimeout, conn.Close) }()

	err = r.probe(ctx, conn)
	if err != nil {
		return err
	}
	err = subscribe(ctx, conn, r.channel)
	r.listening.Store(err == nil)
	defer r.listening.Store(false)
	for err == nil {
		err = withTimeout(ctx, listenerCheck, conn.WaitForNotification)
		if pgconn.Timeout(err) {
			err = withTimeout(ctx, pingTimeout, conn.Ping)
		}
	}
	return err
}

// probe checks that a connection hears notifications, on a channel that has no other use.
// A pooler in transaction mode leaves LISTEN behind on a session that it shares, and would
// then log a warning for every notice on the real channel.
func (r *relay) probe(ctx context.Context, conn *pgconn.PgConn) error {
	channel := "unstitch_probe_" + r.self
	err := subscribe(ctx, conn, channel)
	if err != nil {
		return err
	}
	err = withTimeout(ctx, answerTimeout, func(ctx context.Context) error {
		_, err := r.db.pool.Exec(ctx, `SELECT pg_notify($1, '')`, channel)
		return err
	})
	if err != nil {
		return err
	}
	err = withTimeout(ctx, pingTimeout, conn.WaitForNotification)
	if !pgconn.Timeout(err) {
		return err
	}
	err = withTimeout(ctx, pingTimeout, conn.Ping)
	if err != nil {
		return err
	}
	return errDeaf
}

func subscribe(ctx context.Context, conn *pgconn.PgConn, channel string) error {
	return withTimeout(ctx, answerTimeout, func(ctx context.Context) error {
		return conn.Exec(ctx, "LISTEN "+pgx.Identifier{channel}.Sanitize()).Close()
	})
}

func withTimeout(ctx context.Context, limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return call(ctx)
}
