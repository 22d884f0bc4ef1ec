package journal

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// ErrCannotLink is in the chain of the error for a file that cannot get a hard link.
var ErrCannotLink = errors.New("the file cannot be linked")

// link is a blob that is a hard link to a file, and no copy of it.
type link struct {
	file  string
	size  int64
	mtime int64
}

func scanLink(scan scanner) (l link) {
	scan(&l.file, &l.size, &l.mtime)
	return l
}

func (q *session) link(hash string) (link, bool) {
	return first(collect(q, scanLink, `SELECT file, size, mtime FROM links WHERE hash = ?`, hash))
}

func (l link) matches(info fs.FileInfo) bool {
	return info.Mode().IsRegular() && info.Size() == l.size && info.ModTime().UnixNano() == l.mtime
}

// counts reports whether the link still has the content that it had.
func (l link) counts(dir contentDir) bool {
	info, err := os.Lstat(dir.path(l.file))
	return err == nil && l.matches(info)
}

func errStaleLink(hash string) error {
	return fault.New(fault.NotFound, "the content %.12s was saved only as a link to its file, which has changed since", hash).Because(ErrContentLost)
}

func errCannotLink(path string, cause error) error {
	return fault.New(fault.InvalidState, "cannot link %s: %v", path, cause).Because(errors.Join(ErrCannotLink, cause))
}

// SaveLink keeps a hard link to a file for the owner's index, as a blob whose name the caller makes
// from the file's stat. It outlasts the file's deletion, and not a write to it.
func (s *Store) SaveLink(ctx context.Context, owner, path, hash string) error {
	// Another link would change the file's ctime, and the next scan would look at it again.
	if _, linked, err := s.LinkPath(ctx, hash); linked && err == nil {
		err := s.keepSaved(ctx, owner, hash)
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
	dir, release, err := s.beginSaving(ctx)
	if err != nil {
		return err
	}
	defer release()
	l, err := dir.link(path)
	if err != nil {
		return err
	}
	if err := dir.sync(); err != nil {
		dir.delete(l.file)
		return err
	}
	return s.Write(ctx, owner, func(tx *Tx) error {
		tx.recordContentDir(dir)
		old, linked := tx.link(hash)
		switch {
		case tx.addEmptyBlob(hash):
			tx.exec(`INSERT INTO links VALUES (?, ?, ?, ?)`, hash, l.file, l.size, l.mtime)
		case linked && !old.counts(dir) && old.size == l.size && old.mtime == l.mtime:
			// The link was lost, as in a copy of the directory, and the file is as it was.
			tx.exec(`UPDATE links SET file = ? WHERE hash = ?`, l.file, hash)
			tx.freeFile(old.file)
		default:
			tx.freeFile(l.file)
		}
		tx.keepLoose(hash)
		return nil
	})
}

func (dir contentDir) link(path string) (link, error) {
	if dir == "" {
		return link{}, errCannotLink(path, errors.New("the journal has no directory for content"))
	}
	name := rand.Text() + linkSuffix
	if err := os.Link(path, dir.path(name)); err != nil {
		return link{}, errCannotLink(path, errors.Unwrap(err))
	}
	info, err := os.Lstat(dir.path(name))
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("it is not a regular file")
	}
	if err != nil {
		dir.delete(name)
		return link{}, errCannotLink(path, err)
	}
	return link{file: name, size: info.Size(), mtime: info.ModTime().UnixNano()}, nil
}

// LinkPath returns where a blob's link is, and whether it is a link at all. The error is
// [ErrContentLost] if the file has changed since.
func (s *Store) LinkPath(ctx context.Context, hash string) (path string, ok bool, err error) {
	err = s.transact(ctx, false, func(q *session) error {
		var l link
		if l, ok = q.link(hash); !ok {
			return nil
		}
		dir := q.contentDir()
		if !l.counts(dir) {
			return errStaleLink(hash)
		}
		path = dir.path(l.file)
		return nil
	})
	return path, ok, err
}

// linkReader reads a link, and fails at the end if the file has changed meanwhile.
type linkReader struct {
	hash string
	link link
	file *os.File
	left int64
}

func (l link) open(dir contentDir, hash string) (*linkReader, error) {
	if !l.counts(dir) {
		return nil, errStaleLink(hash)
	}
	file, err := os.Open(dir.path(l.file))
	if err != nil {
		return nil, dir.explain(err)
	}
	return &linkReader{hash: hash, link: l, file: file, left: l.size}, nil
}

func (r *linkReader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	r.left -= int64(n)
	if err != nil || r.left <= 0 {
		if info, err := r.file.Stat(); err == nil && !r.link.matches(info) {
			return 0, errStaleLink(r.hash)
		}
	}
	return n, err
}

func (r *linkReader) Close() error { return r.file.Close() }
