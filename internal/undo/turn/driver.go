package turn

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/journal"
)

// lockFile, in the data directory, is locked for as long as an operation's program lives. A
// hold that is found while the file is free is that of an operation which was killed.
const lockFile = "operation.lock"

const lockPoll = 10 * time.Millisecond

func (rec Recorder) lock() *flock.Flock { return flock.New(filepath.Join(rec.Core.DataDir, lockFile)) }

// Drive is the driver of an attached project's operations. They take turns, and need no host.
func (rec Recorder) Drive(ctx context.Context, op undo.Operation) error {
	if rec.Core.DataDir == "" {
		return fault.New(fault.MissingField, "an attached project's operations need a data directory").WithHint("Give the host one.")
	}
	lock := rec.lock()
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		return err
	}
	defer func() { _ = lock.Close() }()
	if err := rec.abandonAll(ctx); err != nil {
		return err
	}
	if err := errors.Join(rec.noteRemoval(ctx), rec.scanCalls(ctx)); err != nil {
		return err
	}
	if err := rec.Core.Drive(ctx, op); err != nil {
		// What has been committed is finished, although the caller may have gone.
		return errors.Join(err, rec.abandonAll(context.WithoutCancel(ctx)))
	}
	// The operation stands either way, and the next scan does the same work.
	_ = rec.scanPlaced(ctx, op.Name)
	return nil
}

// placedPatience is how long the scan after an operation copies files.
const placedPatience = time.Second

// scanPlaced brings the saved copy of the project up to what operations have put in place.
// Otherwise no scan would miss a restored file that is deleted before the next one.
func (rec Recorder) scanPlaced(ctx context.Context, name string) error {
	agents, err := rec.Core.AttachedAgents(ctx)
	if err != nil {
		return err
	}
	due, err := undo.Read(ctx, rec.Core, name, func(tx *journal.Snapshot) (bool, error) {
		owner, _ := tx.Join(undo.ProjectIndexOwner(tx, agents))
		return len(placedSince(tx, owner.ScanState().At)) > 0, nil
	})
	if err != nil || !due {
		return err
	}
	return rec.scan(ctx, scanRequest{agent: record.AgentOf(name), patience: placedPatience}, journalAll)
}

// Recover clears up after an operation that was killed, if there is one.
func (rec Recorder) Recover(ctx context.Context) error {
	unfinished, err := rec.unfinished(ctx)
	if err != nil || len(unfinished) == 0 {
		return err
	}
	lock := rec.lock()
	free, err := lock.TryLock()
	if err != nil || !free {
		return err
	}
	defer func() { _ = lock.Close() }()
	return rec.abandonAll(ctx)
}

// CatchUp brings the journal up to date for a command: it recovers, and journals what the calls
// in flight have changed so far. An interrupted call may never report its end.
func (rec Recorder) CatchUp(ctx context.Context) error {
	if err := rec.Recover(ctx); err != nil {
		return err
	}
	if err := rec.noteRemoval(ctx); err != nil {
		return err
	}
	return rec.scanCalls(ctx)
}

func (rec Recorder) scanCalls(ctx context.Context) error {
	due, err := rec.hasCallsInFlight(ctx)
	if err != nil || !due {
		return err
	}
	agents, err := rec.Core.AttachedAgents(ctx)
	if err != nil {
		return err
	}
	return rec.scan(ctx, scanRequest{agent: agents[0]}, journalAll)
}

func (rec Recorder) hasCallsInFlight(ctx context.Context) (bool, error) {
	agents, err := rec.Core.AttachedAgents(ctx)
	if err != nil || len(agents) == 0 {
		return false, err
	}
	return undo.Read(ctx, rec.Core, agents[0], func(tx *journal.Snapshot) (bool, error) { return len(claims(tx, agents)) > 0, nil })
}

func (rec Recorder) unfinished(ctx context.Context) ([]record.Process, error) {
	busy, err := rec.Core.Store.Busy(ctx)
	return slices.DeleteFunc(busy, func(p record.Process) bool { return p.Attached == nil || p.Hold == nil && p.Placing == nil }), err
}

// abandonAll is for the holder of the lock.
func (rec Recorder) abandonAll(ctx context.Context) error {
	unfinished, err := rec.unfinished(ctx)
	for _, p := range unfinished {
		err = errors.Join(err, rec.Core.Abandon(ctx, &p))
	}
	return err
}
