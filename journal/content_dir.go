package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// contentDir is the directory of the chunks and links that are files. It is empty for a journal
// whose chunks are rows. Each file has a random name, so that deleting one that was freed can
// never hit the same content saved again.
type contentDir string

const (
	chunkSuffix = ".chunk"
	linkSuffix  = ".link"

	// savingLock is shared by those who have files that no committed row names yet.
	savingLock = "saving.lock"
	// readingLock is shared by long snapshots, which may need files that have been freed since.
	readingLock = "reading.lock"
	lockRetry   = 5 * time.Millisecond
)

// KeepContentIn has chunks and links kept as files, in a directory that is the journal's alone. The
// journal records it with the first of them, for the stores that open it later.
// Call it before the store is used.
func (s *Store) KeepContentIn(dir string) {
	if absolute, err := filepath.Abs(dir); err == nil && dir != "" {
		dir = absolute
	}
	s.contentDir = contentDir(dir)
}

// home returns the directory of a SQLite journal's file, or "".
func (s *Store) home() string {
	db, ok := s.db.(*sqliteDB)
	if !ok || db.file == "" {
		return ""
	}
	return filepath.Dir(db.file)
}

func (q *session) contentDir() contentDir {
	if q.store.contentDir != "" {
		return q.store.contentDir
	}
	path, ok := first(column[string](q, `SELECT path FROM content_dir`))
	if !ok || filepath.IsAbs(path) {
		return contentDir(path)
	}
	return contentDir(filepath.Join(q.store.home(), filepath.FromSlash(path)))
}

func (q *session) recordContentDir(dir contentDir) {
	if dir == "" {
		return
	}
	path := string(dir)
	if relative, err := filepath.Rel(q.store.home(), path); err == nil {
		path = filepath.ToSlash(relative)
	}
	q.exec(`INSERT INTO content_dir VALUES (1, ?) ON CONFLICT (id) DO UPDATE SET path = excluded.path`, path)
}

func (s *Store) findContentDir(ctx context.Context) (dir contentDir, err error) {
	err = s.transact(ctx, false, func(q *session) error {
		dir = q.contentDir()
		return nil
	})
	return dir, err
}

// beginSaving makes the directory, and keeps sweeps from its new files until release is called.
func (s *Store) beginSaving(ctx context.Context) (dir contentDir, release func(), err error) {
	dir, err = s.findContentDir(ctx)
	if err != nil || dir == "" {
		return "", func() {}, err
	}
	if err := dir.create(); err != nil {
		return "", nil, dir.explain(err)
	}
	lock := flock.New(dir.path(savingLock))
	if _, err := lock.TryRLockContext(ctx, lockRetry); err != nil {
		return "", nil, dir.explain(err)
	}
	return dir, func() { _ = lock.Close() }, nil
}

// holdFiles keeps content files from being deleted until release is called. Without the lock,
// as on a disk that cannot be written, reading still goes ahead.
func (q *session) holdFiles() (release func()) {
	dir := q.contentDir()
	if dir == "" {
		return func() {}
	}
	lock := flock.New(dir.path(readingLock))
	_ = lock.RLock()
	return func() { _ = lock.Close() }
}

func (dir contentDir) path(name string) string {
	// A name from a damaged row must not lead out of the directory.
	return filepath.Join(string(dir), filepath.Base(name))
}

func (dir contentDir) create() error {
	if _, err := os.Stat(string(dir)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return err
	}
	return contentDir(filepath.Dir(string(dir))).sync()
}

// write stores a chunk in a new file. Its name is durable only after [contentDir.sync].
func (dir contentDir) write(data []byte) (name string, err error) {
	name = rand.Text() + chunkSuffix
	file, err := os.OpenFile(dir.path(name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return "", dir.explain(err)
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		dir.delete(name)
		return "", dir.explain(err)
	}
	return name, nil
}

func (dir contentDir) sync() error {
	// Windows cannot sync a directory.
	if dir == "" || runtime.GOOS == "windows" {
		return nil
	}
	file, err := os.Open(string(dir))
	if err != nil {
		return dir.explain(err)
	}
	return dir.explain(errors.Join(file.Sync(), file.Close()))
}

// delete removes a file that no row has ever named. A sweep gets it if this fails.
func (dir contentDir) delete(name string) {
	if name != "" {
		_ = os.Remove(dir.path(name))
	}
}

// deleteFreed removes files whose rows are gone. While a long snapshot is being read, it leaves
// them to a later sweep.
func (dir contentDir) deleteFreed(names []string) error {
	if dir == "" || len(names) == 0 {
		return nil
	}
	lock := flock.New(dir.path(readingLock))
	unread, err := lock.TryLock()
	// A snapshot that begins from now on does not have the rows.
	_ = lock.Close()
	if err == nil && !unread {
		return nil
	}
	var failure error
	for _, name := range names {
		if err := os.Remove(dir.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			failure = err
		}
	}
	return dir.explain(failure)
}

// list returns the names of the chunks and links.
func (dir contentDir) list() (names []string, err error) {
	entries, err := os.ReadDir(string(dir))
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), chunkSuffix) || strings.HasSuffix(entry.Name(), linkSuffix) {
			names = append(names, entry.Name())
		}
	}
	return names, dir.explain(err)
}

func (dir contentDir) explain(err error) error {
	if err == nil || fault.As(err) != nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return fault.New(fault.Unavailable, "cannot use the saved content in %s: %v", dir, err).
		WithHint("Check the disk's free space and the directory's permissions.").Because(err)
}
