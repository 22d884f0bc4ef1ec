package journal

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/unstitch-dev/unstitch/internal/dsn"
	"github.com/unstitch-dev/unstitch/internal/fault"
)

// soundFor is how long a clean check stands for a file that has not changed, so that
// verifying many processes reads the file once.
const soundFor = time.Minute

// refuseIfLost keeps a journal that was deleted or emptied from being taken for a new one.
func refuseIfLost(where *dsn.DSN) error {
	info, err := os.Stat(where.File())
	gone := os.IsNotExist(err) || err == nil && info.Size() == 0
	if !gone || !where.Marked() {
		return nil
	}
	return fault.New(fault.Corrupt, "the journal %s is missing or empty, and there was one before", where.File()).
		WithHint("Restore it from a backup. To start with nothing instead, delete %s.", where.Marker())
}

// leaveMarker is best effort, since a journal on a full disk must still open.
func leaveMarker(where *dsn.DSN) {
	if where.File() != "" && !where.Marked() {
		_ = os.WriteFile(where.Marker(), []byte("While this file is here, Unstitch will not replace a lost journal with an empty one.\n"), 0o600)
	}
}

// openFiles holds the files that SQLite has open, by path. It would go on writing to
// them after they were deleted.
type openFiles map[string]fs.FileInfo

func statOpenFiles(file string) openFiles {
	files := openFiles{}
	for _, path := range []string{file, file + "-wal"} {
		info, err := os.Stat(path)
		if err == nil {
			files[path] = info
		}
	}
	return files
}

func (files openFiles) check() error {
	for path, opened := range files {
		now, err := os.Stat(path)
		emptied := err == nil && now.Size() == 0 && !strings.HasSuffix(path, "-wal")
		if err != nil || emptied || !os.SameFile(opened, now) {
			return fault.New(fault.Unavailable, "the journal's file %s was deleted, emptied or replaced while in use", path).
				WithHint("Nothing more is stored. Put the file back, or export the processes before you end the host.")
		}
	}
	return nil
}

// lastCheck is the last integrity check that found nothing.
type lastCheck struct {
	mu   sync.Mutex
	at   time.Time
	file fs.FileInfo
}

func (c *lastCheck) standsFor(file fs.FileInfo) bool {
	return time.Since(c.at) < soundFor && c.file.Size() == file.Size() && c.file.ModTime().Equal(file.ModTime())
}

func (d *sqliteDB) checkIntegrity(ctx context.Context) ([]string, error) {
	d.checked.mu.Lock()
	defer d.checked.mu.Unlock()
	if err := d.files.check(); err != nil {
		return []string{err.Error()}, nil
	}
	file, err := os.Stat(d.file)
	if err != nil || d.checked.standsFor(file) {
		return nil, err
	}
	findings, err := d.runIntegrityCheck(ctx)
	err = d.explain(err)
	if fault.Is(err, fault.Corrupt) {
		return []string{err.Error()}, nil
	}
	if err != nil {
		return nil, err
	}
	if slices.Equal(findings, []string{"ok"}) {
		d.checked.at, d.checked.file = time.Now(), file
		return nil, nil
	}
	for i, finding := range findings {
		findings[i] = fmt.Sprintf("%s is damaged: %s", d.file, finding)
	}
	return findings, nil
}

// runIntegrityCheck uses a new connection, whose cache holds no page from before the damage.
func (d *sqliteDB) runIntegrityCheck(ctx context.Context) (findings []string, err error) {
	rows, err := d.db.QueryContext(ctx, `PRAGMA integrity_check(10)`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var finding string
		if err := rows.Scan(&finding); err != nil {
			return nil, err
		}
		findings = append(findings, finding)
	}
	return findings, rows.Err()
}
