package host

import (
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// The modes of an operation.
const (
	// Both undoes the conversation, the state and the files, and marks the effects.
	Both = rewind.Both
	// ConversationOnly undoes the messages, and keeps all else.
	ConversationOnly = rewind.ConversationOnly
	// CodeOnly is Both, but keeps the messages.
	CodeOnly = rewind.CodeOnly
	// FilesOnly undoes the files, and keeps all else.
	FilesOnly = rewind.FilesOnly
	// Summarize undoes nothing, and adds a note to the conversation.
	Summarize = rewind.Summarize
)

// Operation is a change to what is live. Make one with [Rewind], [Revert], [Undo] or [Redo],
// and then set any options. Its fields are those of the request in docs/rewind.md: Mode, Paths,
// PlanID, RequestID, Compensate, Conflicts, Threads and the rest.
//
// A target is "run:N", an entry's id or a prefix of it, or a time.
type Operation = wire.Request

// AllThreads is the value of Operation.Threads that covers an agent and all its threads.
const AllThreads = wire.AllThreads

// Rewind goes back to just before a target.
func Rewind(target string) Operation { return Operation{Operation: wire.Rewind, TargetEntryID: target} }

// Revert takes out runs or rewinds, and keeps what came after them. A target may also
// be a range, such as "run:7..12".
func Revert(targets ...string) Operation { return Operation{Operation: wire.Revert, Targets: targets} }

// Undo reverts the last turns that are live in the conversation.
func Undo(turns int) Operation { return Operation{Operation: wire.Undo, Count: &turns} }

// Redo reverts the latest operation that has not been reversed.
func Redo() Operation { return Operation{Operation: wire.Redo} }
