package workspace

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// maxScanned is how many paths a scan looks at.
const maxScanned = 1_000_000

// ScanOptions adjusts Scan.
type ScanOptions struct {
	// Save is given each content that the index did not have at its path. It is called from
	// several goroutines, and an error ends the scan.
	// Previous is the hash of what the index had there, if anything.
	Save func(hash string, content []byte, previous string) error
	// KeepTracking goes on saving what was saved before and is ignored now. So a command
	// cannot hide its changes by editing .gitignore.
	KeepTracking bool
}

// Difference is what a scan found. Its lists are sorted by path.
type Difference struct {
	// First reports that there was no index to compare with, so that no change is known.
	First   bool
	Changes []tree.Change
	// Unsaved holds the paths that changed, and that Changes cannot bring back.
	Unsaved []tree.Unsaved
	// Listings holds the directories whose part of the index changed. One that is gone is nil.
	Listings Index
	// Replaced holds the hashes that left some path. Another may still have them.
	Replaced []string
}

// Apply brings an index up to date.
func (d *Difference) Apply(index Index) {
	maps.Copy(index, d.Listings)
	maps.DeleteFunc(index, func(_ string, listing []byte) bool { return listing == nil })
}

// scanner compares the disk with an index, some directories at a time.
type scanner struct {
	ScanOptions
	ctx     context.Context
	w       *Workspace
	index   Index
	started time.Time
	workers *errgroup.Group
	paths   atomic.Int64

	mu    sync.Mutex
	found Difference
}

// Scan finds what has changed since an index was made. It reads only the files whose stat
// differs, heeds .gitignore, follows no symlink, and writes nothing.
func (w *Workspace) Scan(ctx context.Context, index Index, opts ScanOptions) (*Difference, error) {
	info, err := w.root.Lstat(".")
	if err != nil {
		return nil, unavailable(w.Path(), err)
	}
	s := &scanner{ScanOptions: opts, w: w, index: index, started: time.Now(), found: Difference{Listings: Index{}}}
	s.workers, s.ctx = errgroup.WithContext(ctx)
	s.workers.SetLimit(2 * runtime.GOMAXPROCS(0))
	_, known := index["."]
	s.found.First = !known
	root, entries, err := walked{".", w.root, info}.readDir()
	if err != nil {
		return nil, unavailable(w.Path(), err)
	}
	top := &scannedDir{scanner: s, path: ".", root: root, quiet: !known}
	s.workers.Go(func() error { return top.scan(entries) })
	if err := s.workers.Wait(); err != nil {
		return nil, err
	}
	slices.SortFunc(s.found.Changes, byPath)
	slices.SortFunc(s.found.Unsaved, func(a, b tree.Unsaved) int { return cmp.Compare(a.Path, b.Path) })
	return &s.found, nil
}

// count notes more paths, and fails if the scan should not go on.
func (s *scanner) count(paths int) error {
	if s.paths.Add(int64(paths)) > maxScanned {
		return fault.New(fault.TooLarge, "the workspace %s has over %d paths, too many to scan", s.w.Path(), maxScanned).
			WithHint("List what need not be saved in a .gitignore, or choose a smaller workspace.")
	}
	return s.ctx.Err()
}

func (s *scanner) note(add func(*Difference)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	add(&s.found)
}

func (s *scanner) setListing(dir string, listing []byte) {
	old, known := s.index[dir]
	if !known || listing == nil || !bytes.Equal(old, listing) {
		s.note(func(d *Difference) { d.Listings[dir] = listing })
	}
}

// forget takes all that is under a directory out of the index. Deleted says that it has left
// the disk too, rather than just our sight.
func (s *scanner) forget(dir string, deleted bool) {
	for _, old := range decodeListing(s.index[dir]) {
		name, before := dir+"/"+old.name, old.version()
		s.note(func(d *Difference) {
			if before.IsFile() {
				d.Replaced = append(d.Replaced, before.Hash)
			}
			if deleted && old.saved() {
				d.Changes = append(d.Changes, tree.Change{Path: name, Before: before})
			} else if deleted {
				d.Unsaved = append(d.Unsaved, unsaved(name, &old))
			}
		})
		if old.savedDir() {
			s.forget(name, deleted)
		}
	}
	s.setListing(dir, nil)
}

func unsaved(name string, e *indexed) tree.Unsaved {
	if e.Mode.IsDir() {
		name += "/"
	}
	return tree.Unsaved{Path: string(bytes.ToValidUTF8([]byte(name), []byte("\uFFFD"))), Why: e.omitted.String()}
}
