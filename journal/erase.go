package journal

import (
	"context"
	"database/sql"
	"net/url"
	"path/filepath"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// Erase removes one process with all that only it needs, and keeps a record of who did.
// Check sees it first, and can refuse. The process is gone in one transaction, and its rows
// then go in short ones, which the next start finishes after a crash. A thread's claims are
// its agent's, and stay.
func (s *Store) Erase(ctx context.Context, name, actor string, check func(*Tx) error) error {
	var id int64
	err := s.Write(ctx, name, func(tx *Tx) error {
		if err := check(tx); err != nil {
			return err
		}
		id, name = tx.id, tx.P.Name
		delete(tx.joined, name)
		tx.exec(`DELETE FROM processes WHERE id = ?`, id)
		tx.exec(`DELETE FROM topics WHERE pid = ?`, id)
		tx.exec(`INSERT INTO receipts (pid, ticket, answer) VALUES (0, ?, ?)`, ticketOf(id), discarding)
		tx.exec(`INSERT INTO erasures VALUES (?, ?, ?)`, name, time.Now().UnixMicro(), actor)
		tx.dropNotifications()
		return nil
	})
	if err != nil {
		return err
	}
	s.views.Remove(id)
	s.feed.drafts.Remove(name)
	s.feed.publish(notice{Name: name})
	return s.discard(context.WithoutCancel(ctx), id)
}

func (tx *Tx) dropNotifications() {
	var rows []int64
	tx.each(func(scan scanner) {
		var n Notification
		var doc []byte
		scan(&n.row, &doc)
		tx.decode(doc, &n)
		if n.Event.Process == record.AgentOf(tx.P.Name) && n.Event.Thread == tx.P.Thread {
			rows = append(rows, n.row)
		}
	}, `SELECT id, doc FROM outbox`)
	for _, row := range rows {
		tx.exec(`DELETE FROM outbox WHERE id = ?`, row)
	}
}

// WasErased reports whether a process of some name has ever been erased.
func (s *Store) WasErased(ctx context.Context, name string) (erased bool, err error) {
	err = s.transact(ctx, false, func(q *session) error {
		erased = q.number(`SELECT 1 FROM erasures WHERE name = ? LIMIT 1`, record.StoredName(name)) != 0
		return nil
	})
	return erased, err
}

// Scrub makes SQLite let go of the bytes of erased rows, which its search index and its
// write-ahead log still hold. PostgreSQL does that in its own time. It also sweeps the content.
func (s *Store) Scrub(ctx context.Context) error {
	if err := s.SweepContent(ctx); err != nil {
		return err
	}
	db, ok := s.db.(*sqliteDB)
	if !ok {
		return nil
	}
	err := s.transact(ctx, true, func(q *session) error {
		q.exec(`INSERT INTO search (search) VALUES ('optimize')`)
		return nil
	})
	if err != nil || db.file == "" {
		return err
	}
	return EmptyLog(ctx, db.file)
}

// EmptyLog moves the write-ahead log of a SQLite file into the file, and empties it.
func EmptyLog(ctx context.Context, file string) error {
	db, err := sql.Open("sqlite", "file:"+(&url.URL{Path: filepath.ToSlash(file)}).EscapedPath()+"?mode=rw&_pragma=busy_timeout(15000)")
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	var blocked, pages, moved int
	err = db.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&blocked, &pages, &moved)
	if err == nil && blocked != 0 {
		return fault.New(fault.Unavailable, "a long read of %s keeps its write-ahead log from being emptied", file)
	}
	return err
}
