package undo

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// A signal's sender gets no reply, and does not ask again. So a request that waits in a workflow
// is noted in the journal until it is answered, and the next workflow refuses those that the last
// one left. It does not apply them: by then an undo could mean another turn.

// NoteRequest records that a workflow has queued an operation, or a stop that waits behind one.
// A request past the limit is refused.
func (c *Core) NoteRequest(ctx context.Context, by Attempt, name string, signal wire.Signal) error {
	var req wire.Request
	// What is wrong with the body is for the operation to say.
	_ = json.Unmarshal([]byte(signal.Body), &req)
	request := record.QueuedRequest{
		Signal: signal.Name,
		Ticket: cmp.Or(req.Ticket, signal.ID),
		Across: req.Threads != "",
		Owner:  by.Owner,
	}
	if signal.Name == wire.Stop {
		request.Ticket = signal.ID
	}
	if len(request.Ticket) > rewind.MaxName {
		// No signal has such an id, so this one was not passed on by an agent.
		return nil
	}
	if len(req.Actor) <= rewind.MaxName {
		request.Actor = req.Actor
	}
	return c.Write(ctx, name, func(tx *journal.Tx) error {
		if tx.Receipt(request.Ticket, nil) {
			return nil
		}
		request.ID = wire.OperationID(tx.P.UUID, signal.Name, cmp.Or(req.RequestID, request.Ticket))
		refused, err := RefusalFor(process.NoteRequest(tx, request))
		if refused != nil {
			refuseRequest(tx, request, refused)
		}
		return err
	})
}

// actorOf returns who signalled a request that waits, if anyone was named.
func actorOf(p *record.Process, ticket string) string {
	for _, request := range p.Requests {
		if request.Ticket == ticket {
			return request.Actor
		}
	}
	return ""
}

// leftBehind returns the requests that were queued by another run of a process's workflow.
func leftBehind(p *record.Process, by Attempt) []record.QueuedRequest {
	return slices.DeleteFunc(slices.Clone(p.Requests), func(r record.QueuedRequest) bool { return r.Owner == by.Owner })
}

// SettleRequests refuses the requests that an earlier run of a process's workflow has left
// waiting. It leaves an operation alone that has begun, since that outlives the run. After a
// reset Temporal brings the signals again, so the new run takes their notes over.
func (c *Core) SettleRequests(ctx context.Context, by Attempt, p *record.Process, afterReset bool) error {
	for _, request := range leftBehind(p, by) {
		_, begun, err := c.Workflows.Running(ctx, request.ID, "")
		if err != nil {
			return err
		}
		if begun {
			continue
		}
		err = c.Write(ctx, p.Name, func(tx *journal.Tx) error {
			switch {
			case tx.P.Owner != by.Owner || !slices.Contains(tx.P.Requests, request):
			case afterReset:
				taken := request
				taken.Owner = by.Owner
				return process.NoteRequest(tx, taken)
			default:
				refuseRequest(tx, request, &aborted)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func refuseRequest(tx *journal.Tx, request record.QueuedRequest, why *wire.Refusal) {
	if request.Signal == wire.Stop {
		if why == &aborted {
			why = &wire.Refusal{Code: aborted.Code, Message: "the workflow was ended while the stop waited for an operation; send it again"}
		}
		process.ForgetRequest(tx, request.Ticket)
		tx.PutReceipt(request.Ticket, wire.Answer{Refused: why})
		tx.Append(0, record.SignalRejected{Signal: wire.Stop, Code: why.Code, Message: why.Message})
		return
	}
	op := Operation{ID: request.ID, Ticket: request.Ticket, Request: wire.Request{Actor: request.Actor}}
	if request.Across {
		op.Request.Threads = wire.AllThreads
	}
	answer(tx, op, wire.Answer{Refused: why})
}
