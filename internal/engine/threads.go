package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"math"

	"github.com/unstitch-dev/unstitch/internal/engine/process"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// MustBeAgent refuses a thread's name, for something that only an agent can do.
func MustBeAgent(name, action string) error {
	if !record.IsThread(name) {
		return nil
	}
	return fault.New(fault.InvalidField, "only an agent can %s, and not one of its threads", action).WithHint("Name the agent, %s.", record.AgentOf(name))
}

func (e *Engine) mustExist(ctx context.Context, name string) error {
	return e.Store.Read(ctx, name, func(*journal.Tx) error { return nil })
}

// tellThreads has the busy threads of an agent follow its suspension, stop or resumption.
// An idle one looks at its agent when it next has work.
func (e *Engine) tellThreads(ctx context.Context, agent string, interrupt bool) error {
	busy, err := Read(ctx, e, agent, func(tx *journal.Snapshot) ([]string, error) {
		return tx.Threads(journal.BusyThreads, journal.End, math.MaxInt32), nil
	})
	for _, thread := range busy {
		failed := e.change(ctx, thread, func(tx *journal.Tx) error {
			process.FollowAgent(tx, interrupt)
			return nil
		})
		if !fault.Is(failed, fault.ProcessNotFound) {
			err = cmp.Or(err, failed)
		}
	}
	return err
}

// toThread returns a signal without its field `thread`, and that field's value.
func toThread(signal wire.Signal) (rest wire.Signal, key string, ok bool) {
	var fields map[string]json.RawMessage
	if !wire.NamesThread(signal.Body) || json.Unmarshal([]byte(signal.Body), &fields) != nil || json.Unmarshal(fields["thread"], &key) != nil {
		return signal, "", false
	}
	delete(fields, "thread")
	if wire.IsOperation(signal.Name) {
		// The thread's workflow then knows a second copy of the request for the same one.
		fields["ticket"] = record.Quote(signal.ID)
	}
	body, err := record.Encode(fields)
	signal.Body = string(body)
	return signal, key, err == nil
}

// forwardOperations passes the operations that name a thread on to that thread's workflow.
func (e *Engine) forwardOperations(ctx context.Context, in wire.SignalInput) error {
	for _, signal := range in.Signals {
		signal, key, ok := toThread(signal)
		if !ok || !wire.IsOperation(signal.Name) {
			continue
		}
		thread := record.ThreadName(in.Name, key)
		err := e.mustExist(ctx, thread)
		if err == nil {
			err = e.Workflows.Signal(ctx, thread, signal.Name, json.RawMessage(signal.Body))
		}
		if fault.Transient(err) {
			return err
		}
	}
	return nil
}

// actInThread acts on a signal to an agent that names one of its threads.
func (e *Engine) actInThread(agent *journal.Tx, key string, signal wire.Signal) error {
	if signal.Name == wire.Message {
		event, err := messageOf(signal)
		if err != nil {
			return err
		}
		if agent.P.Stop {
			// This refuses it before a thread is made, which the commit would keep.
			_, err = process.Accept(agent, event)
			return err
		}
		thread, err := agent.Thread(key)
		if err == nil {
			_, err = process.Accept(thread, event)
		}
		return err
	}
	thread, ok := agent.Join(record.ThreadName(agent.P.Name, key))
	if !ok {
		return fault.New(fault.ProcessNotFound, "%s has no thread with that key", agent.P.Name)
	}
	if wire.IsOperation(signal.Name) {
		return nil
	}
	return e.act(thread, signal)
}

// BeginThread makes the thread that NAME/KEY names, if there is none.
func (e *Engine) BeginThread(ctx context.Context, name string) error {
	agent, key, isThread := record.SplitName(name)
	if !isThread {
		return nil
	}
	return e.Store.WriteThread(ctx, agent, key, process.BeginThread)
}
