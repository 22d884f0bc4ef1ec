package record

import (
	"encoding/json"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

// Type is an entry's type. The numbers are stored, so new ones go at the end.
type Type int

// The types of entry.
const (
	TypeTransition Type = iota + 1
	TypeRecovered
	TypeTrigger
	TypeStart
	TypeToolCall
	TypeWrite
	TypeFileChange
	TypeEffect
	TypeEffectUpdate
	TypeToolResult
	TypeReply
	TypeFailure
	TypeCheckpoint
	TypeRewind
	TypeRewindRejected
	TypeAPIRequest
	TypeDeployed
	TypeApproval
	TypeSent
	TypeQueueChange
	TypeSignalRejected
	TypeInherited
	TypePruned
	TypeSummary
	TypeScan
)

// TypeNames holds each type's name, at its number less one.
var TypeNames = []string{
	"state_transition", "recovered", "trigger_event", "invocation_start", "tool_call", "context_update",
	"file_change", "effect", "effect_update", "tool_result", "invocation_result", "error", "checkpoint",
	"rewind", "rewind_rejected", "api_request", "deployed", "approval", "message_sent", "queue_change",
	"signal_rejected", "inherited_message", "pruned", "summary", "scan",
}

func (t Type) String() string { return TypeNames[t-1] }

// ParseType returns the type with a name.
func ParseType(name string) (Type, bool) {
	for i, known := range TypeNames {
		if known == name {
			return Type(i + 1), true
		}
	}
	return 0, false
}

// Payload is an entry's data.
type Payload interface{ Type() Type }

// Transition is a move of the lifecycle.
type Transition struct {
	From   string `json:"from_state"`
	To     string `json:"to_state"`
	Reason string `json:"reason" outside:"yes"`
}

// Recovered is the view that a stopped process starts again with.
type Recovered struct {
	ContextKeys []string `json:"context_keys"`
	Messages    int64    `json:"conversation_messages"`
}

// The types of trigger besides those of the manifest.
const (
	TriggerManual = "manual"
	// TriggerTool is a call from an MCP client, which runs with no model.
	TriggerTool = "tool"
)

// Trigger is an event: in the inbox, and then as the user's message.
type Trigger struct {
	TriggerID   string          `json:"trigger_id"`
	TriggerType string          `json:"trigger_type"`
	EventID     string          `json:"event_id"`
	Payload     json.RawMessage `json:"payload" outside:"yes"`
	// Mark is what a client knows the turn by in its own conversation.
	Mark string `json:"mark,omitempty" outside:"yes"`
	// EventType is the kind of event, where a webhook's sender names it in a header.
	EventType string `json:"event_type,omitempty" outside:"yes"`
	// From and FromRun name the sender of a message between processes, and Hops
	// counts the messages that led to it.
	From    string `json:"from,omitempty"`
	FromRun int64  `json:"from_run,omitempty"`
	Hops    int    `json:"hops,omitempty"`
	// Again is the run that took the event before, for a retry or a re-run.
	Again int64 `json:"again,omitempty"`
	// Metadata is a JSON object of the sender's own facts. Tools can use it, and the model
	// does not see it.
	Metadata json.RawMessage `json:"metadata,omitempty" outside:"yes"`
	Images   []Image         `json:"images,omitempty"`
	// Traceparent names the sender's span, if tracing is on.
	Traceparent string `json:"traceparent,omitempty"`
}

// Image is a picture that is stored as a blob.
type Image struct {
	MediaType string `json:"media_type"`
	Hash      string `json:"hash"`
}

// IsImageType reports whether all providers take images of a media type.
func IsImageType(mediaType string) bool {
	switch mediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return true
	}
	return false
}

// Blobs returns the hashes of the event's images.
func (t Trigger) Blobs() []string {
	var hashes []string
	for _, image := range t.Images {
		hashes = append(hashes, image.Hash)
	}
	return hashes
}

// Said is the payload of a message from a person or another process.
type Said struct {
	Text string `json:"text"`
}

// Direct is the payload of a TriggerTool event.
type Direct struct {
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args"`
}

// Text returns the event as the conversation shows it.
func (t Trigger) Text() string {
	var said Said
	if (t.TriggerType == TriggerManual || t.TriggerType == "message") && json.Unmarshal(t.Payload, &said) == nil {
		return said.Text
	}
	return Plain(t.Payload)
}

// Start opens a run.
type Start struct {
	Invocation int64  `json:"invocation"`
	EventID    string `json:"event_id"`
	// Instructions is the hash of the text of the instruction files, as the run read them.
	Instructions string `json:"instructions,omitempty"`
}

// ToolCall is the model asking for a tool.
type ToolCall struct {
	Tool string `json:"tool" outside:"yes"`
	// Args is a JSON string if Malformed, holding what the model wrote.
	Args      json.RawMessage `json:"args" outside:"yes"`
	Malformed bool            `json:"malformed,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	// Turn is the answer of the model, from zero, that held the call. The first
	// call of a turn has the rest of that answer.
	Turn   int             `json:"turn,omitempty"`
	Text   string          `json:"text,omitempty" outside:"yes"`
	Opaque json.RawMessage `json:"opaque,omitempty" outside:"yes"`
	// Unseen marks a call of which only the changes to the workspace are known.
	Unseen bool `json:"unseen,omitempty"`
	// Leaves says what such a call does that no undo reaches, if that is known. Contained says that it
	// plainly changes nothing but files that are saved.
	Leaves    string `json:"leaves,omitempty" outside:"yes"`
	Contained bool   `json:"contained,omitempty"`
}

// Write sets or deletes a context key, or a variable of Plugin. A variable's
// value is a string in base64.
type Write struct {
	Key     string          `json:"key" outside:"yes"`
	Value   json.RawMessage `json:"value" outside:"yes"`
	Source  string          `json:"source" outside:"yes"`
	Plugin  string          `json:"plugin,omitempty"`
	Deleted bool            `json:"deleted,omitempty"`
	// Batch is the first write of the same commit, if this is a later one.
	Batch int64 `json:"batch,omitempty"`
}

// FileChange is a path being created, changed or removed.
type FileChange struct {
	tree.Change
	Batch int64 `json:"batch,omitempty"`
	// Operation is the seq of the rewind that made the change, if one did.
	Operation int64 `json:"operation,omitempty"`
	// Displaced corrects the path's previous change: Before is what was really
	// on disk when that change was put in place.
	Displaced bool `json:"displaced,omitempty"`
	// Kept, with Displaced, says that the previous change was never made, since someone had
	// changed the file meanwhile.
	Kept bool `json:"kept,omitempty"`
	// Site is absent from the entries of the first release.
	Site tree.Site `json:"site,omitzero"`
}

// ToolResult ends a call.
type ToolResult struct {
	Tool string `json:"tool" outside:"yes"`
	// Result is a JSON string if Text, holding output that was not JSON.
	Result  json.RawMessage `json:"result" outside:"yes"`
	Text    bool            `json:"text,omitempty"`
	IsError bool            `json:"is_error,omitempty"`
	Reads   []Read          `json:"reads,omitempty"`
	// Note and Images are what an MCP server gave beside the result. Only the model gets them.
	Note   string  `json:"note,omitempty" outside:"yes"`
	Images []Image `json:"images,omitempty"`
	// NotRun says that the guard kept an attached program from making the call.
	NotRun bool `json:"not_run,omitempty"`
}

// CutShort is the result of an attached program's call that is known to be over, and has not said how.
const CutShort = "it was interrupted or refused"

// GuardSays starts what the guard tells an attached program.
const GuardSays = "unstitch could not undo this: "

// Content returns the result as the tool gave it.
func (r ToolResult) Content() string {
	if r.Text {
		return Plain(r.Result)
	}
	return string(r.Result)
}

// Read is a key, variable or file version that a call looked at.
type Read struct {
	Key    string `json:"key,omitempty" outside:"yes"`
	Plugin string `json:"plugin,omitempty"`
	Path   string `json:"path,omitempty"`
	Hash   string `json:"hash,omitempty"`
	// Seq is the entry that wrote it, if one did.
	Seq int64 `json:"seq,omitempty"`
}

// Reply ends a run with the assistant's message.
type Reply struct {
	Invocation int64  `json:"invocation"`
	EventID    string `json:"event_id"`
	DurationMS int64  `json:"duration_ms"`
	Response   string `json:"response" outside:"yes"`
	Usage      Usage  `json:"usage,omitzero"`
	Warning    string `json:"warning,omitempty" outside:"yes"`
	// Opaque is what the provider attached to the message.
	Opaque json.RawMessage `json:"opaque,omitempty" outside:"yes"`
}

// The reasons for which a run ends without a reply.
const (
	FailureModel       = "model_error"
	FailureBudget      = "budget_exceeded"
	FailureInterrupted = "interrupted"
	FailureOrphaned    = "orphaned"
	FailureTool        = "tool_error"
	FailureInternal    = "internal_error"
	// FailureAttached is a failure that an attached program has reported.
	FailureAttached = "program_error"
)

// Failure ends a run without a reply.
type Failure struct {
	EventID   string `json:"event_id"`
	ErrorType string `json:"error_type"`
	Error     string `json:"error" outside:"yes"`
	Usage     Usage  `json:"usage,omitzero"`
	// Refused says that the provider refused the run's prompt, and for what.
	Refused string `json:"refused,omitempty"`
}

// What a provider refuses a prompt for.
const (
	RefusedLength  = "length"
	RefusedContent = "content"
)

// Checkpoint marks a quiet point.
type Checkpoint struct {
	Runs     int64 `json:"runs"`
	Rewinds  int64 `json:"rewinds"`
	Messages int64 `json:"messages"`
}

// Rewind is an applied operation.
type Rewind struct {
	Operation       string `json:"operation"`
	TargetEntryID   string `json:"target_entry_id"`
	Mode            string `json:"mode"`
	Actor           string `json:"actor" outside:"yes"`
	EntriesAffected int64  `json:"entries_affected"`
	// Note is the message that mode summarize adds.
	Note string `json:"note,omitempty"`
	// Origin is the process whose operation cascaded to this one.
	Origin string `json:"origin,omitempty"`
	// Runs names those that a revert or an undo took out, if they were several.
	Runs []int64 `json:"runs,omitempty"`
	// Paths holds the files and directories to which it was narrowed.
	Paths []string `json:"paths,omitempty" outside:"yes"`
	// OperatorNote is the request's note.
	OperatorNote string `json:"operator_note,omitempty" outside:"yes"`
}

// RewindRejected is an operation that was asked for by signal, and refused.
type RewindRejected struct {
	Code    string `json:"code"`
	Message string `json:"message" outside:"yes"`
	Hint    string `json:"hint,omitempty" outside:"yes"`
	Actor   string `json:"actor" outside:"yes"`
}

// SignalRejected is any other signal that was refused.
type SignalRejected struct {
	Signal  string `json:"signal" outside:"yes"`
	Code    string `json:"code"`
	Message string `json:"message" outside:"yes"`
}

// APIRequest is an HTTP call that changed the process.
type APIRequest struct {
	Method string `json:"method"`
	Route  string `json:"route" outside:"yes"`
	Status int    `json:"status"`
	Actor  string `json:"actor,omitempty" outside:"yes"`
}

// Deployed is a change of manifest or plugins.
type Deployed struct {
	Deployment string `json:"deployment"`
	Reason     string `json:"reason"`
	// Plugins holds the digests by name.
	Plugins map[string]string `json:"plugins,omitempty"`
}

// Sent is a message published to a topic.
type Sent struct {
	Topic string   `json:"topic" outside:"yes"`
	Text  string   `json:"text" outside:"yes"`
	To    []string `json:"to"`
	Batch int64    `json:"batch,omitempty"`
}

// QueueChange is an event being dropped or retried by an operator.
type QueueChange struct {
	Action  string          `json:"action"`
	EventID string          `json:"event_id"`
	Actor   string          `json:"actor" outside:"yes"`
	Payload json.RawMessage `json:"payload,omitempty"`
}

// Inherited is a message that a fork copied.
type Inherited struct {
	Role    string   `json:"role"`
	Content string   `json:"content,omitempty"`
	Event   *Trigger `json:"event,omitempty"`
}

// Pruned says that history was let go.
type Pruned struct {
	Horizon int64  `json:"horizon"`
	Entries int64  `json:"entries"`
	Archive string `json:"archive"`
}
