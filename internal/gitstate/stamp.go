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

	"golang.org/x/sys/unix"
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

type stamper struct {
	digest hash.Hash
	now    time.Time
}

// add takes in a file, or all files below a directory.
func (s stamper) add(path string) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			child := filepath.Join(path, entry.Name())
			if entry.Type()&os.ModeSymlink == 0 || !isDir(child) {
				s.add(child)
			}
		}
		return
	}
	fmt.Fprintln(s.digest, path, stat.Ino, stat.Size, stat.Mtim.Nano(), stat.Ctim.Nano())
	tick := fineTick
	if stat.Ctim.Nsec == 0 {
		tick = coarseTick
	}
	if s.now.Sub(time.Unix(stat.Ctim.Unix())).Abs() < tick {
		fmt.Fprintln(s.digest, rand.Text())
	}
}
