package placing

import (
	"cmp"
	"context"
	"slices"
	"time"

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
	// batchChanges is how many changes one transaction journals.
	batchChanges = 2000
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
	// Patience is how long it may copy files, or zero for as long as that takes.
	Patience time.Duration
	// BetweenTurns says that no turn is under way, so the rules of .unstitchignore and the copy of
	// git's store are brought up to date.
	BetweenTurns bool
	// Watch holds paths outside an attached project, which are saved with it until its turns have ended.
	Watch []string
	// Confirm and Since are as in [workspace.ScanOptions].
	Confirm bool
	Since   time.Time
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
	found := *scan.Difference
	if err := scan.CommitAhead(ctx); err != nil {
		return nil, err
	}
	return &found, pl.Store.Write(ctx, req.Process, scan.Commit)
}

// Scan is a difference that is still to be committed.
type Scan struct {
	*workspace.Difference
	// Index is what the workspace holds now.
	Index workspace.Index

	req   ScanRequest
	store *journal.Store
	site  tree.Site
	// state is the index's when the scan began.
	state    journal.ScanState
	newRules bool
	// unused holds the contents that only the old index named.
	unused []string

	saver *saver
}

// Scan is the first half of [Placer.Record], for a caller that holds the workspace's lock and
// has more to commit with the difference. W is nil if its directory has been removed.
func (pl *Placer) Scan(ctx context.Context, w *workspace.Workspace, req ScanRequest) (*Scan, error) {
	req.IndexOwner = cmp.Or(req.IndexOwner, req.Process)
	s := &Scan{req: req, store: pl.Store, saver: &saver{ctx: ctx, store: pl.Store, req: req}}
	var kept []string
	var copied int64
	// project is nil for a hosted agent.
	var project *manifest.Deployment
	err := pl.Store.Read(ctx, req.IndexOwner, func(tx *journal.Tx) error {
		s.state = tx.ScanState()
		s.Index = tx.ScanIndex()
		copied = tx.CopiedBytes()
		if tx.P.Attached != nil {
			project = tx.Deployed()
		}
		// A scan that was cut short, or one of another directory, leaves contents behind.
		if s.state.Loose || w != nil && s.state.Workspace != w.Path() {
			kept = tx.ScannedHashes()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var foreign workspace.Index
	// An attached project is the same one wherever it has been moved.
	if w != nil && s.state.Workspace != w.Path() && project == nil {
		foreign, s.Index = s.Index, workspace.Index{}
	}
	opts := s.options(ctx, pl, copied)
	if w == nil {
		s.site.Workspace = s.state.Workspace
		s.Difference = workspace.Gone(s.Index)
	} else if err := s.compare(ctx, w, opts); err != nil {
		return nil, err
	}
	if project != nil {
		outside := workspace.Outside{Project: pl.configOf(project), Watch: req.Watch, Forget: req.BetweenTurns && !req.InCall}
		if err := s.ScanOutside(ctx, s.Index, outside, opts); err != nil {
			return nil, err
		}
	}
	s.Apply(s.Index)
	for dir := range foreign {
		s.Listings[dir] = s.Index[dir]
	}
	s.unused = s.Index.Unused(slices.Concat(kept, s.Replaced))
	if s.First && (req.Run != 0 || req.InCall) {
		s.Unsaved = []tree.Unsaved{{Path: "./", Why: "not scanned beforehand"}}
	}
	return s, nil
}

func (s *Scan) compare(ctx context.Context, w *workspace.Workspace, opts workspace.ScanOptions) (err error) {
	s.site = w.Site()
	if s.req.BetweenTurns || s.req.Confirm || s.state.Generation == 0 {
		s.newRules = w.SkipRules() != s.state.Skip
		s.state.Skip = w.SkipRules()
	}
	opts.Skip = s.state.Skip
	s.Difference, err = w.Scan(ctx, s.Index, opts)
	return err
}

func (s *Scan) options(ctx context.Context, pl *Placer, copied int64) workspace.ScanOptions {
	room := pl.Room(copied)
	opts := workspace.ScanOptions{
		Saver:   s.saver,
		Saved:   pl.Blobs(ctx, nil),
		Room:    room.Bytes,
		Reserve: room.Reserve,
		Confirm: s.req.Confirm,
		Stores:  s.req.BetweenTurns,
		Since:   s.req.Since,
	}
	if s.req.Patience > 0 {
		opts.Deadline = time.Now().Add(s.req.Patience)
	}
	return opts
}

// CommitAhead is [Scan.InBatches] for a caller that ends with [Scan.Commit].
func (s *Scan) CommitAhead(ctx context.Context) error {
	return s.InBatches(ctx, func(tx *journal.Tx, site tree.Site, changes []tree.Change) {
		if s.req.Run != 0 && tx.IsOpen(s.req.Run) {
			process.FilesFound(tx, s.req.Run, site, changes, nil)
		}
	})
}

// InBatches journals all but the last few changes in short transactions, so that a command which
// makes very many files holds up nobody. After a kill the next scan finds them again, and
// [process.FilesFound] passes over those that it has.
func (s *Scan) InBatches(ctx context.Context, journalSome func(tx *journal.Tx, site tree.Site, changes []tree.Change)) error {
	if len(s.Changes) <= batchChanges {
		return nil
	}
	if err := s.saver.flush(); err != nil {
		return err
	}
	for len(s.Changes) > batchChanges {
		err := s.store.Write(ctx, s.req.Process, func(tx *journal.Tx) error {
			journalSome(tx, s.site, s.Changes[:batchChanges])
			return nil
		})
		if err != nil {
			return err
		}
		s.Changes = s.Changes[batchChanges:]
	}
	return nil
}

// Commit journals the difference and moves the index on, within a transaction of the scanned
// process. So each change is journaled once, whenever the program dies.
func (s *Scan) Commit(tx *journal.Tx) error {
	if s.req.Run != 0 && !tx.IsOpen(s.req.Run) {
		return fault.New(fault.InvalidState, "run %d of %s is not open, so it can take no changes", s.req.Run, tx.P.Name).
			WithHint("The next scan attributes them to a person.")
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
	owner.KeepScanned(s.saver.batch)
	journalChanges(s.site)
	for dir, listing := range s.Listings {
		owner.SetScanListing(dir, listing)
	}
	owner.ReleaseScanned(s.unused)
	if len(s.Listings) > 0 || s.state.Loose || s.newRules {
		owner.SetScanState(journal.ScanState{Workspace: s.site.Workspace, Generation: s.state.Generation + 1, Skip: s.state.Skip, At: time.Now().UTC()})
	}
	return nil
}

// LastScan returns when the index was last changed.
func (s *Scan) LastScan() time.Time { return s.state.At }
