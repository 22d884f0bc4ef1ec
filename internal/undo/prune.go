package undo

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/unstitch-dev/unstitch/internal/datadir"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/journal"
)

// PruneOptions bounds the history. A run goes once it is past every bound that is set.
type PruneOptions struct {
	OlderThan time.Duration
	KeepRuns  int
	DryRun    bool
}

// Pruned is what pruning removed, or would.
type Pruned struct {
	// Runs counts those that stop being targets.
	Runs    int64 `json:"runs"`
	Entries int64 `json:"entries"`
	// Blobs and Archive are not set by a dry run.
	Blobs   int64  `json:"blobs_freed"`
	Archive string `json:"archive,omitempty"`
	// Threads counts those that had something to prune. The figures above include theirs, and
	// each has an archive of its own, in the same directory.
	Threads int64 `json:"threads,omitempty"`
}

// cut is a planned pruning.
type cut struct {
	Pruned
	horizon int64
	entries span.Set
	// process is the one that was planned on.
	process *record.Process
}

// ErrNoArchive refuses to prune on a host that has no place for archives.
func ErrNoArchive() error {
	return fault.New(fault.MissingField, "pruning archives what it removes, and this host has no data directory").WithHint("Give it one.")
}

// Prune lets go of old history, after writing it to an archive in the data directory.
// It changes neither the view nor the effects, and keeps all that a rewind to any
// remaining target needs.
func (c *Core) Prune(ctx context.Context, name string, opts PruneOptions) (Pruned, error) {
	switch {
	case opts.OlderThan < 0 || opts.KeepRuns < 0 || opts.OlderThan == 0 && opts.KeepRuns == 0:
		return Pruned{}, fault.New(fault.InvalidField, "pruning needs an age or a number of runs to keep, above zero")
	case c.DataDir == "" && !opts.DryRun:
		return Pruned{}, ErrNoArchive()
	}
	job, end := c.StartJob("prune", name)
	defer end()
	if !opts.DryRun {
		if _, err := c.Store.FinishPruning(ctx, name, job.Report); err != nil {
			return Pruned{}, err
		}
	}
	planned, err := Read(ctx, c, name, func(tx *journal.Snapshot) (cut, error) {
		planned := cut{process: tx.P}
		planned.horizon, planned.Runs = horizon(tx, opts)
		if planned.Runs == 0 {
			return planned, nil
		}
		planned.entries = tx.Prunable(planned.horizon)
		planned.Entries = planned.entries.Len()
		if opts.DryRun {
			return planned, nil
		}
		planned.Archive = filepath.Join(c.DataDir, "archive", fmt.Sprintf("%s-%.8s-before-%d.jsonl.gz", tx.P.Name, tx.P.UUID.String(), planned.horizon))
		return planned, archive(tx, planned)
	})
	if err != nil || planned.Archive == "" {
		return planned.Pruned, err
	}
	err = c.Change(ctx, name, func(tx *journal.Tx) error {
		if p := tx.P; p.Hold != nil || p.Rewinds != planned.process.Rewinds || p.Horizon != planned.process.Horizon {
			return fault.New(fault.RewindBusy, "%s was being rewound or pruned meanwhile", name).WithHint("Nothing was removed. Try again.")
		}
		planned.Blobs = tx.Prune(planned.horizon, planned.entries, planned.Archive)
		return nil
	})
	if err != nil {
		return planned.Pruned, err
	}
	// The horizon has moved, so the rest is worth doing although the caller has gone.
	freed, err := c.Store.FinishPruning(c.lifetime, name, job.Report)
	planned.Blobs += freed
	return planned.Pruned, err
}

// ResumePruning removes, in the background, what a prune that was killed has left.
func (c *Core) ResumePruning(name string) {
	c.Go(func(ctx context.Context) {
		_, err := c.Store.FinishPruning(ctx, name, func(int64, int64) {})
		if err != nil && ctx.Err() == nil {
			c.Log.Warn("cannot finish a prune, which the next one will", "process", name, "error", err)
		}
	})
}

// horizon returns the first entry that stays a target, which is never inside a run,
// and how many more runs that leaves behind.
func horizon(tx *journal.Snapshot, opts PruneOptions) (seq, runs int64) {
	p := tx.P
	keep, seq := p.Runs+1, p.Head+1
	if opts.KeepRuns > 0 {
		keep = max(p.Runs-int64(opts.KeepRuns)+1, 1)
	}
	if e, ok := tx.FindTime(time.Now().Add(-opts.OlderThan)); ok && opts.OlderThan > 0 {
		keep, seq = min(keep, tx.RunFrom(e.Seq)), e.Seq
	}
	if p.Open != nil {
		keep = min(keep, p.Open.Number)
	}
	if p.Placing != nil {
		keep = min(keep, tx.RunFrom(p.Placing.First)-1)
	}
	if run, ok := tx.Run(keep); ok {
		seq = min(seq, run.FirstSeq)
	}
	return seq, max(keep-tx.RunFrom(p.Horizon), 0)
}

func archive(tx *journal.Snapshot, c cut) error {
	err := os.MkdirAll(filepath.Dir(c.Archive), 0o700)
	var f *os.File
	if err == nil {
		f, err = os.CreateTemp(filepath.Dir(c.Archive), datadir.PartialPattern)
	}
	if err == nil {
		zipped := gzip.NewWriter(f)
		if err = errors.Join(tx.Archive(zipped, c.entries), zipped.Close(), f.Sync(), f.Close()); err == nil {
			err = os.Rename(f.Name(), c.Archive)
		}
		if err != nil {
			err = errors.Join(err, os.Remove(f.Name()))
		}
	}
	if err != nil && fault.As(err) == nil {
		return fault.New(fault.Unavailable, "cannot write the archive: %v", err).WithHint("Nothing was removed. Check the data directory's space.")
	}
	return err
}

// Retain applies a manifest's retention. Pruning reads all that was kept before, so
// runs gather first: a tenth of those that stay, and a hundredth of all.
func (c *Core) Retain(ctx context.Context, p *record.Process, r manifest.Retention) error {
	if r == (manifest.Retention{}) || p.Hold != nil {
		return nil
	}
	opts := PruneOptions{OlderThan: r.MaxAge, KeepRuns: r.MaxRuns}
	due, err := Read(ctx, c, p.Name, func(tx *journal.Snapshot) (bool, error) {
		seq, runs := horizon(tx, opts)
		return runs > max((tx.P.Runs+1-tx.RunFrom(seq))/10, tx.P.Runs/100), nil
	})
	if due {
		_, err = c.Prune(ctx, p.Name, opts)
	}
	return err
}

// DropRuns is Prune with no archive.
func (c *Core) DropRuns(ctx context.Context, name string, bound func(*journal.Snapshot) PruneOptions) (dropped bool, err error) {
	err = c.Store.Write(ctx, name, func(tx *journal.Tx) error {
		seq, runs := horizon(tx.Snapshot, bound(tx.Snapshot))
		dropped = runs > 0 && tx.P.Hold == nil
		if dropped {
			tx.Prune(seq, tx.Prunable(seq), "")
		}
		return nil
	})
	if err == nil {
		_, err = c.Store.FinishPruning(ctx, name, func(int64, int64) {})
	}
	return dropped, err
}
