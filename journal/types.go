package journal

import (
	"encoding/json"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// Entry is one line of a process's journal.
type Entry struct {
	// Seq rises, is never reused, and gives the order.
	Seq int64 `json:"seq"`
	// ID is a UUID, or "rewind-" and 32 hex digits.
	ID        string          `json:"entry_id"`
	Process   string          `json:"process_id"`
	Timestamp time.Time       `json:"timestamp"`
	Type      string          `json:"entry_type"`
	Run       int64           `json:"run,omitempty"`
	Data      json.RawMessage `json:"data"`
	// Undone reports that the entry is not live on the plane that it belongs to.
	Undone bool `json:"undone,omitempty"`
}

// Message is one message of the conversation.
type Message struct {
	// Role is "user", "assistant", or "system" for a summary note.
	Role    string `json:"role"`
	Content string `json:"content"`
	Run     int64  `json:"run,omitempty"`
	Seq     int64  `json:"seq"`
	// Trigger is the type of trigger that brought a user's message. It is "manual"
	// for a person's own text.
	Trigger string `json:"trigger,omitempty"`
}

// Run is one event and what the agent did about it.
type Run struct {
	Number  int64  `json:"run"`
	EventID string `json:"event_id"`
	// EntryID is the run's trigger_event: the target that undoes it.
	EntryID   string    `json:"entry_id"`
	Timestamp time.Time `json:"timestamp"`
	Trigger   string    `json:"trigger"`
	Input     string    `json:"input"`
	// Status is "running", "completed" or "failed".
	Status    string   `json:"status"`
	Response  string   `json:"response,omitempty"`
	ErrorType string   `json:"error_type,omitempty"`
	Error     string   `json:"error,omitempty"`
	Tools     []string `json:"tools,omitempty"`
	// Files names up to 100 of the files that it changed. MoreFiles says that there may be others.
	Files     []string `json:"files,omitempty"`
	MoreFiles bool     `json:"more_files,omitempty"`
	// Undone names the planes on which the run is not live.
	Undone []string `json:"undone,omitempty"`
	Tokens
	// Deployment is the number of the manifest's version that it ran under, if that is known.
	Deployment int64 `json:"deployment,omitempty"`
	// Thread is the key of the thread that it belongs to, if it does.
	Thread string `json:"thread,omitempty"`
	// Turn is its number in an attached project, and Session the name of its thread there.
	Turn    int64  `json:"turn,omitempty"`
	Session string `json:"session,omitempty"`
	// Cursor is set in a listing across threads, whose next page is what came before it.
	Cursor int64 `json:"cursor,omitempty,string"`
}

// Tokens counts what a model read and wrote, as its provider reported it.
type Tokens struct {
	InputTokens  int64 `json:"input_tokens,omitempty"`
	OutputTokens int64 `json:"output_tokens,omitempty"`
	// CachedTokens is the part of InputTokens that the provider read from its cache.
	CachedTokens int64 `json:"cached_tokens,omitempty"`
}

// Effect is a request that may have changed the world.
type Effect struct {
	// ID is also the request's Idempotency-Key.
	ID          string    `json:"id"`
	Seq         int64     `json:"seq"`
	Run         int64     `json:"run"`
	Timestamp   time.Time `json:"timestamp"`
	Tool        string    `json:"tool"`
	Description string    `json:"description"`
	// Status is pending, done, failed, in_doubt, needs_compensation, compensated,
	// compensation_failed, resolved, held or cancelled. Outcome is one of the first four, or
	// of the last two.
	Status  string          `json:"status"`
	Outcome string          `json:"outcome"`
	Args    json.RawMessage `json:"args,omitempty"`
	// Response is {status, headers, body}, if the service answered.
	Response json.RawMessage `json:"response,omitempty"`
	Error    string          `json:"error,omitempty"`
	// Before is the result of the tool that the manifest runs first, if there is one.
	Before json.RawMessage `json:"before,omitempty"`
	// Due is when a held call will be made.
	Due time.Time `json:"due,omitzero"`
	// Compensation is nil when nothing reverses the effect.
	Compensation *Compensation `json:"compensation"`
	// Checked is set once it is compensated. It is true only if a read showed the old values back.
	Checked *bool `json:"checked,omitempty"`
	// ReverseLost says that its reverse got no answer, and so may have taken effect.
	ReverseLost bool `json:"reverse_lost,omitempty"`
	// Changed holds the fields that someone has changed since, for which the reverse was not sent.
	// Overwrote holds such fields if it was sent all the same, and NotBack those that it left wrong.
	Changed   []Field `json:"changed,omitempty"`
	Overwrote []Field `json:"overwrote,omitempty"`
	NotBack   []Field `json:"not_back,omitempty"`
	// Rows is set for a write to a database that was captured.
	Rows *record.Rows `json:"rows,omitempty"`
	// Deferred says that its reverse has been asked for, and waits for the agent's program to connect.
	Deferred bool `json:"deferred,omitempty"`
	// Undone says that its run has been taken out.
	Undone bool `json:"undone,omitempty"`
	// Reported says that the status failed is only the word of an MCP server, whose tool ran.
	Reported bool `json:"reported,omitempty"`
	// Actor and Note belong to the settlement.
	Actor string `json:"actor,omitempty"`
	Note  string `json:"note,omitempty"`
	// Thread is the key of the thread that it belongs to, if it does.
	Thread string `json:"thread,omitempty"`
	// Cursor is set in a listing across threads, whose next page is what came before it.
	Cursor int64 `json:"cursor,omitempty,string"`
}

// Field is one value of a record: before an effect, after it, and as it was found last.
type Field = record.Field

// Compensation is the call that reverses an effect.
type Compensation struct {
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args"`
}

// Event is something that happened to a process, for hooks and notifications.
type Event struct {
	// ID stays the same when a notification is sent again.
	ID string `json:"id"`
	// Type is, for instance, "process.rewound" or "run.failed".
	Type string `json:"type"`
	// Severity is "info", "warning" or "error".
	Severity  string    `json:"severity"`
	Process   string    `json:"process_name"`
	Timestamp time.Time `json:"timestamp"`
	Run       int64     `json:"run,omitempty"`
	Message   string    `json:"message,omitempty"`
	Actor     string    `json:"actor,omitempty"`
	Tool      string    `json:"tool,omitempty"`
	// Subject is the id of the effect, approval or rewind concerned.
	Subject string `json:"subject,omitempty"`
	// Thread is set if it happened in one of the agent's threads.
	Thread string `json:"thread,omitempty"`
	// EventID and the tokens are set when a run ends, and Response when it completes.
	EventID  string `json:"event_id,omitempty"`
	Response string `json:"response,omitempty"`
	Tokens

	// The rest are set for process.rewound.
	TargetEntryID   string `json:"target_entry_id,omitempty"`
	Mode            string `json:"mode,omitempty"`
	EntriesAffected int64  `json:"entries_affected,omitempty"`
}

// Report is what a check of a process's history found.
type Report struct {
	Name    string `json:"name"`
	Entries int64  `json:"entries"`
	Blobs   int    `json:"blobs"`
	// Problems ends with those of an agent's threads, each of which also has a report in Threads.
	Problems []string `json:"problems"`
	Threads  []Report `json:"threads,omitempty"`
}

// Rewound tells a cache outside the journal what an operation changed.
type Rewound struct {
	Process       string
	RewindEntryID string
	Mode          string
	// Undone and Restored hold the runs that left the conversation, and those that
	// came back to it.
	Undone, Restored []int64
}
