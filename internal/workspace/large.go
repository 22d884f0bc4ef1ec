package workspace

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/sqlitefile"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// MaxCopied is the size of the largest file that is copied. A larger one gets a hard link.
const MaxCopied = 4 << 30

// ErrLost says that a version is no longer saved, although nothing is damaged: its hard link has
// been written to, or it was evicted, or an export left it out.
var ErrLost = errors.New("it is no longer saved")

// Large gives the saved content that is not held in memory.
type Large interface {
	// Open streams content, and fails a read rather than give damaged bytes.
	Open(hash string) (io.ReadCloser, error)
	// HardLink returns the path of a saved hard link, or [ErrLost].
	HardLink(hash string) (string, error)
}

// linkSum returns the hash under which a file is kept by a hard link.
func (s stamp) linkSum() [sha256.Size]byte {
	return sha256.Sum256(fmt.Appendf(nil, "hard link %d %d %d", s.Inode, s.Size, s.Modified))
}

// largeHashes remembers what large files held, since an operation looks at each several times.
var largeHashes = sync.OnceValue(func() *lru.Cache[stamp, string] {
	const remembered = 4096
	cache, _ := lru.New[stamp, string](remembered) // It fails only for a size below one.
	return cache
})

// identify is versionAt for a file of any size. It gives no content of one that is large, or is
// known by its hard link.
func (w *Workspace) identify(name string) (tree.Version, []byte, error) {
	info, err := w.lstat(name)
	if err != nil || info == nil || !info.Mode().IsRegular() || w.large == nil {
		return w.versionAt(name)
	}
	sum := stampOf(info).linkSum()
	version := tree.Version{Hash: hex.EncodeToString(sum[:]), Mode: uint32(info.Mode().Perm()), Hard: true}
	switch {
	case w.hardLinks[version.Hash] || info.Size() > MaxCopied:
		return version, nil, nil
	case info.Size() <= MaxFileSize:
		// A database's log can take it over that size.
		if small, content, err := w.versionAt(name); !errors.Is(err, errTooLarge) {
			return small, content, err
		}
	}
	version.Hard = false
	version.Hash, err = w.hashLarge(name)
	return version, nil, err
}

func (w *Workspace) hashLarge(name string) (string, error) {
	file, _, err := w.openContent(name)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	// A database's image is new each time, so it is never remembered.
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	seen, started := stampOf(info), time.Now()
	hash, known := largeHashes().Get(seen)
	if known {
		return hash, nil
	}
	digest := sha256.New()
	if _, err := io.Copy(digest, file); err != nil {
		return "", err
	}
	hash = hex.EncodeToString(digest.Sum(nil))
	if seen.Inode != 0 && !seen.recent(started) && !sqlitefile.Is(w.Abs(name)) {
		largeHashes().Add(seen, hash)
	}
	return hash, nil
}

// OpenFile opens a changed file, so that it can be saved. It follows no symlink.
func (w *Workspace) OpenFile(name string) (file *os.File, err error) {
	if !w.isOutside(name) {
		file, _, err = w.openContent(name)
		return file, err
	}
	err = w.at(rootOf(name), func(other *Workspace) (err error) {
		file, _, err = other.openContent(name[len(rootOf(name)):])
		return err
	})
	return file, err
}

// source opens what a version is to be written from.
func (w *Workspace) source(name, hash string, blobs Blobs) (io.ReadCloser, error) {
	content, err := blobs.load(name, hash)
	if fault.Is(err, fault.TooLarge) && w.large != nil {
		return w.large.Open(hash)
	}
	return io.NopCloser(bytes.NewReader(content)), err
}
