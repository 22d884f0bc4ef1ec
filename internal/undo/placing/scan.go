package placing

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// A scan saves contents in transactions of this size, so that it holds up no other writer
// for long.
const (
	batchFiles = 8192
	batchBytes = 16 << 20
)

// ScanRequest asks what has changed in a process's workspace since its last scan.
type ScanRequest struct {
	Process string
	// Run is the open run that made the changes. With zero they are a person's, and no
	// operation undoes them.
	Run int64
	// InCall says that a command was at work, although the request names no run.
	InCall bool
	// IndexOwner is the process that keeps the index and its contents, if that is another.
	// Processes that share a workspace can share an index, and so one first scan.
	IndexOwner string
	// Progress is told how many files have been saved so far, every few thousand.
	Progress func(files int)
}

// Record scans a process's workspace, and journals the difference as already on disk. Call it
// with no run before a command, and with the command's run after it.
func (pl *Placer) Record(ctx context.Context, req ScanRequest) (*workspace.Difference, error) {
	var d *manifest.Deployment
	err := pl.Store.Read(ctx, req.Process, func(tx *journal.Tx) (err error) {
		d, err = tx.Deployment(tx.P.Deployment)
		return err
	})
	if err != nil {
		return nil, err
	}
	w, err := pl.Workspace(d)
	if err != nil {
		return nil, err
	}
	defer func() { _ = w.Close() }()
	unlock, err := pl.Lock(ctx, w)
	if err != nil {
		return nil, err
	}
	defer unlock()
	scan, err := pl.Scan(ctx, w, req)
	if err != nil {
		return nil, err
	}
	return scan.Difference, pl.Store.Write(ctx, req.Process, scan.Commit)
}

// Scan is a difference that is still to be committed.
type Scan struct {
	*workspace.Difference
	// Ignored names the directories that it did not look into.
	Ignored []string

	req   ScanRequest
	store *journal.Store
	site  tree.Site
	// state is the index's when the scan began.
	state journal.ScanState
	// unused holds the contents that only the old index named.
	unused []string

	mu           sync.Mutex
	batch        []journal.PackedBlob
	bytes, saved int
}

// Scan is the first half of [Placer.Record], for a caller that holds the workspace's lock and
// has more to commit with the difference.
func (pl *Placer) Scan(ctx context.Context, w *workspace.Workspace, req ScanRequest) (*Scan, error) {
	req.IndexOwner = cmp.Or(req.IndexOwner, req.Process)
	s := &Scan{req: req, store: pl.Store, site: w.Site()}
	var index workspace.Index
	var kept []string
	err := pl.Store.Read(ctx, req.IndexOwner, func(tx *journal.Tx) error {
		s.state, index = tx.ScanState(), tx.ScanIndex()
		// A scan that was cut short, or one of another directory, leaves contents behind.
		if s.state.Loose || s.state.Workspace != w.Path() {
			kept = tx.ScannedHashes()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var foreign workspace.Index
	if s.state.Workspace != w.Path() {
		foreign, index = index, workspace.Index{}
	}
	save := func(hash string, content []byte, previous string) error {
		return s.save(ctx, journal.PackBlob(hash, content, previous))
	}
	s.Difference, err = w.Scan(ctx, index, workspace.ScanOptions{Save: save, KeepTracking: req.Run != 0 || req.InCall})
	if err != nil {
		return nil, err
	}
	s.Apply(index)
	s.Ignored = index.IgnoredDirs()
	for dir := range foreign {
		s.Listings[dir] = index[dir]
	}
	s.unused = index.Unused(slices.Concat(kept, s.Replaced))
	if s.First && (req.Run != 0 || req.InCall) {
		s.Unsaved = []tree.Unsaved{{Path: "./", Why: "not scanned beforehand"}}
	}
	return s, nil
}

// save adds content to the batch, and stores a batch that is full. The last one is stored
// by Commit.
func (s *Scan) save(ctx context.Context, blob journal.PackedBlob) error {
	full := s.add(blob)
	if full == nil {
		return nil
	}
	err := s.store.Write(ctx, s.req.IndexOwner, func(tx *journal.Tx) error {
		state := tx.ScanState()
		state.Loose = true
		tx.SetScanState(state)
		tx.KeepScanned(full)
		return nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saved += len(full)
	if err == nil && s.req.Progress != nil {
		s.req.Progress(s.saved)
	}
	return err
}

func (s *Scan) add(blob journal.PackedBlob) (full []journal.PackedBlob) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batch = append(s.batch, blob)
	s.bytes += blob.Size()
	if len(s.batch) == batchFiles || s.bytes >= batchBytes {
		full, s.batch, s.bytes = s.batch, nil, 0
	}
	return full
}

// Commit journals the difference and moves the index on, within a transaction of the scanned
// process. So each change is journaled once, whenever the program dies.
func (s *Scan) Commit(tx *journal.Tx) error {
	if s.req.Run != 0 && !tx.IsOpen(s.req.Run) {
		return fault.New(fault.InvalidState, "run %d of %s is not open, so it can take no changes", s.req.Run, tx.P.Name).
			WithHint("The next scan puts them down to a person.")
	}
	return s.CommitWith(tx, func(site tree.Site) {
		if s.req.Run == 0 {
			process.EditsFound(tx, s.Changes)
		} else {
			process.FilesFound(tx, s.req.Run, site, s.Changes, s.Unsaved)
		}
	})
}

// CommitWith is Commit for a caller that journals the difference itself.
func (s *Scan) CommitWith(tx *journal.Tx, journalChanges func(tree.Site)) error {
	owner, ok := tx.Join(s.req.IndexOwner)
	if !ok || owner.ScanState().Generation != s.state.Generation {
		return fault.New(fault.Unavailable, "another scan of %s ended while this one ran", s.site.Workspace).WithHint("Try again.")
	}
	owner.KeepScanned(s.batch)
	journalChanges(s.site)
	for dir, listing := range s.Listings {
		owner.SetScanListing(dir, listing)
	}
	owner.ReleaseScanned(s.unused)
	if len(s.Listings) > 0 || s.state.Loose {
		owner.SetScanState(journal.ScanState{Workspace: s.site.Workspace, Generation: s.state.Generation + 1})
	}
	return nil
}
