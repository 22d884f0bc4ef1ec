package engine

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// HistorySize returns how many bytes a SQLite journal uses, apart from its copy of the attached
// programs' workspace as that is now.
func (e *Engine) HistorySize(ctx context.Context) (int64, error) {
	agents, err := e.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return 0, err
	}
	return Read(ctx, e, agents[0], func(tx *journal.Snapshot) (int64, error) {
		owner, _ := tx.Join(indexOwner(tx, agents))
		return tx.UsedBytes() - owner.ScannedBytes(), nil
	})
}

// Trim lets go of the attached programs' history that is older than an age, and then of the
// oldest until the rest is within a size. The last run is not let go for its size. Nothing
// is archived, since that would take the same space.
func (e *Engine) Trim(ctx context.Context, maxAge time.Duration, maxBytes int64) error {
	agents, err := e.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return err
	}
	threads, err := Read(ctx, e, agents[0], func(tx *journal.Snapshot) (threads []*record.Process, _ error) {
		for _, thread := range slices.Backward(AttachedThreads(tx, agents, math.MaxInt32)) {
			if thread.P.Hold == nil && thread.P.Placing == nil {
				threads = append(threads, thread.P)
			}
		}
		return threads, nil
	})
	for len(threads) > 0 && err == nil && time.Since(threads[0].Attached.Heard) > maxAge {
		_, err = e.Erase(ctx, threads[0].Name, trimActor, false)
		threads = threads[1:]
	}
	for i := 0; i < len(threads) && err == nil; i++ {
		_, err = e.dropRuns(ctx, threads[i].Name, func(*journal.Snapshot) PruneOptions { return PruneOptions{OlderThan: maxAge} })
	}
	if err != nil {
		return err
	}
	return e.trimToSize(ctx, threads, maxBytes)
}

const trimActor = "the bound on history"

// trimToSize takes threads, the oldest first.
func (e *Engine) trimToSize(ctx context.Context, threads []*record.Process, maxBytes int64) error {
	oldestQuarter := func(tx *journal.Snapshot) PruneOptions {
		kept := tx.P.Runs + 1 - tx.RunFrom(tx.P.Horizon)
		return PruneOptions{KeepRuns: int(max(kept*3/4, 1))}
	}
	for len(threads) > 0 {
		size, err := e.HistorySize(ctx)
		if err != nil || size <= maxBytes {
			return err
		}
		oldest := threads[0]
		dropped, err := e.dropRuns(ctx, oldest.Name, oldestQuarter)
		if err == nil && !dropped {
			threads = threads[1:]
			atWork := oldest.Open != nil && time.Since(oldest.Attached.Heard) < overdueAfter
			if len(threads) > 0 && !atWork {
				_, err = e.Erase(ctx, oldest.Name, trimActor, false)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropRuns is Prune with no archive.
func (e *Engine) dropRuns(ctx context.Context, name string, bound func(*journal.Snapshot) PruneOptions) (dropped bool, err error) {
	err = e.Store.Write(ctx, name, func(tx *journal.Tx) error {
		seq, runs := horizon(tx.Snapshot, bound(tx.Snapshot))
		dropped = runs > 0 && tx.P.Hold == nil
		if dropped {
			tx.Prune(seq, tx.Prunable(seq), "")
		}
		return nil
	})
	if err == nil {
		_, err = e.Store.FinishPruning(ctx, name, func(int64, int64) {})
	}
	return dropped, err
}
