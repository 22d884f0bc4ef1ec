// Package sqlitefile owns how another program's SQLite file is opened and copied while that program
// may have it open.
package sqlitefile

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"modernc.org/sqlite"
) // It registers the driver.

// Address returns the name under which the driver opens a file, in the mode "ro" or "rw". It waits
// for others' locks for as long as patience.
func Address(path, mode string, patience time.Duration) string {
	query := url.Values{"mode": {mode}, "_pragma": {fmt.Sprintf("busy_timeout(%d)", patience.Milliseconds())}}
	address := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query.Encode()}
	return address.String()
}

// The parts of a database's header that matter here.
const (
	magic      = "SQLite format 3\x00"
	headerSize = 100
	// atJournalMode holds 2 in WAL mode.
	atJournalMode = 18
)

// counters holds the places of the header's four-byte numbers that move although no content does.
var counters = []int{24, 40, 92, 96}

// lockPatience is how long a copy waits for another program's transaction.
const lockPatience = 5 * time.Second

// header returns nil for a file that is no database.
func header(file io.ReaderAt) []byte {
	head := make([]byte, headerSize)
	if _, err := file.ReadAt(head, 0); err != nil || !bytes.HasPrefix(head, []byte(magic)) {
		return nil
	}
	return head
}

// Is reports whether the file at a path is a database.
func Is(path string) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return header(file) != nil
}

// Owner returns the name of the database that a file of this name would be a part of, or "".
func Owner(name string) string {
	for _, ending := range []string{"-wal", "-shm", "-journal"} {
		if owner, ok := strings.CutSuffix(name, ending); ok {
			return owner
		}
	}
	return ""
}

// hasLog reports whether a database's file is not the whole of it.
func hasLog(path string) bool {
	return slices.ContainsFunc([]string{"-wal", "-journal"}, func(ending string) bool {
		info, err := os.Lstat(path + ending)
		return err == nil && info.Size() > 0
	})
}

// NeedsImage reports whether a file is a database whose own bytes do not say what it holds.
func NeedsImage(path string, file io.ReaderAt) bool {
	head := header(file)
	return head != nil && (head[atJournalMode] == 2 || hasLog(path))
}

// Image returns a temporary file with all that a database has committed, which goes when it is closed.
// Two images of the same pages are the same, whether or not the log was written back in between.
func Image(path string, file io.Reader) (*os.File, error) {
	dir, err := os.MkdirTemp("", "unstitch-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	// A file that SQLite cannot read is a wreck, and its bytes are all there is to save.
	copied := hasLog(path) && copyPages(Address(filepath.Join(dir, "image"), "rwc", 0), Address(path, "ro", lockPatience)) == nil
	flags := os.O_RDWR
	if !copied {
		flags |= os.O_CREATE | os.O_TRUNC
	}
	image, err := root.OpenFile("image", flags, 0o600)
	if err != nil {
		return nil, err
	}
	if !copied {
		_, err = io.Copy(image, file)
	}
	for _, at := range counters {
		_, unwritten := image.WriteAt([]byte{0, 0, 0, 1}, int64(at))
		err = errors.Join(err, unwritten)
	}
	if _, stuck := image.Seek(0, io.SeekStart); err != nil || stuck != nil {
		return nil, errors.Join(err, stuck, image.Close())
	}
	return image, nil
}

// Alike reports whether two databases differ in nothing but their headers' counters.
func Alike(a, b io.Reader) bool {
	var sums [2][]byte
	for i, content := range []io.Reader{a, b} {
		head, digest := make([]byte, headerSize), sha256.New()
		if _, err := io.ReadFull(content, head); err != nil || !bytes.HasPrefix(head, []byte(magic)) {
			return false
		}
		for _, at := range counters {
			clear(head[at : at+4])
		}
		if _, err := io.Copy(digest, io.MultiReader(bytes.NewReader(head), content)); err != nil {
			return false
		}
		sums[i] = digest.Sum(nil)
	}
	return bytes.Equal(sums[0], sums[1])
}

// Restore gives a database the content of another, in one transaction. Programs that have it open
// see that at their next read.
func Restore(path, from string) error {
	return copyPages(Address(path, "rw", lockPatience), Address(from, "ro", 0)+"&immutable=1")
}

// Detach writes a database's log back and removes it, so that the file can be moved by itself.
func Detach(path string) error {
	if _, err := os.Lstat(path + "-wal"); err != nil || !Is(path) {
		return nil //nolint:nilerr // It has no log.
	}
	db, err := sql.Open("sqlite", Address(path, "rw", lockPatience))
	if err != nil {
		return err
	}
	var busy, frames, written int
	err = db.QueryRowContext(context.Background(), "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, &frames, &written)
	if err = errors.Join(err, db.Close()); err != nil || busy != 0 {
		return cmp.Or(err, ErrBusy)
	}
	return errors.Join(os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm"))
}

func copyPages(to, from string) error {
	conn, err := new(sqlite.Driver).Open(to)
	if err != nil {
		return err
	}
	backup, err := conn.(interface {
		NewRestore(string) (*sqlite.Backup, error)
	}).NewRestore(from)
	if err == nil {
		_, err = backup.Step(-1)
		err = errors.Join(err, backup.Finish())
	}
	return errors.Join(err, conn.Close())
}
