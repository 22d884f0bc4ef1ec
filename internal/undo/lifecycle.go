package undo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Control suspends, resumes or stops a process for an operator. The action is the name of
// its signal.
func (c *Core) Control(ctx context.Context, name, action string, by Operator, interrupt bool) error {
	err := c.Change(ctx, name, func(tx *journal.Tx) error { return c.ControlIn(tx, action, by, interrupt) })
	if err != nil {
		return err
	}

	return c.TellThreads(ctx, name, interrupt)
}

// Operator says who acts, and why.
type Operator struct {
	Actor string `outside:"yes"`
	Note  string `outside:"yes"`
}

// ControlIn is [Core.Control] within a transaction, which tells nobody.
func (c *Core) ControlIn(tx *journal.Tx, action string, by Operator, interrupt bool) error {
	// The cuts below could leave half a secret.
	c.Redact(&by)
	reason := fmt.Sprintf("%s by %.200s", action, by.Actor)
	if by.Note != "" {
		reason += fmt.Sprintf(": %.1000s", by.Note)
	}
	switch action {
	case wire.Suspend:
		return process.Suspend(tx, reason, interrupt)
	case wire.Resume:
		return process.Resume(tx, reason)
	}
	process.Stop(tx, reason, interrupt)
	return nil
}

// Start starts a process again. With fresh, or if its manifest asks for that, it first
// empties the conversation and the state.
func (c *Core) Start(ctx context.Context, name, actor string, fresh bool) error {
	forgets, err := Read(ctx, c, name, func(tx *journal.Snapshot) (bool, error) {
		return fresh || tx.P.State == record.Stopped && !tx.Deployed().Manifest.Journal.RecoverOnStart, nil
	})
	if err == nil && forgets {
		err = c.forget(ctx, name, actor)
	}
	if err != nil {
		return err
	}
	var wasStopped bool
	err = c.Write(ctx, name, func(tx *journal.Tx) error {
		wasStopped = tx.P.Stop || tx.P.Broken
		process.Start(tx, "start by "+actor)
		return nil
	})
	if err != nil || !wasStopped {
		return err
	}
	return c.TellThreads(ctx, name, false)
}

// forget empties the conversation and the state, at a moment between runs.
func (c *Core) forget(ctx context.Context, name, actor string) error {
	waiting, cancel := context.WithTimeout(ctx, rewind.DefaultWait)
	defer cancel()
	var change *journal.Rewound
	for change == nil {
		err := c.Store.Await(waiting, name, func(tx *journal.Tx) (bool, error) { return tx.P.Open == nil && tx.P.Hold == nil, nil })
		if errors.Is(err, context.DeadlineExceeded) {
			return fault.New(fault.RewindBusy, "%s was still busy after %s, so it could not start fresh", name, rewind.DefaultWait).
				WithHint("Stop it first.")
		}
		if err != nil {
			return err
		}
		err = c.Write(ctx, name, func(tx *journal.Tx) error {
			op, done := process.Forget(tx, actor)
			if done {
				change = new(tx.Rewound(op))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	c.runHook(ctx, *change)
	return nil
}

// SetState writes keys as an operator, all or none.
func (c *Core) SetState(ctx context.Context, name string, values map[string]json.RawMessage, actor string) error {
	return c.Change(ctx, name, func(tx *journal.Tx) error { return process.SetState(tx, values, actor) })
}

// Decide approves or denies a call that waits, in a process or one of its threads.
func (c *Core) Decide(ctx context.Context, name, id, decision string, by Operator) error {
	name, err := Read(ctx, c, name, func(tx *journal.Snapshot) (string, error) {
		waiting := tx.Threads(journal.ThreadsAwaitingApproval, journal.End, math.MaxInt32)
		return memberWith(tx, waiting, id, func(member *journal.Snapshot) bool { return process.Awaits(member.P, id) })
	})
	if err != nil {
		return err
	}
	return c.Change(ctx, name, func(tx *journal.Tx) error { return process.Decide(tx, id, decision, by.Actor, by.Note) })
}

// RecordRequest journals a call to an API in front of the host.
func (c *Core) RecordRequest(ctx context.Context, name string, request record.APIRequest) error {
	return c.Write(ctx, name, func(tx *journal.Tx) error {
		tx.Append(0, request)
		return nil
	})
}

// awaitInterrupt gives an interrupted command the time to be killed and scanned, and reports
// whether its run has ended.
func (c *Core) awaitInterrupt(ctx context.Context, name string) (ended bool, err error) {
	waiting, cancel := context.WithTimeout(ctx, rewind.DefaultWait)
	defer cancel()
	err = c.Store.Await(waiting, name, func(tx *journal.Tx) (bool, error) { return tx.P.Command() == nil, nil })
	if waiting.Err() != nil {
		return false, ctx.Err()
	}
	return err == nil, err
}
