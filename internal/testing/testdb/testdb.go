// Package testdb gives tests a database of the user's, which they reach by a way of their own.
package testdb

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // The driver pgx.

	"github.com/unstitch-dev/unstitch/internal/sqlitefile"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/testing/testjournal"
)

// DB is a database as its other users have it.
type DB struct {
	// Address is what a manifest would have as its url.
	Address  string
	Postgres bool

	pool *sql.DB
}

// Each runs a test on SQLite, and on PostgreSQL.
func Each(t *testing.T, test func(*testing.T, DB)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t, filepath.Join(t.TempDir(), "shop.db"))) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite opens or makes a file, and keeps one connection to it.
func SQLite(t testing.TB, path string) DB {
	db := open(t, "sqlite", sqlitefile.Address(path, "rwc", 10*time.Second)+"&_pragma=foreign_keys(1)")
	db.Address = path
	return db
}

// Postgres makes an empty database.
func Postgres(t testing.TB) DB {
	db := open(t, "pgx", testjournal.Postgres(t))
	db.Postgres = true
	return db
}

func open(t testing.TB, driver, address string) DB {
	pool := check.Must(sql.Open(driver, address))(t)
	pool.SetMaxOpenConns(1)
	t.Cleanup(func() { _ = pool.Close() })
	return DB{Address: address, pool: pool}
}

// Close ends its connection.
func (db DB) Close() error { return db.pool.Close() }

// Try runs statements.
func (db DB) Try(statements string) error {
	_, err := db.pool.ExecContext(context.Background(), statements)
	return err
}

// Exec runs statements that must succeed.
func (db DB) Exec(t check.T, statements string) {
	t.Helper()
	check.OK(t, db.Try(statements))
}

// Rows returns a query's result, with commas between values and spaces between rows.
func (db DB) Rows(t check.T, query string) string {
	t.Helper()
	rows, err := db.pool.QueryContext(context.Background(), query)
	check.OK(t, err)
	defer func() { _ = rows.Close() }()
	var lines []string
	for rows.Next() {
		values := make([]any, len(check.Must(rows.Columns())(t)))
		for i := range values {
			values[i] = new(any)
		}
		check.OK(t, rows.Scan(values...))
		var texts []string
		for _, value := range values {
			texts = append(texts, fmt.Sprint(*value.(*any)))
		}
		lines = append(lines, strings.Join(texts, ","))
	}
	check.OK(t, rows.Err())
	return strings.Join(lines, " ")
}
