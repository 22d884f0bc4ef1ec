package turn

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/journal"
)

// HistorySize returns how many bytes a SQLite journal uses, apart from its copy of the attached
// programs' workspace as that is now.
func (rec Recorder) HistorySize(ctx context.Context) (int64, error) {
	agents, err := rec.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return 0, err
	}
	return undo.Read(ctx, rec.Core, agents[0], func(tx *journal.Snapshot) (int64, error) {
		owner, _ := tx.Join(indexOwner(tx, agents))
		return tx.UsedBytes() - owner.ScannedBytes(), nil
	})
}

// Trim lets go of the attached programs' history that is older than an age, and then of the
// oldest until the rest is within a size. The last run is not let go for its size. Nothing
// is archived, since that would take the same space.
func (rec Recorder) Trim(ctx context.Context, maxAge time.Duration, maxBytes int64) error {
	agents, err := rec.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return err
	}
	threads, err := undo.Read(ctx, rec.Core, agents[0], func(tx *journal.Snapshot) (threads []*record.Process, _ error) {
		for _, thread := range slices.Backward(AttachedThreads(tx, agents, math.MaxInt32)) {
			if thread.P.Hold == nil && thread.P.Placing == nil {
				threads = append(threads, thread.P)
			}
		}
		return threads, nil
	})
	for len(threads) > 0 && err == nil && time.Since(threads[0].Attached.Heard) > maxAge {
		_, err = rec.Core.Erase(ctx, threads[0].Name, trimActor, false)
		threads = threads[1:]
	}
	for i := 0; i < len(threads) && err == nil; i++ {
		_, err = rec.Core.DropRuns(ctx, threads[i].Name, func(*journal.Snapshot) undo.PruneOptions { return undo.PruneOptions{OlderThan: maxAge} })
	}
	if err != nil {
		return err
	}
	return rec.trimToSize(ctx, threads, maxBytes)
}

const trimActor = "the bound on history"

// trimToSize takes threads, the oldest first.
func (rec Recorder) trimToSize(ctx context.Context, threads []*record.Process, maxBytes int64) error {
	oldestQuarter := func(tx *journal.Snapshot) undo.PruneOptions {
		kept := tx.P.Runs + 1 - tx.RunFrom(tx.P.Horizon)
		return undo.PruneOptions{KeepRuns: int(max(kept*3/4, 1))}
	}
	for len(threads) > 0 {
		size, err := rec.HistorySize(ctx)
		if err != nil || size <= maxBytes {
			return err
		}
		oldest := threads[0]
		dropped, err := rec.Core.DropRuns(ctx, oldest.Name, oldestQuarter)
		if err == nil && !dropped {
			threads = threads[1:]
			atWork := oldest.Open != nil && time.Since(oldest.Attached.Heard) < overdueAfter
			if len(threads) > 0 && !atWork {
				_, err = rec.Core.Erase(ctx, oldest.Name, trimActor, false)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
