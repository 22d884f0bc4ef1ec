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
func (r *Runner) forwardOperations(ctx context.Context, in wire.SignalInput) error {
	for _, signal := range in.Signals {
		signal, key, ok := toThread(signal)
		if !ok || !wire.IsOperation(signal.Name) {
			continue
		}
		thread := record.ThreadName(in.Name, key)
		err := r.mustExist(ctx, thread)
		if err == nil {
			err = r.core.Workflows.Signal(ctx, thread, signal.Name, json.RawMessage(signal.Body))
		}
		if fault.Transient(err) {
			return err
		}
	}
	return nil
}

// actInThread acts on a signal to an agent that names one of its threads.
func (r *Runner) actInThread(agent *journal.Tx, key string, signal wire.Signal) error {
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
	return r.act(thread, signal)
}
