package journal

import (
	"context"
	"database/sql"
	"errors"
)

// sqlitePool holds connections, and opens each when it is first needed.
type sqlitePool struct {
	idle chan *sqliteConn
	// unopened has a token for each connection that may still be opened.
	unopened chan struct{}
}

func newSQLitePool(size int) *sqlitePool {
	pool := &sqlitePool{idle: make(chan *sqliteConn, size), unopened: make(chan struct{}, size)}
	for range size {
		pool.unopened <- struct{}{}
	}
	return pool
}

func (d *sqliteDB) take(ctx context.Context, pool *sqlitePool) (*sqliteConn, error) {
	select {
	case c := <-pool.idle:
		return c, nil
	default:
	}
	unopened := pool.unopened
	if err := d.files.check(); err != nil {
		if pool == d.writer {
			return nil, err
		}
		// Only the readers that are open still have the journal's own file.
		unopened = nil
	}
	select {
	case c := <-pool.idle:
		return c, nil
	case <-unopened:
		conn, err := d.db.Conn(ctx)
		if err != nil {
			unopened <- struct{}{}
			return nil, err
		}
		return &sqliteConn{conn: conn, statements: map[string]*sql.Stmt{}, home: pool.idle}, nil
	case <-d.closed:
		return nil, errClosed()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// drain waits for the connections that are in use, and closes all.
func (pool *sqlitePool) drain() (err error) {
	for range cap(pool.idle) {
		select {
		case <-pool.unopened:
		case c := <-pool.idle:
			for _, statement := range c.statements {
				err = errors.Join(err, statement.Close())
			}
			err = errors.Join(err, c.conn.Close())
		}
	}
	return err
}
