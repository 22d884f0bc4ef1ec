// Package record owns the shapes that the journal stores: entry payloads, and the
// rows beside them. Their JSON tags are a stored format, so fields may be added
// but never renamed or given a new meaning. It does no I/O.
//
// A field tagged `outside` holds text that a person, a model, a tool or a service wrote.
// Secrets are redacted from it as it is stored.
package record

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/uuid"
)

// The lifecycle states.
const (
	Created   = "created"
	Starting  = "starting"
	Running   = "running"
	Suspended = "suspended"
	Stopping  = "stopping"
	Stopped   = "stopped"
	Failed    = "failed"
)

// Process is all that a process has besides its history. Its size is bounded,
// since every commit writes it.
type Process struct {
	Name string `json:"name"`
	// UUID is random, and the root of every derived id.
	UUID       uuid.UUID `json:"uuid"`
	Deployment string    `json:"deployment"`
	// Number is that of the deployment. It is zero until one is deployed after schema 1.
	Number int64 `json:"deployment_number,omitempty"`
	// Pinned says that the deployment was rolled back to, so the files on disk are not its own.
	Pinned bool  `json:"pinned,omitempty"`
	Fork   *Fork `json:"fork,omitempty"`
	// Thread is a thread's key. Agent is then its agent's record, as the transaction found it.
	Thread string   `json:"thread,omitempty"`
	Agent  *Process `json:"-"`
	// JoinedFrom says whose a thread is whose key a webhook joined from several values. It maps
	// a digest of the template to one of the values.
	JoinedFrom map[string]string `json:"joined_from,omitempty"`
	// WasThread is the key of a thread that is being imported as an agent.
	WasThread string `json:"-"`
	// Attached is set for an attached program, and for each of its threads.
	Attached *Attachment `json:"attached,omitempty"`

	// State follows from Stop, Paused, Broken, Hold and Open.
	State  string `json:"state"`
	Reason string `json:"reason,omitempty" outside:"yes"`
	Stop   bool   `json:"stop,omitempty"`
	Paused bool   `json:"paused,omitempty"`
	Broken bool   `json:"broken,omitempty"`
	Hold   *Hold  `json:"hold,omitempty"`

	Open    *OpenRun   `json:"open,omitempty"`
	Placing *Placement `json:"placing,omitempty"`
	Stuck   *Stuck     `json:"stuck,omitempty"`
	// Owner is the run id of the workflow that may drive the process.
	Owner string `json:"owner,omitempty"`
	// Requests holds the signals that wait in a workflow for their answer.
	Requests []QueuedRequest `json:"requests,omitempty"`

	// Version rises with every commit, and ViewVersion whenever the view moves.
	Version     int64 `json:"version"`
	ViewVersion int64 `json:"view_version"`
	// Operation is the latest that was applied.
	Operation uuid.UUID `json:"operation,omitzero"`
	// Head is the newest entry. Entries before Horizon are no longer targets, and
	// Pruned of them are gone.
	Head    int64 `json:"head"`
	Horizon int64 `json:"horizon,omitempty"`
	Pruned  int64 `json:"pruned,omitempty"`
	// Clock is the newest entry's time in microseconds. It never runs backwards.
	Clock int64 `json:"clock"`
	Tally Tally `json:"tally"`

	// Messages counts the live ones.
	Messages  int64 `json:"messages"`
	Runs      int64 `json:"runs"`
	Rewinds   int64 `json:"rewinds"`
	Queued    int64 `json:"queued"`
	Failures  int   `json:"failures,omitempty"`
	Day       int64 `json:"day,omitempty"`
	RunsToday int   `json:"runs_today,omitempty"`
	Usage     Usage `json:"usage,omitzero"`

	// NextDue is the earliest [Effect.Due] of the held calls, or zero.
	NextDue int64  `json:"next_due,omitempty"`
	Window  Window `json:"window,omitzero"`

	// Redacted reports that a secret has been taken out of something that the model sees or
	// wrote. From then on, the mark in a call's arguments may stand for one.
	Redacted bool `json:"redacted,omitempty"`

	// Undone holds the marks of a client's turns that are out of the conversation, by run.
	Undone map[int64]string `json:"undone,omitempty"`
	// Digest is worked out again when Stale, so that a turn need not.
	Digest Digest `json:"digest,omitzero"`
}

// Tally counts, over the whole history, what plans report by range.
type Tally struct {
	Talk     int64 `json:"talk"`
	Code     int64 `json:"code"`
	Messages int64 `json:"messages"`
}

// Digest is what follows from the ledger and the live sets.
type Digest struct {
	Stale  bool   `json:"stale,omitempty"`
	Notice string `json:"notice,omitempty"`
}

// Fork says where a forked process came from, and what it may not do.
type Fork struct {
	Of         string `json:"of"`
	NoTriggers bool   `json:"no_triggers,omitempty"`
	NoEffects  bool   `json:"no_effects,omitempty"`
	// Unseen names the original's effects that stood when the fork was made, from turns that
	// the fork does not have.
	Unseen []string `json:"unseen,omitempty"`
}

// QueuedRequest is a signal that a workflow has queued: an operation, or a stop behind one.
type QueuedRequest struct {
	Signal string `json:"signal"`
	// Ticket names the receipt of its answer, and ID the operation's workflow.
	Ticket string `json:"ticket"`
	ID     string `json:"id"`
	Actor  string `json:"actor,omitempty" outside:"yes"`
	// Across says that it covers an agent's threads.
	Across bool `json:"across,omitempty"`
	// Owner is the run id of the workflow that queued it.
	Owner string `json:"owner"`
}

// Hold keeps runs from starting while a rewind works.
type Hold struct {
	// ID and RunID name the rewind's workflow, and Ticket the request it serves.
	ID     string `json:"id"`
	RunID  string `json:"run_id"`
	Ticket string `json:"ticket"`
	// Origin is the process that was asked, which has the ticket's receipt.
	Origin string `json:"origin"`
	// Applied is the seq of the rewind's entry, once there is one.
	Applied int64 `json:"applied,omitempty"`
	// Interrupted says that taking the hold ended a run in flight.
	Interrupted bool `json:"interrupted,omitempty"`
}

// OpenRun is the run in flight.
type OpenRun struct {
	// Lease is set for a turn that a client takes. The turn is closed if it is not renewed by then.
	Lease      time.Time `json:"lease,omitzero"`
	Number     int64     `json:"number"`
	EventID    string    `json:"event_id"`
	FirstSeq   int64     `json:"first_seq"`
	Started    time.Time `json:"started"`
	Deployment string    `json:"deployment"`
	Hops       int       `json:"hops,omitempty"`
	// Traceparent names the span under which its steps are traced, if they are.
	Traceparent string `json:"traceparent,omitempty"`
	// Turns counts the model's answers, and Calls the tools that they asked for.
	Turns    int       `json:"turns,omitempty"`
	Calls    int       `json:"calls,omitempty"`
	Effects  int       `json:"effects,omitempty"`
	Usage    Usage     `json:"usage,omitzero"`
	Approval *Approval `json:"approval,omitempty"`
	Command  *Command  `json:"command,omitempty"`
	// Saved counts the files that a long scan has saved so far, while it lasts.
	Saved int `json:"saved,omitempty"`
	// Claimed is the call in flight, if it counts against a limit and has no effect yet.
	Claimed uuid.UUID `json:"claimed,omitzero"`
	// Retries counts the failed attempts at the present step.
	Retries int `json:"retries,omitempty"`
	// Outage is set while the model's provider is down.
	Outage *Outage `json:"outage,omitempty"`
	Fit    Fit     `json:"fit,omitzero"`
	// Working holds an attached program's calls in flight. Reply is what it has answered while
	// its subagents work on.
	Working []Working `json:"working,omitempty"`
	Reply   string    `json:"reply,omitempty" outside:"yes"`
}

// Outage is a run's wait for a provider that is down or busy.
type Outage struct {
	Cause       string    `json:"cause" outside:"yes"`
	Since       time.Time `json:"since"`
	NextAttempt time.Time `json:"next_attempt"`
	GivesUp     time.Time `json:"gives_up"`
}

// Stuck is a step that keeps failing, and is still being tried.
type Stuck struct {
	Step  string    `json:"step"`
	Cause string    `json:"cause" outside:"yes"`
	Since time.Time `json:"since"`
}

// The decisions on a call.
const (
	Approved = "approved"
	Denied   = "denied"
)

// Approval is a call that waits for a person. Its ID is the tool_call's.
type Approval struct {
	// Why says what makes the call wait, if that is not its tool's own approval.
	Why      string    `json:"why,omitempty" outside:"yes"`
	ID       uuid.UUID `json:"id"`
	Tool     string    `json:"tool"`
	Deadline time.Time `json:"deadline"`
	// Rows is how many a write to a database would have changed when the person was asked.
	Rows int64 `json:"rows,omitempty"`
	// Decision is empty while the call waits.
	Decision string `json:"decision,omitempty"`
	Actor    string `json:"actor,omitempty" outside:"yes"`
	Note     string `json:"note,omitempty" outside:"yes"`
}

// Placement is a batch of committed file changes that may not be on disk yet.
type Placement struct {
	Stage      string `json:"stage"`
	Deployment string `json:"deployment"`
	First      int64  `json:"first"`
	Last       int64  `json:"last"`
	// Blocked says what stands in the way, if something does.
	Blocked string `json:"blocked,omitempty" outside:"yes"`
}

// Ready reports whether a run could start now.
func (p *Process) Ready() bool {
	return p.State == Running && p.Hold == nil && p.Open == nil && p.Queued > 0 && !p.HeldBack()
}

// Derive returns the id that this process, and no other, gives to a name.
func (p *Process) Derive(format string, args ...any) uuid.UUID {
	return uuid.NewSHA1(p.UUID, fmt.Appendf(nil, format, args...))
}

// Run says where a run lies in the journal. It outlives pruning, so that its
// event is never taken twice.
type Run struct {
	Number   int64  `json:"number"`
	EventID  string `json:"event_id"`
	FirstSeq int64  `json:"first_seq"`
	// LastSeq is zero while the run is open.
	LastSeq int64 `json:"last_seq"`
	// WindowFrom is the oldest message in the run's prompt.
	WindowFrom int64 `json:"window_from"`
	// At is when it began, in Unix microseconds, and Deployment the number of the one that it
	// ran under, if that is known.
	At         int64 `json:"at,omitempty"`
	Deployment int64 `json:"deployment,omitempty"`
	// Turn is its number in an attached project, among the turns of all sessions. A turn that
	// goes on after it seemed to have ended is several runs with one number.
	Turn int64 `json:"turn,omitempty"`
}

// Standing is what became of an event that no run has taken.
type Standing int

// The standings of an event in the inbox.
const (
	Waiting Standing = iota
	Dropped
	Withdrawn
)

// Queued is an event in the inbox. Lower positions run first.
type Queued struct {
	Position int64     `json:"position"`
	Standing Standing  `json:"standing"`
	Accepted time.Time `json:"accepted"`
	Event    Trigger   `json:"event"`
}

// Send is one message's delivery to one process.
type Send struct {
	Seq     int64  `json:"seq"`
	To      string `json:"to"`
	EventID string `json:"event_id"`
	// TakenBy is the operation that took the message back from its receiver.
	TakenBy uuid.UUID `json:"taken_by,omitzero"`
	// Foreign says that the sender is a copy, and the message the original's to take back.
	Foreign bool `json:"foreign,omitempty"`
}

// Receipt says that a request was dealt with, and holds the answer.
type Receipt struct {
	Ticket string          `json:"ticket"`
	Answer json.RawMessage `json:"answer"`
}

// Tool is one tool of a plugin, with the manifest's adjustments applied. The
// journal stores it as JSON, so the tags are a stored format.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema"`
	// Export is the function to call. It is empty for a WASI command.
	Export string `json:"export,omitempty"`
	Hidden bool   `json:"hidden,omitempty"`
}

// WaitingApproval returns the call that waits for a person, or nil.
func (p *Process) WaitingApproval() *Approval {
	if p.Open == nil || p.Open.Approval == nil || p.Open.Approval.Decision != "" {
		return nil
	}
	return p.Open.Approval
}

// CallID returns the id of a tool_call entry. Index counts a run's calls from zero.
func (p *Process) CallID(run int64, index int) uuid.UUID {
	return p.Derive("run/%d/call/%d", run, index)
}

// ResultID returns the id of the tool_result entry that ends a call.
func (p *Process) ResultID(run int64, index int) uuid.UUID {
	return p.Derive("run/%d/result/%d", run, index)
}

// SendsAt returns when the process makes its next held call, in Unix microseconds, or zero
// if it makes none as it stands. An operator who suspends it holds those calls too.
func (p *Process) SendsAt() int64 {
	if p.Hold != nil || (p.State != Running || p.HeldBack()) && p.NextDue != AtOnce {
		return 0
	}
	return p.NextDue
}

// InClientTurn reports a run in flight that a client takes, and so no workflow does.
func (p *Process) InClientTurn() bool { return p.Open != nil && !p.Open.Lease.IsZero() }
