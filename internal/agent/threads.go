package agent

import (
	"context"
	"encoding/json"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

func (r *Runner) mustExist(ctx context.Context, name string) error {
	return r.core.Store.Read(ctx, name, func(*journal.Tx) error { return nil })
}

// addressed is a signal to an agent that is meant for one of its threads.
type addressed struct {
	// Signal is without the field that names the thread.
	wire.Signal
	// name is the thread's stored name. Key is empty if the signal gave only the thread's id.
	name, key string
}

// toThread reads the field `thread` or `thread_id` of a signal to an agent.
func toThread(agent string, signal wire.Signal) (to addressed, ok bool) {
	var fields map[string]json.RawMessage
	if !wire.NamesThread(signal.Body) || json.Unmarshal([]byte(signal.Body), &fields) != nil {
		return to, false
	}
	// A second name stays in the body, which is then refused for it.
	if key, byKey := fields["thread"]; byKey {
		to.key = record.Plain(key)
		to.name = record.ThreadName(agent, to.key)
		delete(fields, "thread")
	} else {
		to.name = record.AgentOf(agent) + wire.ThreadMark + record.Plain(fields["thread_id"])
		delete(fields, "thread_id")
	}
	if wire.IsOperation(signal.Name) {
		// The thread's workflow then knows a second copy of the request for the same one.
		fields["ticket"] = record.Quote(signal.ID)
	}
	body, err := record.Encode(fields)
	to.Signal = signal
	to.Body = string(body)
	return to, err == nil
}

// forwardOperations passes the operations that name a thread on to that thread's workflow.
func (r *Runner) forwardOperations(ctx context.Context, in wire.SignalInput) error {
	for _, signal := range in.Signals {
		to, ok := toThread(in.Name, signal)
		if !ok || !wire.IsOperation(signal.Name) {
			continue
		}
		err := r.mustExist(ctx, to.name)
		if err == nil {
			err = r.core.Workflows.Signal(ctx, to.name, signal.Name, json.RawMessage(to.Body))
		}
		if fault.Transient(err) {
			return err
		}
	}
	return nil
}

// actInThread acts on a signal to an agent that names one of its threads.
func (r *Runner) actInThread(agent *journal.Tx, to addressed) error {
	signal := to.Signal
	thread, exists := agent.Join(to.name)
	if signal.Name == wire.Message && (exists || to.name == record.ThreadName(agent.P.Name, to.key)) {
		event, err := messageOf(signal)
		if err != nil {
			return err
		}
		if agent.P.Stop {
			// This refuses it before a thread is made, which the commit would keep.
			_, err = process.Accept(agent, event)
			return err
		}
		if !exists {
			thread, err = agent.Thread(to.key)
		}
		if err == nil {
			_, err = process.Accept(thread, event)
		}
		return err
	}
	if !exists {
		return fault.New(fault.ProcessNotFound, "%s has no thread with that key or id", agent.P.Name)
	}
	if wire.IsOperation(signal.Name) {
		return nil
	}
	return r.act(thread, signal)
}
