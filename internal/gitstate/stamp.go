package gitstate

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// A file may be written again without its times changing for as long as one tick of the
// file system's clock lasts. These are safely above that.
const (
	fineTick   = 50 * time.Millisecond
	coarseTick = 3 * time.Second // Where times are in whole seconds.
)

// Stamp returns a digest that changes whenever the state may have. It runs no program and
// reads no file's content. Take it before Read, and skip the next Read if it is unchanged.
// Just after a write, it is different each time.
func (r Repo) Stamp() string {
	s := stamper{digest: sha256.New(), now: time.Now()}
	own := []string{"HEAD", "index", "FETCH_HEAD", "reftable/tables.list", "refs/rewritten"}
	for _, name := range slices.Concat(own, unfinishedFiles, unfinishedDirs, unfinishedRefs) {
		s.add(filepath.Join(r.GitDir, name))
	}
	shared := []string{
		"refs/heads", "refs/tags", "refs/remotes", stashRef, "logs/" + stashRef,
		"packed-refs", "reftable/tables.list", "config",
	}
	for _, name := range shared {
		s.add(filepath.Join(r.CommonDir, name))
	}
	for _, dir := range r.otherGitDirs() {
		for _, name := range append([]string{"HEAD", "reftable/tables.list"}, rebasedBranchFiles...) {
			s.add(filepath.Join(dir, name))
		}
	}
	return hex.EncodeToString(s.digest.Sum(nil)[:16])
}

// fileStat is what the system says of a path. Changed is the last time that it knows of any change.
type fileStat struct {
	isDir             bool
	inode             uint64
	size              int64
	modified, changed time.Time
}

type stamper struct {
	digest hash.Hash
	now    time.Time
}

// add takes in a file, or all files below a directory.
func (s stamper) add(path string) {
	stat, err := statOf(path)
	if err != nil {
		return
	}
	if stat.isDir {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			child := filepath.Join(path, entry.Name())
			if entry.Type()&os.ModeSymlink == 0 || !isDir(child) {
				s.add(child)
			}
		}
		return
	}
	fmt.Fprintln(s.digest, path, stat.inode, stat.size, stat.modified.UnixNano(), stat.changed.UnixNano())
	tick := fineTick
	if stat.changed.Nanosecond() == 0 {
		tick = coarseTick
	}
	if s.now.Sub(stat.changed).Abs() < tick {
		fmt.Fprintln(s.digest, rand.Text())
	}
}
