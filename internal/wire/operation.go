package wire

import (
	"encoding/hex"
	"strings"
	"time"

	"github.com/google/uuid"
)

// Request is an operation, as the body of its signal or HTTP call.
type Request struct {
	// Operation is the signal's name.
	Operation     string   `json:"-"`
	TargetEntryID string   `json:"target_entry_id,omitempty"`
	Targets       []string `json:"targets,omitempty"`
	Count         *int     `json:"count,omitempty"`
	Mode          string   `json:"mode,omitempty"`
	Actor         string   `json:"actor,omitempty" outside:"yes"`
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
	Note           string   `json:"note,omitempty" outside:"yes"`
	// Paths narrows a rewind or a revert to these files, and those under these directories.
	Paths []string `json:"paths,omitzero"`
	// Project has an attached program's operation cover all of the project's sessions. Runs then
	// go by their numbers in the project.
	Project bool `json:"project,omitempty"`

	// These belong to revert. Threads is AllThreads for the agent and all its threads, and the
	// rest pick runs in place of a target.
	Threads    string    `json:"threads,omitempty"`
	Deployment int64     `json:"deployment,omitempty"`
	Since      time.Time `json:"since,omitzero"`
	Until      time.Time `json:"until,omitzero"`
	Matching   string    `json:"matching,omitempty"`
	// OfAllThreads marks one thread's part of an operation across threads. Peers names the threads
	// that changed the same files, and so are reverted in the same commit.
	OfAllThreads bool     `json:"-"`
	Peers        []string `json:"-"`
	// Effects belongs to compensate, and an id among them may be an operation's. Tool keeps only one
	// tool's effects, or for a revert picks the runs that called it.
	Effects []string `json:"effects,omitempty"`
	Tool    string   `json:"tool,omitempty"`
	// Traceparent names the span under which the operation is traced.
	Traceparent string `json:"traceparent,omitempty"`
	// Ticket is set by a host that waits for the answer.
	Ticket string `json:"ticket,omitempty"`
}

// AllThreads is the one value of a request's Threads.
const AllThreads = "all"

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
	Format   int  `json:"format,omitempty"`
	// Across is set for an operation across threads.
	Across *Progress `json:"across,omitempty"`
}

// Holder is the body of a rewind's suspend and resume.
type Holder struct {
	Rewind    string `json:"rewind"`
	RunID     string `json:"run_id,omitempty"`
	Ticket    string `json:"ticket,omitempty"`
	Origin    string `json:"origin,omitempty"`
	Interrupt bool   `json:"interrupt,omitempty"`
	// Held says that the rewind has taken the hold by itself. In format 1 it asks for it.
	Held bool `json:"held,omitempty"`
}

// HoldInput asks for a process to be held.
type HoldInput struct {
	Name   string `json:"name"`
	Holder Holder `json:"holder"`
	// Deadline is how long to wait for a process that is busy. Zero means not at all.
	Deadline time.Time `json:"deadline,omitzero"`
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
	// Held holds the processes to release, if there is nothing to compensate.
	Held []Party `json:"held,omitempty"`
}

// Applied is the plan in short, unless the operation was Refused or Needs more.
type Applied struct {
	Summary string  `json:"summary,omitempty"`
	Keys    int     `json:"keys_changed,omitempty"`
	Removed int64   `json:"messages_removed,omitempty"`
	Files   int     `json:"files_changed,omitempty"`
	Marked  int     `json:"effects_marked,omitempty"`
	PlanID  string  `json:"plan_id,omitempty"`
	Review  *Review `json:"review,omitempty"`
	// Warnings holds what went wrong after the commit.
	Warnings []string `json:"warnings,omitempty" outside:"yes"`
	// Released reports that the holds have ended, and the request is answered.
	Released bool `json:"released,omitempty"`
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
	Error string    `json:"error,omitempty" outside:"yes"`
	Next  *Reversal `json:"next,omitempty"`
}

// ReleaseInput ends an operation.
type ReleaseInput struct {
	RewindInput
	Parties []Party `json:"parties,omitempty"`
	Answer  Answer  `json:"answer"`
}

// Released is the end of an operation, with its refusal as it was answered.
type Released struct {
	Review  *Review  `json:"review,omitempty"`
	Refused *Refusal `json:"refused,omitempty"`
}

// Refusal is an error that the sender can act on.
type Refusal struct {
	Code    string `json:"code"`
	Message string `json:"message" outside:"yes"`
	Hint    string `json:"hint,omitempty" outside:"yes"`
}

// Text returns the cause and the hint together.
func (r *Refusal) Text() string { return strings.TrimSpace(r.Message + ". " + r.Hint) }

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
	Warnings []string   `json:"warnings,omitempty" outside:"yes"`
	Refused  *Refusal   `json:"refused,omitempty"`
}

// Progress is how far an operation across threads has got.
type Progress struct {
	// Cutoff is when it was asked for. Runs that begin later are not part of it.
	Cutoff time.Time `json:"cutoff"`
	// Seen counts the threads that are dealt with, and Left the others. Of the seen, some Changed and some Failed.
	Seen    int                 `json:"seen"`
	Left    int                 `json:"left"`
	Changed int                 `json:"changed"`
	Failed  List[ThreadRefusal] `json:"failed,omitzero"`
	Done    bool                `json:"done,omitempty"`
}

// ThreadRefusal is a thread, by its stored name, that an operation could not change.
type ThreadRefusal struct {
	Name string `json:"name"`
	Refusal
}

// AcrossInput asks for an operation to be applied to the next threads.
type AcrossInput struct {
	RewindInput
	Progress Progress `json:"progress"`
}

// PartSuffix turns the ticket of an operation across threads into that of each thread's part.
const PartSuffix = "/part"
