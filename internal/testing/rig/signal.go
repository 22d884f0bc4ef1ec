package rig

import (
	"cmp"
	"encoding/json"

	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// Signal acts on a signal as the process's own workflow would, and takes no step of a run. To
// reach a thread with an operation, signal the thread.
func (a Agent) Signal(name, body string) {
	a.rig.t.Helper()
	r := a.rig
	p := check.Must(r.process(r.Ctx, a.Name))(r.t)
	signal := wire.Signal{Name: name, Body: body, ID: wire.SignalID(uuid.NewString(), 1, name, body)}
	if !wire.IsOperation(name) {
		check.OK(r.t, r.Runner.Signal(r.Ctx, wire.SignalInput{Name: p.Name, Signals: []wire.Signal{signal}}))
		return
	}
	var req wire.Request
	// What is wrong with the body is for the operation to say.
	_ = json.Unmarshal([]byte(body), &req)
	check.OK(r.t, r.Core.Drive(r.Ctx, undo.FromSignal(wire.RewindInput{
		ID:        wire.OperationID(p.UUID, name, cmp.Or(req.RequestID, signal.ID)),
		Name:      p.Name,
		Operation: name,
		Body:      body,
		Ticket:    signal.ID,
	})))
}
