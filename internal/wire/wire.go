// Package wire owns the names and payloads that pass through Temporal. Running
// workflows hold them in their histories, so fields may be added but never renamed
// or given a new meaning. Of our packages it imports printable.
package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Format numbers the commands that the workflows issue. Activities report it, and a
// workflow follows the newest that it has been told of. So a history replays as it was
// written, and a workflow that an older release started moves on at its next activity.
//
// Format 3 also names a stop that waits, and an operation that an agent has passed on to a thread.
// It has StillStands.
const Format = 3

// The workflow types. A Preview is a Rewind that changes nothing. A Rewind that leaves something
// standing ends as a StillStands, so that lists do not show it as a success.
const (
	ProcessWorkflow = "Process"
	RewindWorkflow  = "Rewind"
	PreviewWorkflow = "Preview"
	StandsWorkflow  = "StillStands"
	NotifyWorkflow  = "Notify"
	TickWorkflow    = "Tick"
	AskWorkflow     = "Ask"
)

// The activity types.
const (
	ReconcileActivity  = "Reconcile"
	SignalActivity     = "Signal"
	IdentifyActivity   = "Identify"
	RunActivity        = "Run"
	SendActivity       = "SendHeld"
	AcrossActivity     = "ApplyToThreads"
	SuspendActivity    = "Suspend"
	ValidateActivity   = "Validate"
	ApplyActivity      = "Apply"
	CompensateActivity = "Compensate"
	ReleaseActivity    = "Release"
	DeliverActivity    = "Deliver"
	EnqueueActivity    = "Enqueue"
	ConverseActivity   = "Converse"
)

// The activity types that only workflows of format 1 schedule.
const (
	HoldActivity    = "Hold"
	ModelActivity   = "Model"
	ToolActivity    = "Tool"
	RestoreActivity = "RestoreFiles"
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
	Release    = "release"
	Cancel     = "cancel"
)

// The signals that the host and the workflows send each other.
const (
	// Wake says that an event waits.
	Wake = "wake"
	// Refresh says that something else changed in the journal.
	Refresh = "refresh"
	// Suspended tells a rewind of format 1 that a process is held for it.
	Suspended = "suspended"
)

// MaxSignal is the size of the largest signal. A workflow passes on only a byte more,
// so that an activity's input fits in a payload even when every byte is escaped.
const MaxSignal = 256 << 10

// TaskTimeout is how long a workflow task that died with its worker holds up its
// workflow.
const TaskTimeout = 5 * time.Second

// The queries that a process answers. ThreadQuery takes a key, which no history then holds.
const (
	StatusQuery = "status"
	ThreadQuery = "thread"
)

// ThreadMark stands between an agent's name and a thread's id, in a stored name and a workflow's id.
const ThreadMark = "~"

// ThreadID returns the digest by which a thread is known where its key must not be.
func ThreadID(key string) string {
	const digits = 24
	sum := sha256.Sum256([]byte(key))
	return hex.EncodeToString(sum[:])[:digits]
}

// ForThread returns the field by which a signal to an agent reaches the process with a stored name,
// with a comma after it. For the agent itself it is empty.
func ForThread(name string) string {
	if _, id, ok := strings.Cut(name, ThreadMark); ok {
		return `"thread_id":"` + id + `",`
	}
	return ""
}

// IsOperation reports whether a signal asks for an operation.
func IsOperation(signal string) bool {
	return slices.Contains([]string{Rewind, Revert, Undo, Redo, Compensate}, signal)
}

// NamesThread reports whether a signal's body is meant for one of the agent's threads.
func NamesThread(body string) bool {
	var fields struct {
		Thread *string `json:"thread"`
		ID     *string `json:"thread_id"`
	}
	return json.Unmarshal([]byte(body), &fields) == nil && (fields.Thread != nil || fields.ID != nil)
}
