package journal

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"time"

	"github.com/gofrs/flock"
)

const (
	// savesKept is how long a save that nobody goes on with is kept.
	savesKept = 24 * time.Hour
	// freeRowBytes is how much of the chunks that are rows one transaction deletes.
	freeRowBytes = 32 << 20
)

// freed is what a transaction has freed of large content.
type freed struct {
	// files, which are in dir, are deleted after the commit.
	dir   contentDir
	files []string
	// rowBytes counts the chunks that were rows, and more reports that some had to wait.
	rowBytes int64
	more     bool
}

func (q *session) freeFile(name string) {
	if name == "" {
		return
	}
	if q.freed.dir == "" {
		q.freed.dir = q.contentDir()
	}
	q.freed.files = append(q.freed.files, name)
}

// freeLists deletes the lists that are neither a blob nor being saved, and the chunks that only they had.
func (q *session) freeLists() {
	for _, list := range column[int64](q, `SELECT id FROM chunk_lists WHERE hash IS NULL AND id NOT IN (SELECT list FROM saves)`) {
		for _, chunk := range column[int64](q, `SELECT DISTINCT chunk FROM chunk_uses WHERE list = ?`, list) {
			if q.freed.rowBytes >= freeRowBytes {
				q.freed.more = true
				return
			}
			q.exec(`DELETE FROM chunk_uses WHERE chunk = ? AND list = ?`, chunk, list)
			q.freeChunk(chunk)
		}
		q.exec(`DELETE FROM chunk_lists WHERE id = ?`, list)
	}
}

// freeChunk deletes a chunk unless a list has it.
func (q *session) freeChunk(id int64) {
	var file []byte
	var stored int64
	q.each(func(scan scanner) { scan(&file, &stored) },
		`DELETE FROM chunks WHERE id = ? AND NOT EXISTS (SELECT 1 FROM chunk_uses WHERE chunk = ?) RETURNING file, stored`, id, id)
	if len(file) == 0 {
		q.freed.rowBytes += stored
	}
	q.freeFile(string(file))
}

// finishFreeing follows a commit. That stands whatever happens here, and a sweep gets what is left.
func (s *Store) finishFreeing(ctx context.Context, f freed) {
	err := f.dir.deleteFreed(f.files)
	if err == nil && f.more {
		err = s.transact(ctx, true, func(q *session) error {
			q.freeLists()
			return nil
		})
	}
	if err != nil && ctx.Err() == nil {
		s.log().Warn("cannot delete content that was freed, which a later sweep will", "error", err)
	}
}

// SweepContent deletes what kills have left: saves that nobody has gone on with for a day, and
// chunks and files that nothing names. While another store is saving or exporting, the files are
// left for the next sweep. With nothing to delete, it writes nothing.
func (s *Store) SweepContent(ctx context.Context) error {
	const unusedChunks = `SELECT id FROM chunks WHERE NOT EXISTS (SELECT 1 FROM chunk_uses WHERE chunk = chunks.id)`
	expired := time.Now().Add(-savesKept).Unix()
	var found bool
	err := s.transact(ctx, false, func(q *session) error {
		found = q.number(`SELECT 1 FROM saves WHERE at < ? LIMIT 1`, expired) != 0 ||
			q.number(`SELECT 1 FROM chunk_lists WHERE hash IS NULL AND id NOT IN (SELECT list FROM saves) LIMIT 1`) != 0 ||
			q.number(unusedChunks+` LIMIT 1`) != 0
		return nil
	})
	if err == nil && found {
		err = s.transact(ctx, true, func(q *session) error {
			q.exec(`DELETE FROM saves WHERE at < ?`, expired)
			q.freeLists()
			// On PostgreSQL, two that free a chunk's last two lists at once each leave it to the other.
			for _, id := range column[int64](q, unusedChunks) {
				q.freeChunk(id)
			}
			return nil
		})
	}
	if err != nil {
		return err
	}
	return s.sweepFiles(ctx)
}

// sweepFiles deletes the files that no row names.
func (s *Store) sweepFiles(ctx context.Context) error {
	dir, err := s.findContentDir(ctx)
	if err != nil || dir == "" {
		return err
	}
	lock := flock.New(dir.path(savingLock))
	alone, err := lock.TryLock()
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if !alone {
		return dir.explain(err)
	}
	// Nobody is saving, so each of these files has its row already, or will never have one.
	names, err := dir.list()
	_ = lock.Close()
	if err != nil {
		return err
	}
	named := map[string]bool{}
	err = s.transact(ctx, false, func(q *session) error {
		for _, name := range column[string](q, `SELECT file FROM chunks WHERE file IS NOT NULL UNION ALL SELECT file FROM links`) {
			named[name] = true
		}
		return nil
	})
	if err != nil {
		return err
	}
	return dir.deleteFreed(slices.DeleteFunc(names, func(name string) bool { return named[name] }))
}
