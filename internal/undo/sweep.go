package undo

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// sweepTime is how long one step of an operation across threads begins new work.
	sweepTime = 5 * time.Second
	// sweepGrace is how long it waits for runs in flight once the request's own time to wait is used up.
	sweepGrace = 5 * time.Second
	// sweepWidth is how many threads it changes at once.
	sweepWidth = 16
	// busyPoll is how often it looks at the busy ones.
	busyPoll = 100 * time.Millisecond
)

// sweep is one step of an operation across threads. All that it knows comes from the journal, so a
// step that is killed loses nothing.
type sweep struct {
	core   *Core
	by     Attempt
	whole  Operation
	cutoff time.Time
	// part is the request that each thread gets, and names holds those that it may concern.
	part  wire.Request
	names []string
	// until is when it stops beginning new work, and overtime says that some was left for that.
	until    time.Time
	overtime atomic.Bool
}

// stage is how far a thread has got.
type stage int

const (
	// finished is for one that has answered, or that the operation does not concern.
	finished stage = iota
	unchanged
	// changed is for one that is still held, until its effects are reversed.
	changed
)

// ApplyToThreads takes an operation across threads further, for a few seconds or until it has only
// busy threads left and has waited for those. After the last thread it records the result.
func (c *Core) ApplyToThreads(ctx context.Context, by Attempt, op Operation, before wire.Progress) (wire.Progress, error) {
	s := &sweep{core: c, by: by, whole: op, cutoff: before.Cutoff}
	if err := s.read(ctx, s.findThreads); err != nil {
		return before, err
	}
	if err := s.run(ctx); err != nil {
		return before, err
	}
	var progress wire.Progress
	err := s.read(ctx, func(tx *journal.Snapshot) error {
		progress = s.progress(tx)
		return nil
	})
	if err != nil || !progress.Done {
		return progress, err
	}
	return progress, c.Write(ctx, op.Name, func(tx *journal.Tx) error {
		whole := across{Ticket: op.Ticket + wire.PartSuffix, Failed: progress.Failed, Newer: s.countNewer(tx.Snapshot), Pruned: countPruned(tx.Snapshot, op.Request)}
		whole.Plan.Operation = op.Request.Operation
		again := tx.Receipt(acrossReceipt(op.ID), nil)
		tx.PutReceipt(acrossReceipt(op.ID), whole)
		if !again {
			announceAcross(tx, op)
		}
		tx.PutReceipt(meaningReceipt(acrossReceipt(op.ID)), rewind.Meaning(op.Request))
		return nil
	})
}

func (s *sweep) read(ctx context.Context, fn func(*journal.Snapshot) error) error {
	return s.core.Store.Read(ctx, s.whole.Name, func(tx *journal.Tx) error { return fn(tx.Snapshot) })
}

func (s *sweep) findThreads(tx *journal.Snapshot) (err error) {
	if s.whole.Request.Operation == wire.Compensate {
		s.part = asPart(s.whole.Request)
		tx.Receipt(coveredReceipt(s.whole.ID), &s.names)
		return nil
	}
	var members []journal.Member
	s.part, members, err = partOf(tx, s.whole.Request, s.cutoff)
	for _, member := range members {
		s.names = append(s.names, member.Name)
	}
	return err
}

// operation returns one thread's part.
func (s *sweep) operation(name string) Operation {
	return Operation{ID: s.whole.ID, Name: name, Ticket: s.whole.Ticket + wire.PartSuffix, Request: s.part}
}

func (s *sweep) stageOf(member *journal.Snapshot) stage {
	op := s.operation(member.P.Name)
	holds := process.Holds(member.P, op.ID, op.Ticket)
	applied := member.Receipt(op.ID, nil)
	switch {
	case member.Receipt(op.Ticket, nil):
		return finished
	case holds && (applied || op.Request.Operation == wire.Compensate && member.P.Open == nil):
		return changed
	case holds || !applied && concerns(member, s.part):
		return unchanged
	}
	return finished
}

// at returns the threads that are at a stage.
func (s *sweep) at(tx *journal.Snapshot, want stage) (names []string) {
	for _, name := range s.names {
		if member, ok := tx.Join(name); ok && s.stageOf(member) == want {
			names = append(names, name)
		}
	}
	return names
}

// outOfTime reports whether work is to be left for the next step.
func (s *sweep) outOfTime() bool {
	if time.Now().After(s.until) {
		s.overtime.Store(true)
	}
	return s.overtime.Load()
}

// run changes the idle threads and reverses what it can before it waits for any busy one.
func (s *sweep) run(ctx context.Context) error {
	var deadline time.Time
	for {
		busy, err := s.changeIdle(ctx)
		if err == nil && !s.overtime.Load() {
			err = s.reverseAndRelease(ctx)
		}
		if err != nil || s.overtime.Load() || len(busy) == 0 {
			return err
		}
		if wait := rewind.Wait(s.part); deadline.IsZero() {
			deadline = time.Now().Add(max(time.Until(s.cutoff.Add(wait)), min(wait, sweepGrace)))
		}
		if err := s.awaitAny(ctx, busy, deadline); err != nil {
			return err
		}
	}
}

// changeIdle holds each thread that is not changed yet, and changes those that are idle. It
// returns the others.
func (s *sweep) changeIdle(ctx context.Context) (busy []string, err error) {
	var groups [][]string
	err = s.read(ctx, func(tx *journal.Snapshot) error {
		groups = byFiles(tx, s.part, s.at(tx, unchanged))
		return nil
	})
	if err != nil {
		return nil, err
	}
	s.until = time.Now().Add(sweepTime)
	busyOf := make([][]string, len(groups))
	var working errgroup.Group
	working.SetLimit(sweepWidth)
	for i, group := range groups {
		working.Go(func() (err error) {
			if !s.outOfTime() {
				busyOf[i], err = s.change(ctx, group)
			}
			return ignoreErased(err)
		})
	}
	err = working.Wait()
	return slices.Concat(busyOf...), err
}

// ignoreErased passes over a thread that was erased meanwhile.
func ignoreErased(err error) error {
	if fault.Is(err, fault.ProcessNotFound) {
		return nil
	}
	return err
}

// change commits the parts of some threads that share files, unless any of them is busy.
func (s *sweep) change(ctx context.Context, group []string) (busy []string, err error) {
	op := s.operation(group[0])
	op.Request.Peers = group[1:]
	for _, name := range group {
		holder := wire.Holder{Rewind: op.ID, RunID: s.by.Owner, Ticket: op.Ticket, Origin: name, Interrupt: op.Request.Interrupt}
		held, err := s.core.Suspend(ctx, wire.HoldInput{Name: name, Holder: holder})
		if err != nil {
			return nil, err
		}
		if !held {
			busy = append(busy, name)
		}
	}
	if len(busy) > 0 {
		return busy, nil
	}
	// A workspace that this worker lacks fails its thread, and is not waited for.
	by := Attempt{Owner: s.by.Owner, Number: WorkspaceAttempts}
	applied, err := s.core.Apply(ctx, by, op, 0, nil)
	if len(applied.Needs) > 0 {
		applied.Refused = refusalOf(fault.New(fault.InvalidState, "it would change other agents too").WithHint("Revert this thread by itself."))
	}
	for i := 0; i < len(group) && err == nil; i++ {
		if applied.Refused != nil || !s.reverses() {
			err = s.release(ctx, group[i], wire.Answer{Refused: applied.Refused})
		} else if slices.Contains(applied.Restore, group[i]) {
			// What stands in the way is reported when the thread is released.
			_, err = s.core.RestoreFiles(ctx, by, group[i])
		}
	}
	return nil, err
}

// awaitAny waits until one of some threads is idle. At the deadline it refuses them all.
func (s *sweep) awaitAny(ctx context.Context, busy []string, deadline time.Time) error {
	for time.Now().Before(deadline) {
		if err := Sleep(ctx, busyPoll); err != nil {
			return err
		}
		free, err := Read(ctx, s.core, s.whole.Name, func(tx *journal.Snapshot) (bool, error) {
			return slices.ContainsFunc(busy, func(name string) bool {
				member, ok := tx.Join(name)
				return !ok || member.P.Hold == nil || process.HeldBy(member.P, s.whole.ID)
			}), nil
		})
		if free || err != nil {
			return err
		}
	}
	for _, name := range busy {
		if err := ignoreErased(s.release(ctx, name, wire.Answer{Refused: refusalOf(errStillBusy)})); err != nil {
			return err
		}
	}
	return nil
}

// release puts a thread's files in place, ends its hold with an answer, and wakes it if it has work.
func (s *sweep) release(ctx context.Context, name string, answer wire.Answer) error {
	op := s.operation(name)
	if answer.Refused == nil {
		warning, err := s.core.RestoreFiles(ctx, Attempt{Number: WorkspaceAttempts}, name)
		if err != nil {
			return err
		}
		if warning != "" {
			answer.Warnings = append(answer.Warnings, warning)
		}
	} else if err := s.core.tidyHeld(ctx, op.ID, s.core.parties([]string{name})); err != nil {
		return err
	}
	if err := s.core.Release(ctx, op, nil, answer); err != nil {
		return err
	}
	p, err := Read(ctx, s.core, name, func(tx *journal.Snapshot) (*record.Process, error) { return tx.P, nil })
	if err == nil && (p.Ready() || p.SendsAt() != 0 || op.Request.Interrupt) {
		s.core.Nudge(ctx, name, wire.Refresh)
	}
	return err
}

func (s *sweep) progress(tx *journal.Snapshot) wire.Progress {
	progress := wire.Progress{Cutoff: s.cutoff}
	for _, name := range s.names {
		member, ok := tx.Join(name)
		if !ok {
			continue
		}
		if s.stageOf(member) == finished {
			progress.Seen++
		} else {
			progress.Left++
		}
		var answer wire.Answer
		answered := member.Receipt(s.operation(name).Ticket, &answer)
		switch refused := answer.Refused; {
		case member.Receipt(s.whole.ID, nil) || answered && refused == nil:
			progress.Changed++
		case refused != nil && refused.Code != string(fault.NothingToUndo):
			progress.Failed.Total++
			if len(progress.Failed.Items) < rewind.MaxListed {
				// The message stays in the thread's own receipt.
				progress.Failed.Items = append(progress.Failed.Items, wire.ThreadRefusal{Name: name, Refusal: wire.Refusal{Code: refused.Code}})
			}
		}
	}
	progress.Done = progress.Left == 0
	return progress
}

// countNewer counts the runs that the request would pick, had they not begun after it was asked for.
func (s *sweep) countNewer(tx *journal.Snapshot) (n int) {
	later := s.whole.Request
	if !rewind.Filters(later) || !later.Until.IsZero() && !later.Until.After(s.cutoff) {
		return 0
	}
	later.Since = s.cutoff
	for _, m := range tx.MembersPassing(rewind.FilterOf(later)) {
		if member, ok := tx.Join(m.Name); ok {
			n += len(rewind.Picked(member, later))
		}
	}
	return n
}
