package journal

import (
	"encoding/json"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// ReviewedRuns is how many runs each of a plan's lists describes.
const ReviewedRuns = 50

// Plan is what an operation would change. Long lists are cut, and Totals has
// their full lengths.
type Plan struct {
	// Operation is "rewind", "revert", "undo" or "redo".
	Operation       string    `json:"operation"`
	TargetEntryID   string    `json:"target_entry_id"`
	TargetEntryType string    `json:"target_entry_type"`
	TargetTimestamp time.Time `json:"target_timestamp"`
	Mode            string    `json:"mode"`

	// Compensate and Conflicts are as the request had them. Conflicts is empty for "refuse".
	Compensate bool   `json:"compensate,omitempty"`
	Conflicts  string `json:"conflicts,omitempty"`

	EntriesTotal                int64  `json:"entries_total"`
	EntriesAffected             int64  `json:"entries_affected"`
	ConversationEntriesAffected int64  `json:"conversation_entries_affected"`
	CodeEntriesAffected         int64  `json:"code_entries_affected"`
	Summary                     string `json:"summary"`

	State            []StateChange    `json:"state"`
	Variables        []VariableChange `json:"variables,omitempty"`
	MessagesRemoved  int64            `json:"messages_removed"`
	MessagesRestored int64            `json:"messages_restored"`
	Files            []FileAction     `json:"files"`
	Git              []GitAction      `json:"git,omitempty"`
	// Unsaved names the first paths that the undone runs changed and that were not saved.
	Unsaved []tree.Unsaved `json:"unsaved,omitempty"`
	// Sessions names the threads that an attached project's operation changes.
	Sessions []string `json:"sessions,omitempty"`
	// Passed holds the later turns that an undo passes over although they may have done harm,
	// since none of it was saved.
	Passed []Run `json:"passed,omitempty"`
	// Workspace is the directory of the files, if the operation is about any.
	Workspace string `json:"workspace,omitempty"`
	// Effects holds those that are marked or unmarked, each with the status that
	// it has afterwards.
	Effects    []Effect    `json:"effects"`
	Dependents []Dependent `json:"dependents"`
	Exposed    []Exposed   `json:"exposed"`
	// Undone and Restored hold the newest runs that go and come back, on any plane, and Later
	// the first of the dependents and exposed runs. Each has up to 50, oldest first.
	Undone   []Run `json:"undone,omitempty"`
	Restored []Run `json:"restored,omitempty"`
	Later    []Run `json:"later,omitempty"`
	// Refusal is why the operation cannot be applied as it was asked for, or nil.
	Refusal *fault.Error `json:"refusal,omitempty" outside:"yes"`
	// Unseen holds the undone calls whose reads and outside effects are not known.
	Unseen []UnseenCall `json:"unseen,omitempty"`
	// Told holds the messages to other processes that the operation undoes.
	Told []Told `json:"told,omitempty"`
	// Cascade holds the plans of the other processes that change too.
	Cascade []Cascaded `json:"cascade,omitempty"`
	// Rerun holds the runs whose events are queued again.
	Rerun    []int64  `json:"rerun,omitempty"`
	Warnings []string `json:"warnings" outside:"yes"`
	// Restated holds those of the warnings that only say in words what another field holds.
	Restated []string `json:"restated,omitempty" outside:"yes"`
	Totals   Totals   `json:"totals"`
	// PlanID is a digest of the changes.
	PlanID string `json:"plan_id"`
}

// Totals holds the lengths of a plan's lists before they were cut.
type Totals struct {
	State      int `json:"state"`
	Variables  int `json:"variables"`
	Files      int `json:"files"`
	Conflicts  int `json:"conflicts"`
	Effects    int `json:"effects"`
	Dependents int `json:"dependents"`
	Exposed    int `json:"exposed"`
	Told       int `json:"told"`
	Rerun      int `json:"rerun"`
	Unseen     int `json:"unseen,omitempty"`
	Unsaved    int `json:"unsaved,omitempty"`
	// Lasting counts those of the effects that stand and have no reverse, and Reversible those that have one.
	Lasting    int `json:"lasting,omitempty"`
	Reversible int `json:"reversible,omitempty"`
	// Stays counts those of the files that are left as they are, and are no conflict.
	Stays int `json:"stays,omitempty"`
	// Threads counts the processes that an operation across threads changes.
	Threads int `json:"threads,omitempty"`
}

// StateChange is a key that changes. A nil side means that the key is absent.
type StateChange struct {
	Key    string          `json:"key"`
	Before json.RawMessage `json:"before,omitempty"`
	After  json.RawMessage `json:"after,omitempty"`
}

// VariableChange is a plugin's own variable that changes.
type VariableChange struct {
	Plugin string `json:"plugin"`
	Name   string `json:"name"`
}

// FileAction is what happens to one path.
type FileAction struct {
	Path string `json:"path" outside:"yes"`
	// Action is "restore", "delete", "merge", "conflict", or "stay" for a file that may not be the
	// undone runs' doing.
	Action string `json:"action"`
	Reason string `json:"reason,omitempty" outside:"yes"`
	Diff   string `json:"diff,omitempty"`
	// Added and Removed count the lines of that diff.
	Added   int `json:"added,omitempty"`
	Removed int `json:"removed,omitempty"`
	// Gone says that it is not on disk now, and Stuck that overwriting cannot settle its conflict.
	Gone  bool `json:"gone,omitempty"`
	Stuck bool `json:"stuck,omitempty"`
	// Private says that the content is never shown.
	Private bool `json:"private,omitempty"`
	// By is the command during which it was changed. Unnamed says that no call named it, so the
	// change may be a person's.
	By      string `json:"by,omitempty" outside:"yes"`
	Unnamed bool   `json:"unnamed,omitempty"`
}

// GitAction is something that happens to a repository, or that stays as it is.
type GitAction struct {
	// Repository is its directory in the workspace.
	Repository string `json:"repository"`
	// Kind is "branch", "tag", "head", "stash", "index", "merge" or "repository".
	Kind string `json:"kind"`
	Name string `json:"name"`
	Text string `json:"text"`
	// Action is "restore", "stay" or "conflict".
	Action string `json:"action"`
}

// Dependent is a later run whose tools read what the target wrote.
type Dependent struct {
	Run int64 `json:"run"`
	// Reads names the keys and paths.
	Reads []string `json:"reads"`
}

// Exposed is a later run that had the target's messages or state in its prompt.
type Exposed struct {
	Run     int64    `json:"run"`
	Effects []Effect `json:"effects"`
}

// UnseenCall is a shell command or an MCP call of an attached program.
type UnseenCall struct {
	Run int64 `json:"run"`
	// Turn is the run's number in the project.
	Turn int64  `json:"turn,omitempty"`
	Tool string `json:"tool"`
	// Input is the start of the command, or else of the arguments.
	Input string `json:"input"`
	// Leaves says what it does beyond the machine, if that is known. Contained says that it plainly
	// changes nothing but files that are saved.
	Leaves    string `json:"leaves,omitempty"`
	Contained bool   `json:"contained,omitempty"`
}

// Told is a message that went to another process.
type Told struct {
	Process string `json:"process"`
	EventID string `json:"event_id"`
	// Run is the receiver's run, if one has taken the message.
	Run int64 `json:"run,omitempty"`
	// Action is "keep", "withdraw", "revert" or "restore".
	Action string `json:"action"`
}

// Cascaded is another process's part in an operation.
type Cascaded struct {
	Name string `json:"name"`
	Plan Plan   `json:"plan"`
}

// Result is an applied operation.
type Result struct {
	Name            string   `json:"name"`
	Mode            string   `json:"mode"`
	TargetEntryID   string   `json:"target_entry_id"`
	RewindEntryID   string   `json:"rewind_entry_id"`
	EntriesAffected int64    `json:"entries_affected"`
	ContextKeys     []string `json:"context_keys"`
	// ConversationMessages counts the live messages.
	ConversationMessages int64 `json:"conversation_messages"`
	// State is the lifecycle state.
	State string `json:"state"`
	Plan  Plan   `json:"plan"`
	// Prefill is the text of the oldest turn that an undo took out.
	Prefill string `json:"prefill,omitempty"`
	// Compensations holds the effects whose compensation was asked for, as they
	// stand now.
	Compensations []Effect `json:"compensations,omitempty"`
	// Stands holds the first of the effects that it undid and that are still in the world, in any
	// thread or agent. StandsTotal counts them all.
	Stands      []StandingEffect `json:"stands,omitempty"`
	StandsTotal int              `json:"stands_total,omitempty"`
	// Unrestored says why some files are not as it meant to leave them, if any are not.
	Unrestored []string `json:"unrestored,omitempty"`
	// Newer counts the runs that an operation across threads would have picked, had they not begun
	// after it was asked for.
	Newer int `json:"newer,omitempty"`
	// Pruned counts, up to 200, the effects that it would have reached if their runs had not been pruned.
	Pruned int `json:"pruned,omitempty"`
	// TakenBack says that a later operation has taken this one back.
	TakenBack bool `json:"taken_back,omitempty"`
	// Failed holds the first threads that an operation across threads could not change, and
	// FailedTotal counts them all.
	Failed      []Unchanged `json:"failed,omitempty"`
	FailedTotal int         `json:"failed_total,omitempty"`
}

// StandingEffect is an effect that an operation has left, and the name of the process that had it.
type StandingEffect struct {
	Effect
	Process string `json:"process"`
}

// Unchanged is a process that an operation across threads could not change, and why.
type Unchanged struct {
	// Thread is empty for the agent itself.
	Thread  string `json:"thread"`
	Code    string `json:"code"`
	Message string `json:"message"`
}
