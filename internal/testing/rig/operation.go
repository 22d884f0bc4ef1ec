package rig

import (
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Option sets a field of a request.
type Option = func(*wire.Request)

// Rewind goes back to just before a target.
func Rewind(target string) wire.Request {
	return wire.Request{Operation: wire.Rewind, TargetEntryID: target}
}

// Revert takes out runs or operations.
func Revert(targets ...string) wire.Request {
	return wire.Request{Operation: wire.Revert, Targets: targets}
}

// Undo takes out the last turns.
func Undo(turns int) wire.Request { return wire.Request{Operation: wire.Undo, Count: &turns} }

// Redo takes back the latest operation.
func Redo() wire.Request { return wire.Request{Operation: wire.Redo} }

// Compensate reverses the effects that an operation marks.
func Compensate(req *wire.Request) { req.Compensate = true }

// Cascade follows the messages that the runs sent.
func Cascade(req *wire.Request) { req.Cascade = true }

// Rerun runs the events again.
func Rerun(req *wire.Request) { req.Rerun = true }

// Interrupt ends the run in flight.
func Interrupt(req *wire.Request) { req.Interrupt = true }

// NoWait refuses the operation if a run is in flight.
func NoWait(req *wire.Request) { req.WaitTimeout = new(0.0) }

// Mode says which planes change.
func Mode(name string) Option { return func(req *wire.Request) { req.Mode = name } }

// Conflicts says what becomes of a file that a person has changed.
func Conflicts(how string) Option { return func(req *wire.Request) { req.Conflicts = how } }

// RequestID makes it safe to ask again.
func RequestID(id string) Option { return func(req *wire.Request) { req.RequestID = id } }

// PlanID refuses the operation if its plan has changed.
func PlanID(id string) Option { return func(req *wire.Request) { req.PlanID = id } }

// With returns a request with some options set.
func With(req wire.Request, options ...Option) wire.Request {
	for _, set := range options {
		set(&req)
	}
	return req
}

// Plan returns what an operation would change.
func (a Agent) Plan(req wire.Request, options ...Option) journal.Plan {
	a.rig.t.Helper()
	return check.Must(a.rig.Plan(a.rig.Ctx, a.Name, With(req, options...)))(a.rig.t)
}

// Try applies an operation, and then settles the rig.
func (a Agent) Try(req wire.Request, options ...Option) (journal.Result, error) {
	result, err := a.rig.Apply(a.rig.Ctx, a.Name, With(req, options...))
	if err != nil {
		return result, err
	}
	return result, a.rig.settle()
}

// Apply is [Agent.Try] for an operation that must succeed.
func (a Agent) Apply(req wire.Request, options ...Option) journal.Result {
	a.rig.t.Helper()
	return check.Must(a.Try(req, options...))(a.rig.t)
}
