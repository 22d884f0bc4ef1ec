package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/unstitch-dev/unstitch/internal/agent"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/testing/check"
	"github.com/unstitch-dev/unstitch/journal"
)

// Agent is an agent or one of its threads. A method that returns no error fails the test on one.
type Agent struct {
	// Name is NAME, or NAME/KEY.
	Name string
	rig  *Rig
}

// Agent returns the process with a name.
func (r *Rig) Agent(name string) Agent { return Agent{Name: name, rig: r} }

// Thread returns one of the agent's threads, which its first message makes.
func (a Agent) Thread(key string) Agent { return a.rig.Agent(a.Name + "/" + key) }

// Post queues a message, and returns its event's id. It takes no step.
func (a Agent) Post(m agent.Message) (eventID string, err error) {
	return a.rig.Runner.Post(a.rig.Ctx, a.Name, m)
}

// Send is [Agent.Post] for a text.
func (a Agent) Send(text string) (eventID string) {
	a.rig.t.Helper()
	return check.Must(a.Post(agent.Message{Text: text}))(a.rig.t)
}

// Begin is [Agent.Send] for a run that the test wants to catch in flight. It returns once a run
// is open, and the steps go on in the background.
func (a Agent) Begin(text string) (eventID string) {
	a.rig.t.Helper()
	name := record.StoredName(a.Name)
	// The claim comes first, or the steps of an earlier run could go on with this one.
	check.Eventually(a.rig.t, "the steps before", func() bool { return a.rig.claim(name) })
	eventID = a.Send(text)
	before := a.Status().Runs
	a.rig.inBackground(name)
	check.Eventually(a.rig.t, "the run to open", func() bool {
		status := a.Status()
		return status.OpenRun != 0 || status.Runs > before || status.Queued == 0
	})
	return eventID
}

// Wait settles the rig until an event's run has ended, and returns that run.
func (a Agent) Wait(eventID string) journal.Run {
	a.rig.t.Helper()
	return check.Must(a.wait(eventID))(a.rig.t)
}

func (a Agent) wait(eventID string) (journal.Run, error) {
	// A run can be waiting for a deadline, or for another goroutine.
	const look = 100 * time.Millisecond
	for {
		if _, err := a.rig.stepIfFree(record.StoredName(a.Name)); err != nil {
			return journal.Run{}, err
		}
		if err := a.rig.settle(); err != nil {
			return journal.Run{}, err
		}
		waiting, cancel := context.WithTimeout(a.rig.Ctx, look)
		run, err := a.rig.Wait(waiting, a.Name, eventID)
		over := waiting.Err() != nil
		cancel()
		if err == nil || !over {
			return run, err
		}
	}
}

// Ask is [Agent.Say] for any goroutine.
func (a Agent) Ask(text string) (journal.Run, error) {
	eventID, err := a.Post(agent.Message{Text: text})
	if err != nil {
		return journal.Run{}, err
	}
	return a.wait(eventID)
}

// Say sends a message, and returns its run once that has ended. So have the runs that it has
// caused in other agents. For a run that needs an approval, use [Agent.Send].
func (a Agent) Say(text string) journal.Run {
	a.rig.t.Helper()
	return check.Must(a.Ask(text))(a.rig.t)
}

// Call has the model call a tool, and returns its reply. Args is a format for the values.
func (a Agent) Call(tool, args string, values ...any) (reply string) {
	a.rig.t.Helper()
	return a.Say("call " + tool + " " + fmt.Sprintf(args, values...)).Response
}

// Put has the model write a file, which must succeed.
func (a Agent) Put(path, content string) {
	a.rig.t.Helper()
	check.Contains(a.rig.t, a.Call("write_file", `{"path":%q,"content":%q}`, path, content), "done")
}

// Direct runs a tool with no model.
func (a Agent) Direct(tool string, args json.RawMessage) journal.Run {
	a.rig.t.Helper()
	event := check.Must(agent.DirectCall(tool, args))(a.rig.t)
	check.OK(a.rig.t, a.rig.Runner.Accept(a.rig.Ctx, a.Name, event))
	return a.Wait(event.EventID)
}

// Approval settles the rig, and returns the call that then waits for a person.
func (a Agent) Approval() service.Approval {
	a.rig.t.Helper()
	a.rig.Settle()
	approval := a.Status().Approval
	if approval == nil {
		a.rig.t.Fatalf("no call of %s waits for approval", a.Name)
		return service.Approval{}
	}
	return *approval
}

// Approve lets the call that waits go ahead, and settles the rig.
func (a Agent) Approve() {
	a.rig.t.Helper()
	check.OK(a.rig.t, a.rig.Approve(a.rig.Ctx, a.Name, a.Approval().ID, service.Settlement{}))
	a.rig.Settle()
}

// Suspend keeps runs from starting.
func (a Agent) Suspend() {
	a.rig.t.Helper()
	check.Must(a.rig.Suspend(a.rig.Ctx, a.Name, service.ControlOptions{}))(a.rig.t)
}

// Interrupt is [Agent.Suspend], and ends the run in flight.
func (a Agent) Interrupt() {
	a.rig.t.Helper()
	check.Must(a.rig.Suspend(a.rig.Ctx, a.Name, service.ControlOptions{Interrupt: true}))(a.rig.t)
}

// Resume lifts a suspension, and settles the rig.
func (a Agent) Resume() {
	a.rig.t.Helper()
	check.Must(a.rig.Resume(a.rig.Ctx, a.Name, service.ControlOptions{}))(a.rig.t)
	a.rig.Settle()
}
