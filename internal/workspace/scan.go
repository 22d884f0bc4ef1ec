package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/gitstate"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// maxScanned is how many paths a scan looks at.
const maxScanned = 1_000_000

// Saver keeps what a scan reads. It is called from several goroutines, and an error ends the scan.
type Saver interface {
	// Save keeps content that the index did not have at its path. Previous is the hash of what
	// the index had there, if anything.
	Save(hash string, content []byte, previous string) error
	// SaveLarge copies a file, and returns its hash. If ctx ends, a later call with the same
	// resume goes on from there.
	SaveLarge(ctx context.Context, file *os.File, resume string) (hash string, err error)
	// SaveHardLink keeps a hard link to the file at a path, and reports false if it cannot.
	SaveHardLink(path, hash string) (bool, error)
}

// ScanOptions adjusts Scan.
type ScanOptions struct {
	Saver
	// Saved gives what earlier scans have saved.
	Saved Blobs
	// Room is how many bytes may be copied, and Reserve how many more for the small files that
	// have changed since the last scan.
	Room, Reserve int64
	// Deadline is when copying stops, unless it is zero. The next scan goes on from there.
	Deadline time.Time
	// Skip is the text of .unstitchignore that is in force.
	Skip string
	// Confirm lets the rules take away what is saved already. It is for a person to ask for.
	Confirm bool
	// Stores brings the copies of git's store and its like up to date. Without it they stay as
	// they were, so that one which a turn removes comes back as it was before that turn.
	Stores bool
	// Since is when the oldest call in flight began, or zero.
	Since time.Time

	// whole is the project's index, in a scan of a path outside it. A file may have come from there.
	whole Index
}

// Difference is what a scan found. Its lists are sorted by path.
type Difference struct {
	// First reports that there was no index to compare with, so that no change is known.
	First   bool
	Changes []tree.Change
	// Times holds when each change was made, by path. A deletion has its directory's time, and
	// git's state the time at which HEAD last moved.
	Times map[string]time.Time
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

// scanner compares the disk with an index. It walks some directories at a time, and saves small
// files on its way. Then it saves the others, the smallest first, and last it compares.
type scanner struct {
	ScanOptions
	ctx       context.Context
	w         *Workspace
	index     Index
	skipRules ignoreRules
	started   time.Time
	workers   *errgroup.Group
	// sums is [Index.sums], for the scans that need it.
	sums func() map[[sha256.Size]byte]bool
	// secretLines is [scanner.loadSecretLines], likewise.
	secretLines func() [][][]byte

	paths, room, reserve atomic.Int64

	// mu guards the three lists while the walk lasts.
	mu        sync.Mutex
	differing []*scannedDir
	waiting   []waitingFile
	repos     []*repository

	found Difference
}

func newScanner(index Index) *scanner {
	_, known := index["."]
	return &scanner{
		index:   index,
		started: time.Now(),
		sums:    sync.OnceValue(index.sums),
		found:   Difference{First: !known, Listings: Index{}, Times: map[string]time.Time{}},
	}
}

// Scan finds what has changed since an index was made. It reads only the files whose stat
// differs, follows no symlink, and writes nothing in the workspace.
func (w *Workspace) Scan(ctx context.Context, index Index, opts ScanOptions) (*Difference, error) {
	s := newScanner(index)
	s.ScanOptions = opts
	s.w = w
	if opts.whole != nil {
		s.sums = sync.OnceValue(opts.whole.sums)
	}
	s.secretLines = sync.OnceValue(s.loadSecretLines)
	s.skipRules = ignoreRules{}.with(".", opts.Skip)
	s.room.Store(opts.Room)
	s.reserve.Store(opts.Reserve)
	if err := s.walk(ctx); err != nil {
		return nil, err
	}
	if err := s.saveWaiting(); err != nil {
		return nil, err
	}
	s.compareAll()
	if err := s.scanRepositories(); err != nil {
		return nil, err
	}
	return s.difference(), nil
}

// Gone is the scan of a workspace whose directory has been removed.
func Gone(index Index) *Difference {
	s := newScanner(index)
	s.forget(".", true)
	s.forgetRepositories()
	s.found.Listings["."] = []byte{}
	return s.difference()
}

func (s *scanner) walk(ctx context.Context) error {
	info, err := s.w.root.Lstat(".")
	if err != nil {
		return unavailable(s.w.Path(), err)
	}
	root, entries, err := walked{".", s.w.root, info}.readDir()
	if err != nil {
		return unavailable(s.w.Path(), err)
	}
	s.ctx = ctx
	s.workers = new(errgroup.Group)
	s.workers.SetLimit(2 * runtime.GOMAXPROCS(0))
	top := &scannedDir{scanner: s, path: ".", root: root, modified: info.ModTime(), quiet: s.found.First}
	if s.w.only != "" {
		entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return e.Name() != s.w.only })
		top.protected = true
	} else if repo, ok := gitstate.Enclosing(s.w.Path()); ok {
		top.enterRepository(repo)
	}
	s.workers.Go(func() error { return top.scan(entries) })
	return s.workers.Wait()
}

func (s *scanner) difference() *Difference {
	slices.SortFunc(s.found.Changes, byPath)
	slices.SortFunc(s.found.Unsaved, func(a, b tree.Unsaved) int { return cmp.Compare(a.Path, b.Path) })
	return &s.found
}

// count notes more paths, and fails if the scan should not go on.
func (s *scanner) count(paths int) error {
	if s.paths.Add(int64(paths)) > maxScanned {
		return fault.New(fault.TooLarge, "the workspace %s has over %d paths, too many to scan", s.w.Path(), maxScanned).
			WithHint("List what need not be saved in %s, or choose a smaller workspace.", skipFile)
	}
	return s.ctx.Err()
}
