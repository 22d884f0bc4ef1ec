// Package wire owns the names and payloads that pass through Temporal. Running
// workflows hold them in their histories, so fields may be added but never renamed
// or given a new meaning. It imports nothing of ours.
package wire

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"
)

// The workflow types.
const (
	ProcessWorkflow = "Process"
	RewindWorkflow  = "Rewind"
	NotifyWorkflow  = "Notify"
	TickWorkflow    = "Tick"
	AskWorkflow     = "Ask"
)

// The activity types.
const (
	ReconcileActivity  = "Reconcile"
	SignalActivity     = "Signal"
	HoldActivity       = "Hold"
	ModelActivity      = "Model"
	ToolActivity       = "Tool"
	ValidateActivity   = "Validate"
	ApplyActivity      = "Apply"
	RestoreActivity    = "RestoreFiles"
	CompensateActivity = "Compensate"
	ReleaseActivity    = "Release"
	DeliverActivity    = "Deliver"
	EnqueueActivity    = "Enqueue"
	ConverseActivity   = "Converse"
)

// The signals of a process that anyone may send. The first five are operations.
const (
	Rewind     = "rewind"
	Revert     = "revert"
	Undo       = "undo"
	Redo       = "redo"
	Compensate = "compensate"
	Message    = "message"
	Suspend    = "suspend"
	Resume     = "resume"
	Stop       = "stop"
	Approve    = "approve"
	Deny       = "deny"
)

// The signals that the host and the workflows send each other.
const (
	// Wake says that an event waits.
	Wake = "wake"
	// Refresh says that something else changed in the journal.
	Refresh = "refresh"
	// Suspended tells a rewind that a process is held for it.
	Suspended = "suspended"
)

// MaxSignal is the size of the largest signal. A workflow passes on only a byte more,
// so that an activity's input fits in a payload even when every byte is escaped.
const MaxSignal = 256 << 10

// TaskTimeout is how long a workflow task that died with its worker holds up its
// workflow.
const TaskTimeout = 5 * time.Second

// StatusQuery is the query that a process answers.
const StatusQuery = "status"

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
	// Hold is the rewind that holds the process.
	Hold    string    `json:"hold,omitempty"`
	Ready   bool      `json:"ready,omitempty"`
	UUID    uuid.UUID `json:"uuid"`
	Version int64     `json:"version"`
	// Details is Markdown for the web UI.
	Details string `json:"details,omitempty"`
}

// ReconcileInput asks for a process to be brought in line with its journal.
type ReconcileInput struct {
	Name string `json:"name"`
	// Watch is the workflow id of a rewind that the process waits for.
	Watch string `json:"watch,omitempty"`
	// Lost is an operation whose workflow closed before it had finished.
	Lost *RewindInput `json:"lost,omitempty"`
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
}

// Signal is one that a person or a program sent.
type Signal struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Body is what the sender wrote, which need not be JSON.
	Body string `json:"body,omitempty"`
}

// StepInput names one step of a run: the model's answer number Turn, or call number
// Call.
type StepInput struct {
	Name string `json:"name"`
	Run  int64  `json:"run"`
	Turn int    `json:"turn,omitempty"`
	Call int    `json:"call,omitempty"`
}

// Step is what a step of a run came to.
type Step struct {
	// Calls are the tools that the model asked for.
	Calls []Call `json:"calls,omitempty"`
	// Wait is how long the call may still wait for approval.
	Wait time.Duration `json:"wait,omitempty"`
	// Ended reports that the run is over, or that none could start.
	Ended bool `json:"ended,omitempty"`
	// Stale reports that the journal knows another workflow run as the owner.
	Stale   bool    `json:"stale,omitempty"`
	Preview string  `json:"preview,omitempty"`
	Status  *Status `json:"status,omitempty"`
}

// Call refers to a journaled tool_call.
type Call struct {
	Index   int    `json:"index"`
	Summary string `json:"summary"`
	// Timeout is the plugin's own limit.
	Timeout time.Duration `json:"timeout"`
}

// Request is an operation, as the body of its signal or HTTP call.
type Request struct {
	// Operation is the signal's name.
	Operation     string   `json:"-"`
	TargetEntryID string   `json:"target_entry_id,omitempty"`
	Targets       []string `json:"targets,omitempty"`
	Count         *int     `json:"count,omitempty"`
	Mode          string   `json:"mode,omitempty"`
	Actor         string   `json:"actor,omitempty"`
	DryRun        bool     `json:"dry_run,omitempty"`
	Diff          bool     `json:"diff,omitempty"`
	PlanID        string   `json:"plan_id,omitempty"`
	RequestID     string   `json:"request_id,omitempty"`
	// WaitTimeout is in seconds.
	WaitTimeout    *float64 `json:"wait_timeout,omitempty"`
	Interrupt      bool     `json:"interrupt,omitempty"`
	Compensate     bool     `json:"compensate,omitempty"`
	Conflicts      string   `json:"conflicts,omitempty"`
	WithDependents bool     `json:"with_dependents,omitempty"`
	Cascade        bool     `json:"cascade,omitempty"`
	Rerun          bool     `json:"rerun,omitempty"`
	Except         []string `json:"except,omitempty"`
	RepeatEffects  bool     `json:"repeat_effects,omitempty"`
	// Effects and Note belong to compensate.
	Effects []string `json:"effects,omitempty"`
	Note    string   `json:"note,omitempty"`
	// Ticket is set by a host that waits for the answer.
	Ticket string `json:"ticket,omitempty"`
}

// RewindInput starts the workflow of an operation.
type RewindInput struct {
	// ID is the workflow's.
	ID        string `json:"id"`
	Name      string `json:"name"`
	Operation string `json:"operation"`
	// Body is the request as its sender wrote it.
	Body   string `json:"body"`
	Ticket string `json:"ticket"`
}

// OperationID returns the workflow id of an operation, which for a rewind is also
// the id of its entry. The key is the request's id, or else its ticket.
func OperationID(process uuid.UUID, operation, key string) string {
	prefix := Rewind
	if operation == Compensate {
		prefix = Compensate
	}
	id := uuid.NewSHA1(process, []byte(prefix+"/"+key))
	return prefix + "-" + hex.EncodeToString(id[:])
}

// signalPrefix starts the id of a signal.
const signalPrefix = "signal-"

// SignalID names the nth signal of a lineage of workflow runs.
func SignalID(lineage string, n int64, name, body string) string {
	return signalPrefix + uuid.NewSHA1(uuid.Nil, fmt.Appendf(nil, "%s/%d/%s/%s", lineage, n, name, body)).String()
}

// FromSignal reports whether a ticket is a signal's id, so that nobody waits on it.
func FromSignal(ticket string) bool { return strings.HasPrefix(ticket, signalPrefix) }

// WarningReceipt names the receipt of what went wrong after an operation's commit.
func WarningReceipt(operationID string) string { return operationID + "/warning" }

// Party is a process that an operation changes.
type Party struct {
	Name       string `json:"name"`
	WorkflowID string `json:"workflow_id"`
}

// Validated is a request that may go on, unless it is Refused or Answered.
type Validated struct {
	Parties   []Party       `json:"parties,omitempty"`
	Head      int64         `json:"head,omitempty"`
	Wait      time.Duration `json:"wait,omitempty"`
	Interrupt bool          `json:"interrupt,omitempty"`
	Refused   *Refusal      `json:"refused,omitempty"`
	// Preview is the plan of a dry run.
	Preview *Applied `json:"preview,omitempty"`
	// Answered reports that the request was dealt with before.
	Answered bool `json:"answered,omitempty"`
}

// Holder is the body of a rewind's suspend and resume.
type Holder struct {
	Rewind    string `json:"rewind"`
	RunID     string `json:"run_id,omitempty"`
	Ticket    string `json:"ticket,omitempty"`
	Origin    string `json:"origin,omitempty"`
	Interrupt bool   `json:"interrupt,omitempty"`
}

// HoldInput asks for a process to be held.
type HoldInput struct {
	Name   string `json:"name"`
	Holder Holder `json:"holder"`
}

// Held is the answer to HoldInput. The status says who has the hold.
type Held struct {
	Status Status `json:"status"`
	// Late reports that the rewind has already ended.
	Late bool `json:"late,omitempty"`
}

// ApplyInput asks for an operation to be committed.
type ApplyInput struct {
	RewindInput
	// Head is the newest entry when the operation was asked for.
	Head int64 `json:"head"`
}

// Applied is the plan in short, unless the operation was Refused or Needs more.
type Applied struct {
	Summary string `json:"summary,omitempty"`
	Keys    int    `json:"keys_changed,omitempty"`
	Removed int64  `json:"messages_removed,omitempty"`
	Files   int    `json:"files_changed,omitempty"`
	Marked  int    `json:"effects_marked,omitempty"`
	// Restore names the processes that have files to put in place.
	Restore []string `json:"restore,omitempty"`
	// Next is the first effect to compensate.
	Next *Reversal `json:"next,omitempty"`
	// Needs holds the processes that the operation has come to involve.
	Needs   []Party  `json:"needs,omitempty"`
	Refused *Refusal `json:"refused,omitempty"`
}

// Reversal names an effect to compensate.
type Reversal struct {
	Name    string `json:"name"`
	Effect  string `json:"effect"`
	Summary string `json:"summary,omitempty"`
	// Timeout is the plugin's own limit.
	Timeout time.Duration `json:"timeout,omitempty"`
}

// CompensateInput asks for one effect to be reversed.
type CompensateInput struct {
	RewindInput
	Parties  []Party  `json:"parties"`
	Reversal Reversal `json:"reversal"`
}

// Compensated says how a reversal went, and which is next.
type Compensated struct {
	Error string    `json:"error,omitempty"`
	Next  *Reversal `json:"next,omitempty"`
}

// ReleaseInput ends an operation.
type ReleaseInput struct {
	RewindInput
	Parties []Party `json:"parties,omitempty"`
	Answer  Answer  `json:"answer"`
}

// Refusal is an error that the sender can act on.
type Refusal struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
}

// Outcome is the result of an operation's workflow.
type Outcome struct {
	Applied
	Compensated       int    `json:"compensated,omitempty"`
	CompensationError string `json:"compensation_error,omitempty"`
}

// Answer is the receipt of an operation's ticket. Without a refusal, the result is
// the receipt of the operation's id.
type Answer struct {
	// State is the lifecycle state in which the operation left the process.
	State string `json:"state,omitempty"`
	// Tried holds the effects whose compensation was tried.
	Tried    []Reversal `json:"tried,omitempty"`
	Warnings []string   `json:"warnings,omitempty"`
	Refused  *Refusal   `json:"refused,omitempty"`
}

// Notification is the input of a Notify workflow.
type Notification struct {
	// Deployment and Index say where the receiver's URL and secret are, since either
	// may be a credential.
	Name       string          `json:"name"`
	Deployment string          `json:"deployment"`
	Index      int             `json:"index"`
	ID         string          `json:"id"`
	Event      json.RawMessage `json:"event"`
}

// Tick is the input of a Tick workflow.
type Tick struct {
	Name      string `json:"name"`
	TriggerID string `json:"trigger_id"`
}

// Question is the input of an Ask workflow.
type Question struct {
	Name    string `json:"name"`
	Text    string `json:"text"`
	EventID string `json:"event_id,omitempty"`
}

// Reply is the result of an Ask workflow.
type Reply struct {
	Run      int64  `json:"run"`
	EventID  string `json:"event_id"`
	Response string `json:"response,omitempty"`
	Error    string `json:"error,omitempty"`
}
