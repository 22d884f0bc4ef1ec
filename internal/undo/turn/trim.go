package turn

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// HistorySize returns how many bytes a SQLite journal uses, apart from its copy of the attached
// programs' workspace as that is now.
func (rec Recorder) HistorySize(ctx context.Context) (int64, error) {
	agents, err := rec.Core.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return 0, err
	}
	return undo.Read(ctx, rec.Core, agents[0], func(tx *journal.Snapshot) (int64, error) {
		owner, _ := tx.Join(undo.ProjectIndexOwner(tx, agents))
		return tx.UsedBytes() - owner.ScannedBytes(), nil
	})
}

// HistoryExceeds reports whether [Recorder.HistorySize] is past a bound.
func (rec Recorder) HistoryExceeds(ctx context.Context, maxBytes int64) (bool, error) {
	agents, err := rec.Core.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return false, err
	}
	// The whole is quicker to measure than the history, and is seldom past the bound.
	whole, err := undo.Read(ctx, rec.Core, agents[0], func(tx *journal.Snapshot) (int64, error) { return tx.UsedBytes(), nil })
	if err != nil || whole <= maxBytes {
		return false, err
	}
	size, err := rec.HistorySize(ctx)
	return size > maxBytes, err
}

// Trim drops the attached programs' history that is older than an age, and then more until the
// rest is within a size. Nothing is archived, since that would take the same space.
func (rec Recorder) Trim(ctx context.Context, maxAge time.Duration, maxBytes int64) error {
	agents, err := rec.Core.AttachedAgents(ctx)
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
	return errors.Join(rec.trimToSize(ctx, agents[0], maxBytes), rec.Core.Store.SweepContent(ctx))
}

const trimActor = "the bound on history"

// sparedFor is how long the last copy of a deleted file outlasts the bound on size.
const sparedFor = 7 * 24 * time.Hour

// trimToSize goes through the turns, oldest first, and drops each that it may. Of one that holds a
// last copy, or comes after such a one in its session, it evicts only the old versions. The newest
// turn that changed anything stays whole.
func (rec Recorder) trimToSize(ctx context.Context, agent string, maxBytes int64) error {
	size, err := rec.HistorySize(ctx)
	if err != nil || size <= maxBytes {
		return err
	}
	numbers, err := undo.Read(ctx, rec.Core, agent, func(tx *journal.Snapshot) ([]int64, error) { return expendable(tx), nil })
	// Measuring costs more than dropping, so a long history is measured after every few turns.
	for step := len(numbers)/50 + 1; err == nil && size > maxBytes && len(numbers) > 0; {
		batch := numbers[:min(step, len(numbers))]
		numbers = numbers[len(batch):]
		for _, number := range batch {
			err = errors.Join(err, rec.shrink(ctx, agent, number))
		}
		if err == nil {
			size, err = rec.HistorySize(ctx)
		}
	}
	return err
}

// expendable returns, oldest first, the turns before the newest that has changes which stand.
func expendable(tx *journal.Snapshot) (numbers []int64) {
	var all []int64
	found := false
	for turn := range tx.Turns(journal.End) {
		if found {
			numbers = append(numbers, turn.Number)
		}
		all = append(all, turn.Number)
		found = found || rewind.ChangesStand(turn)
	}
	if !found && len(all) > 0 {
		numbers = all[1:]
	}
	slices.Reverse(numbers)
	return numbers
}

// shrink drops a turn, with the operations that follow it, or else evicts its old versions.
func (rec Recorder) shrink(ctx context.Context, agent string, number int64) error {
	var session string
	var keep int64
	droppable := false
	err := rec.Core.Store.Write(ctx, agent, func(tx *journal.Tx) error {
		turn, ok := tx.Turn(number)
		if !ok || turn.Session.P.Hold != nil || turn.Session.P.Placing != nil || turn.Runs[len(turn.Runs)-1].LastSeq == 0 {
			return nil
		}
		thread, _ := tx.Join(turn.Session.P.Name)
		first, last := turn.Runs[0], turn.Runs[len(turn.Runs)-1]
		end := thread.P.Head
		if next, ok := thread.Run(last.Number + 1); ok {
			end = next.FirstSeq - 1
		}
		spared := evictOldVersions(thread, span.Of(first.FirstSeq, end))
		session = thread.P.Name
		keep = thread.P.Runs - last.Number
		droppable = !spared && thread.RunFrom(thread.P.Horizon) == first.Number
		return nil
	})
	switch {
	case err != nil || !droppable:
	case keep == 0:
		_, err = rec.Core.Erase(ctx, session, trimActor, false)
	default:
		_, err = rec.Core.DropRuns(ctx, session, func(*journal.Snapshot) undo.PruneOptions { return undo.PruneOptions{KeepRuns: int(keep)} })
	}
	return err
}

// evictOldVersions frees the contents of some entries, but for the last copies among them. It
// reports whether there were any of those.
func evictOldVersions(tx *journal.Tx, entries span.Set) (spared bool) {
	changes := tx.Within(entries, record.TypeFileChange)
	lastCopies := map[string]bool{}
	for _, e := range changes {
		if change := journal.Data[record.FileChange](tx, e); isLastCopy(tx.Snapshot, e, change) {
			lastCopies[change.Path] = true
		}
	}
	for _, e := range changes {
		if !lastCopies[journal.Data[record.FileChange](tx, e).Path] {
			tx.Evict(e.Seq)
		}
	}
	return len(lastCopies) > 0
}

// isLastCopy reports whether a recent change deleted or emptied a file, or an operation overwrote
// one, and that has not been taken back.
func isLastCopy(tx *journal.Snapshot, e journal.Entry, change record.FileChange) bool {
	if !change.Before.IsFile() || time.Since(e.Timestamp) > sparedFor || tx.Dead()[record.Files].Has(cmp.Or(change.Operation, e.Seq)) {
		return false
	}
	if !change.After.IsFile() || change.After.Hash == tree.Hash(nil) {
		return true
	}
	previous, _ := tx.FileChangeBefore(change.Path, e.Seq)
	return change.Operation != 0 && (previous.Seq == 0 || journal.Data[record.FileChange](tx, previous).After != change.Before)
}
