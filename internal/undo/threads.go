package undo

import (
	"cmp"
	"context"
	"math"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// MustBeAgent refuses a thread's name, for something that only an agent can do.
func MustBeAgent(name, action string) error {
	if !record.IsThread(name) {
		return nil
	}
	return fault.New(fault.InvalidField, "only an agent can %s, and not one of its threads", action).WithHint("Name the agent, %s.", record.AgentOf(name))
}

// TellThreads has the busy threads of an agent follow its suspension, stop or resumption.
// An idle one looks at its agent when it next has work.
func (c *Core) TellThreads(ctx context.Context, agent string, interrupt bool) error {
	busy, err := Read(ctx, c, agent, func(tx *journal.Snapshot) ([]string, error) {
		return tx.Threads(journal.BusyThreads, journal.End, math.MaxInt32), nil
	})
	for _, thread := range busy {
		failed := c.Change(ctx, thread, func(tx *journal.Tx) error {
			process.FollowAgent(tx, interrupt)
			return nil
		})
		if !fault.Is(failed, fault.ProcessNotFound) {
			err = cmp.Or(err, failed)
		}
	}
	return err
}

// BeginThread makes the thread that NAME/KEY names, if there is none.
func (c *Core) BeginThread(ctx context.Context, name string) error {
	agent, key, isThread := record.SplitName(name)
	if !isThread {
		return nil
	}
	return c.Store.WriteThread(ctx, agent, key, process.BeginThread)
}

// memberWith returns the process itself if it has something with an id, and otherwise the one among
// some of its threads that does. If none does it returns the process, whose refusal then says so.
func memberWith(tx *journal.Snapshot, threads []string, id string, has func(*journal.Snapshot) bool) (string, error) {
	if has(tx) {
		return tx.P.Name, nil
	}
	var found *record.Process
	for _, name := range threads {
		thread, ok := tx.Join(name)
		if !ok || !has(thread) {
			continue
		}
		if found != nil {
			return "", fault.New(fault.InvalidField, "both %q and %q have %.60q", found.Name, thread.P.Name, id).WithHint("Name the thread.")
		}
		found = thread.P
	}
	return cmp.Or(found, tx.P).Name, nil
}
