package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tools"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// This file serves a program that keeps its own loop and model. It reports each turn's beginning,
// both ends of each call, and the turn's end, and it takes the work that only it can do.

// Turn is one that a client is about to take.
type Turn struct {
	Text string `json:"text"`
	// TurnID makes it safe to ask again.
	TurnID string `json:"turn_id"`
	// Mark is what the client knows the turn by in its own conversation. It defaults to TurnID.
	Mark string `json:"mark,omitempty"`
	// Resumes says that it goes on with the turn that has this mark, as after an interrupt.
	Resumes bool `json:"resumes,omitempty"`
	// Deployment is the number that this replica got when it registered, whose rules then hold for the turn.
	Deployment int64 `json:"deployment,omitempty"`
	// Metadata is a JSON object that templates can refer to.
	Metadata json.RawMessage `json:"metadata,omitempty"`
}

// BegunTurn is a turn that is open, with what its prompt must take into account.
type BegunTurn struct {
	Run int64 `json:"run"`
	// Undone holds the marks of the turns to leave out of the prompt, and Notice what to add to it.
	Undone []string `json:"undone"`
	Notice string   `json:"notice,omitempty"`
	// Around holds those marks in order, with that of the turn on each side of them, or "" where that is not known.
	Around []string `json:"around,omitempty"`
	// Lease is the seconds within which the turn has to be renewed, by that or by a call.
	Lease float64 `json:"lease"`
}

// ReportedCall is a call that a client is about to make.
type ReportedCall struct {
	// CallID makes it safe to ask again.
	CallID string          `json:"call_id"`
	Tool   string          `json:"tool"`
	Args   json.RawMessage `json:"args,omitempty"`
}

// TurnEnd is a turn's reply, or the error that ended it.
type TurnEnd struct {
	Reply string `json:"reply,omitempty"`
	Error string `json:"error,omitempty"`
}

// Register makes an agent for a client, or gives it the client's present tools. It returns the
// number of that deployment.
func (r *Runner) Register(ctx context.Context, name string, registration []byte) (number int64, err error) {
	m, err := manifest.ParseClient(name, registration)
	if err != nil {
		return 0, err
	}
	d := &manifest.Deployment{Manifest: *m}
	r.core.Learn(d)
	err = r.core.Store.Upsert(ctx, name, func(tx *journal.Tx) error {
		created := tx.P.State == record.Created
		if !created && !rewind.IsClient(tx.Snapshot) {
			return fault.New(fault.ProcessExists, "there is already an agent %q, which has a manifest", name).WithHint("Give the program another name.")
		}
		tx.Deploy(d, nil, "registered")
		if created {
			process.Start(tx, "registered")
		}
		number = tx.P.Number
		return nil
	})
	return number, err
}

// BeginTurn opens a turn, in a thread that it makes if there is none.
func (r *Runner) BeginTurn(ctx context.Context, name string, turn Turn) (begun BegunTurn, err error) {
	event, err := Message{Text: cmp.Or(strings.TrimSpace(turn.Text), "(no text)"), EventID: turn.TurnID, Metadata: turn.Metadata}.event()
	if err != nil {
		return begun, err
	}
	if len(turn.Mark) > process.MaxEventID {
		return begun, fault.New(fault.TooLarge, "mark is over %d bytes", process.MaxEventID)
	}
	event.Mark = turn.Mark
	_, err = r.accept(ctx, name, func(tx *journal.Tx) (bool, error) {
		err := process.BeginClientTurn(tx, process.ClientTurn{Event: event, Deployment: turn.Deployment, Resumes: turn.Resumes})
		undone, around := process.Marks(tx.Snapshot)
		begun = BegunTurn{Run: tx.P.Runs, Undone: append([]string{}, undone...), Around: around, Notice: tx.P.Digest.Notice, Lease: process.Lease.Seconds()}
		return false, err
	})
	return begun, err
}

// RenewTurn keeps a turn open.
func (r *Runner) RenewTurn(ctx context.Context, name string, run int64) error {
	return r.core.Store.Write(ctx, name, func(tx *journal.Tx) error { return process.Renew(tx, run) })
}

// BeginCall journals a call before it runs, and says whether it may.
func (r *Runner) BeginCall(ctx context.Context, name string, run int64, call ReportedCall) (admission tools.Admission, err error) {
	if call.CallID == "" || len(call.CallID)+len(call.Tool) > process.MaxEventID {
		return admission, fault.New(fault.InvalidField, "a call needs a call_id, which with its tool's name has at most %d bytes", process.MaxEventID)
	}
	asked := record.ToolCall{Tool: call.Tool, CallID: call.CallID, Args: json.RawMessage(cmp.Or(string(call.Args), "{}"))}
	err = r.core.Write(ctx, name, func(tx *journal.Tx) (err error) {
		admission, err = r.tools.Admit(tx, run, asked)
		return err
	})
	if err == nil && admission.Action == "held" {
		// The workflow keeps its timer.
		r.core.Nudge(ctx, name, wire.Refresh)
	}
	return admission, err
}

// EndCall journals how a call ended.
func (r *Runner) EndCall(ctx context.Context, name string, run int64, callID string, report tools.CallReport) error {
	r.core.Redact(&report)
	return r.core.Write(ctx, name, func(tx *journal.Tx) error { return r.tools.Finish(tx, run, callID, report) })
}

// EndTurn closes a turn, unless it has ended.
func (r *Runner) EndTurn(ctx context.Context, name string, run int64, end TurnEnd) error {
	return r.core.Write(ctx, name, func(tx *journal.Tx) error {
		switch {
		case !tx.IsOpen(run) || !tx.P.InClientTurn():
			return nil
		case end.Error != "":
			return process.FailRun(tx, record.Failure{ErrorType: record.FailureAttached, Error: end.Error})
		}
		return process.CompleteRun(tx, record.Reply{Response: end.Reply})
	})
}

// TakeWork waits a few seconds for work that one of some functions can do. No other caller gets the same.
func (r *Runner) TakeWork(ctx context.Context, agent string, functions []string) (taken []journal.Work, err error) {
	const patience, pause = 5 * time.Second, 100 * time.Millisecond
	deferred := false
	err = r.core.Store.Write(ctx, agent, func(tx *journal.Tx) error {
		if !rewind.IsClient(tx.Snapshot) {
			return fault.New(fault.InvalidState, "%s has a manifest, and does its own work", agent)
		}
		tx.SeeClient()
		_, deferred = tx.ReversesDeferred()
		return nil
	})
	if err == nil && deferred {
		err = r.core.ResumeReverses(ctx, agent)
	}
	for deadline := time.Now().Add(patience); err == nil && len(taken) == 0 && time.Now().Before(deadline); {
		if taken, err = r.takePosted(ctx, agent, functions); err == nil && len(taken) == 0 {
			err = undo.Sleep(ctx, pause)
		}
	}
	return taken, err
}

func (r *Runner) takePosted(ctx context.Context, agent string, functions []string) (taken []journal.Work, err error) {
	posted, err := undo.Read(ctx, r.core, agent, func(tx *journal.Snapshot) ([]journal.Work, error) { return tx.PostedWork(), nil })
	posted = slices.DeleteFunc(posted, func(w journal.Work) bool { return w.Tool != "" && !slices.Contains(functions, w.Tool) })
	if err != nil || len(posted) == 0 {
		return nil, err
	}
	err = r.core.Store.Write(ctx, agent, func(tx *journal.Tx) error {
		taken = slices.DeleteFunc(slices.Clone(posted), func(w journal.Work) bool { return !tx.TakeWork(w.ID) })
		return nil
	})
	return taken, err
}

// AnswerWork hands in the result of work that was taken.
func (r *Runner) AnswerWork(ctx context.Context, agent string, id uuid.UUID, returned journal.Returned) error {
	return r.core.Write(ctx, agent, func(tx *journal.Tx) error {
		if !tx.AnswerWork(id, returned) {
			return fault.New(fault.NotFound, "nobody waits for that work any more").WithHint("It was answered before, or took longer than its tool's timeout.")
		}
		return nil
	})
}
