package wire

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
)

// ProcessInput starts a process's workflow, and carries over continue-as-new.
type ProcessInput struct {
	Name string `json:"name"`
	// Lineage and Signals give each signal an id that is the same when Temporal
	// applies it again after a reset.
	Lineage string `json:"lineage"`
	Signals int64  `json:"signals,omitempty"`
	// MaxHistory is the history length at which to continue as new, if that is
	// sooner than Temporal suggests.
	MaxHistory int `json:"max_history,omitempty"`
}

// Status is a process as the journal had it at one commit.
type Status struct {
	Name       string `json:"name"`
	WorkflowID string `json:"workflow_id"`
	State      string `json:"state"`
	Runs       int64  `json:"invocation_count"`
	Rewinds    int64  `json:"rewind_count"`
	Queued     int64  `json:"queued"`
	// OpenRun is the run in flight, and Approval the call that it waits on.
	OpenRun  int64  `json:"open_run,omitempty"`
	Approval string `json:"approval,omitempty"`
	// Thread says that the workflow ends when it has nothing to do.
	Thread bool `json:"thread,omitempty"`
	// Due is when the next held call is to be made, in Unix microseconds, and DueIn how long
	// that was off by the host's clock.
	Due   int64         `json:"due,omitempty"`
	DueIn time.Duration `json:"due_in,omitempty"`
	// Hold is the rewind that holds the process.
	Hold    string    `json:"hold,omitempty"`
	Ready   bool      `json:"ready,omitempty"`
	UUID    uuid.UUID `json:"uuid"`
	Version int64     `json:"version"`
	Format  int       `json:"format,omitempty"`
	Page    *Page     `json:"page,omitempty"`
}

// ReconcileInput asks for a process to be brought in line with its journal.
type ReconcileInput struct {
	Name string `json:"name"`
	// Since is the Head of the page that the workflow has.
	Since int64 `json:"since,omitempty"`
	// Watch is the workflow id of a rewind that the process waits for.
	Watch string `json:"watch,omitempty"`
	// Lost is an operation whose workflow closed before it had finished.
	Lost *RewindInput `json:"lost,omitempty"`
	// Reset says that the workflow's history was copied from another run.
	Reset bool `json:"reset,omitempty"`
}

// Reconciled is the answer to ReconcileInput.
type Reconciled struct {
	Status Status `json:"status"`
	// Closed reports that the watched workflow no longer runs.
	Closed bool `json:"closed,omitempty"`
}

// SignalInput holds signals that act on the journal at once, in order.
type SignalInput struct {
	Name    string   `json:"name"`
	Signals []Signal `json:"signals"`
	Since   int64    `json:"since,omitempty"`
}

// Signal is one that a person or a program sent.
type Signal struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Body is what the sender wrote, which need not be JSON.
	Body string `json:"body,omitempty"`
	// Ordinal is set in a workflow that was reset: it counts the signals in the history, up
	// to this one.
	Ordinal int `json:"ordinal,omitempty"`
}

// MaxCallsPerStep is how many tool calls one activity of a run makes at most.
const MaxCallsPerStep = 50

// StepInput asks for a run to be taken further.
type StepInput struct {
	Name string `json:"name"`
	Run  int64  `json:"run"`
	// Shown counts the run's calls that have their line in the timeline.
	Shown int   `json:"shown,omitempty"`
	Since int64 `json:"since,omitempty"`
}

// Step is where a run has got to.
type Step struct {
	// Lines holds one for each further call, and Shown then counts all.
	Lines []string `json:"lines,omitempty"`
	Shown int      `json:"shown,omitempty"`
	// Wait is how long the run waits for a person, or for its provider.
	Wait time.Duration `json:"wait,omitempty"`
	// Ended reports that the run is over, or that none could start.
	Ended bool `json:"ended,omitempty"`
	// Stale reports that the journal knows another workflow run as the owner.
	Stale  bool    `json:"stale,omitempty"`
	Status *Status `json:"status,omitempty"`
	// Calls are the tools that the model asked for, in format 1.
	Calls []Call `json:"calls,omitempty"`
}

// Call refers to a journaled tool_call.
type Call struct {
	Summary string `json:"summary"`
}

// signalPrefix starts the id of a signal.
const signalPrefix = "signal-"

// SignalID names the nth signal of a lineage of workflow runs.
func SignalID(lineage string, n int64, name, body string) string {
	return signalPrefix + uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s/%d/%s/%s", lineage, n, name, body)).String()
}

// FromSignal reports whether a ticket is a signal's id, so that nobody waits on it.
func FromSignal(ticket string) bool { return strings.HasPrefix(ticket, signalPrefix) }
