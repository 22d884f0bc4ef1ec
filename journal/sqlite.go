package journal

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

const sqliteReaders = 4

// sqliteDB keeps its own connections, so that each keeps its prepared statements
// and writers queue here in order rather than spin on the file's lock.
type sqliteDB struct {
	file            string
	db              *sql.DB
	writer, readers *sqlitePool
	closed          chan struct{}
	closeOnce       func() error
	files           openFiles
	checked         lastCheck
}

type sqliteConn struct {
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	home       chan *sqliteConn
	open       bool
}

func openSQLite(ctx context.Context, file string) (database, error) {
	source := ":memory:?_pragma=foreign_keys(1)"
	if file != "" {
		// SQLite would create the file readable by all.
		f, err := os.OpenFile(file, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
		if err == nil {
			err = f.Close()
		}
		if err != nil && !errors.Is(err, os.ErrExist) {
			return nil, fault.New(fault.Unavailable, "cannot create the journal: %v", err).
				WithHint("Check that the data directory exists and can be written.").Because(err)
		}
		source = "file:" + (&url.URL{Path: filepath.ToSlash(file)}).EscapedPath() +
			"?_pragma=busy_timeout(15000)&_pragma=journal_mode(wal)&_pragma=synchronous(full)&_pragma=foreign_keys(1)" +
			// On macOS a plain fsync leaves the data in the drive's cache.
			"&_pragma=fullfsync(on)&_pragma=checkpoint_fullfsync(on)" +
			// What is deleted is overwritten, so that an erased thread leaves no bytes behind.
			"&_pragma=secure_delete(on)"
	}
	db, err := sql.Open("sqlite", source)
	if err != nil {
		return nil, err
	}
	d := &sqliteDB{file: file, db: db, writer: newSQLitePool(1), closed: make(chan struct{})}
	d.closeOnce = sync.OnceValue(d.drain)
	// A database in memory belongs to its one connection.
	d.readers = d.writer
	// A connection outside the two pools serves one integrity check.
	db.SetMaxIdleConns(0)
	if file != "" {
		d.readers = newSQLitePool(sqliteReaders)
		// The first read opens the write-ahead log.
		if err := d.readOnce(ctx); err != nil {
			return nil, errors.Join(d.explain(err), d.close())
		}
		d.files = statOpenFiles(file)
	}
	return d, nil
}

func (d *sqliteDB) readOnce(ctx context.Context) error {
	conn, err := d.begin(ctx, false)
	if err != nil {
		return err
	}
	defer conn.release()
	return conn.script(`SELECT COUNT(*) FROM sqlite_schema`)
}

func (d *sqliteDB) begin(ctx context.Context, write bool) (connection, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	pool, begin := d.readers, "BEGIN"
	if write {
		pool, begin = d.writer, "BEGIN IMMEDIATE"
	}
	c, err := d.take(ctx, pool)
	if err != nil {
		return nil, err
	}
	if write {
		err = d.files.check()
	}
	if err == nil {
		_, err = c.exec(begin, nil)
	}
	if err != nil {
		c.release()
		return nil, err
	}
	c.open = true
	return c, nil
}

func (*sqliteDB) dialect() dialect {
	return dialect{name: "sqlite", words: "?", matches: "search MATCH ?", inNumbers: "IN (SELECT value FROM json_each(?))"}
}

func (*sqliteDB) collided(error) bool { return false }

func (d *sqliteDB) explain(err error) error {
	cause, ok := errors.AsType[*sqlite.Error](err)
	if !ok || fault.As(err) != nil {
		return err
	}
	switch cause.Code() & 0xff {
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN:
		return fault.New(fault.Unavailable, "cannot write the journal %s: %v", d.file, err).
			WithHint("Check the disk's free space and the file's permissions. Nothing that was accepted is lost.").Because(err)
	case sqlite3.SQLITE_BUSY:
		return fault.New(fault.Unavailable, "another program holds the journal %s locked", d.file).
			WithHint("Close that program, and try again.").Because(err)
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return fault.New(fault.Corrupt, "%s is damaged, or is not a journal: %v", d.file, err).
			WithHint("Restore it from a backup.").Because(err)
	}
	return err
}

func (d *sqliteDB) close() error { return d.closeOnce() }

func (d *sqliteDB) drain() error {
	close(d.closed)
	err := d.writer.drain()
	if d.readers != d.writer {
		err = errors.Join(err, d.readers.drain())
	}
	return errors.Join(err, d.db.Close())
}

// Statements run without the caller's context: the driver would start a goroutine
// for each, and none waits on a network.
func (c *sqliteConn) prepare(query string) (*sql.Stmt, error) {
	if statement, ok := c.statements[query]; ok {
		return statement, nil
	}
	// SQLite plans around a bare parameter's value in a LIMIT, so it would compile each use anew.
	statement, err := c.conn.PrepareContext(context.Background(), strings.ReplaceAll(query, "LIMIT ?", "LIMIT +?"))
	if err == nil {
		c.statements[query] = statement
	}
	return statement, err
}

func (c *sqliteConn) script(sql string) error {
	_, err := c.conn.ExecContext(context.Background(), sql)
	return err
}

func (c *sqliteConn) exec(query string, args []any) (int64, error) {
	statement, err := c.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (c *sqliteConn) query(query string, args []any, each func(row) error) error {
	statement, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return err
	}
	// Each may panic.
	defer rows.Close()
	for err == nil && rows.Next() {
		err = each(rows)
	}
	return cmp.Or(err, rows.Err(), rows.Close())
}

func (c *sqliteConn) commit() error {
	_, err := c.exec("COMMIT", nil)
	c.open = err != nil
	return err
}

func (c *sqliteConn) release() {
	if c.open {
		// This fails only when SQLite has already rolled back.
		_, _ = c.exec("ROLLBACK", nil)
		c.open = false
	}
	c.home <- c
}
