package api

import (
	"encoding/json"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bodies of requests, where the service has no type for them.
type (
	// DeployRequest deploys a manifest.
	DeployRequest struct {
		// Path is that of a manifest on the host's disk.
		Path string `json:"path,omitempty"`
		// Manifest is a manifest's text, in place of a path.
		Manifest string `json:"manifest,omitempty"`
		// Dir is what the paths in that text are relative to. The default is the host's working directory.
		Dir   string `json:"dir,omitempty"`
		Fresh bool   `json:"fresh,omitempty"`
		Actor string `json:"actor,omitempty"`
	}
	// MessageRequest sends a message.
	MessageRequest struct {
		Text string `json:"text,omitempty"`
		// Thread is the key of the thread that gets it, which is made if there is none.
		Thread   *string         `json:"thread,omitempty"`
		Wait     bool            `json:"wait,omitempty"`
		Stream   bool            `json:"stream,omitempty"`
		EventID  string          `json:"event_id,omitempty"`
		Metadata json.RawMessage `json:"metadata,omitempty"`
		// Images holds each file in base64, bare or as a data URL.
		Images []string `json:"images,omitempty"`
	}
	// CallRequest runs one tool.
	CallRequest struct {
		Tool string          `json:"tool"`
		Args json.RawMessage `json:"args,omitempty"`
		// Wait is true unless it is given.
		Wait *bool `json:"wait,omitempty"`
	}
	// ContextRequest sets and deletes keys.
	ContextRequest struct {
		State  map[string]json.RawMessage `json:"state,omitempty"`
		Delete []string                   `json:"delete,omitempty"`
		Actor  string                     `json:"actor,omitempty"`
	}
	// DropRequest takes an event out of the queue.
	DropRequest struct {
		Actor string `json:"actor,omitempty"`
	}
	// RetryRequest queues the event of a run again.
	RetryRequest struct {
		Target string `json:"target_entry_id"`
		Actor  string `json:"actor,omitempty"`
	}
	// SettleRequest resolves effects.
	SettleRequest struct {
		IDs   []string `json:"ids,omitempty"`
		Actor string   `json:"actor,omitempty"`
		Note  string   `json:"note,omitempty"`
	}
	// CompensateRequest reverses effects.
	CompensateRequest struct {
		// IDs are those of effects, or of operations.
		IDs  []string `json:"ids,omitempty"`
		Tool string   `json:"tool,omitempty"`
		// Threads can be "all". An agent includes its threads also without it.
		Threads string `json:"threads,omitempty"`
		// Conflicts is "overwrite" to send a reverse also where the record has changed since.
		Conflicts string `json:"conflicts,omitempty"`
		DryRun    bool   `json:"dry_run,omitempty"`
		PlanID    string `json:"plan_id,omitempty"`
		Actor     string `json:"actor,omitempty"`
		Note      string `json:"note,omitempty"`
	}
	// PruneRequest bounds a history.
	PruneRequest struct {
		// OlderThan is a duration, such as "720h".
		OlderThan string `json:"older_than,omitempty"`
		KeepRuns  int    `json:"keep_runs,omitempty"`
		DryRun    bool   `json:"dry_run,omitempty"`
		Actor     string `json:"actor,omitempty"`
	}
	// RollbackRequest returns to a deployment.
	RollbackRequest struct {
		// Deployment is the number of the one to return to.
		Deployment int64  `json:"deployment"`
		Actor      string `json:"actor,omitempty"`
	}
)

// The replies, where the service has no type for them.
type (
	// ErrorReply is the body of every failure.
	ErrorReply struct {
		Error fault.Error `json:"error"`
	}
	// StatusReply is a one-word answer.
	StatusReply struct {
		Status string `json:"status"`
	}
	// ProcessesReply lists processes.
	ProcessesReply struct {
		Processes []service.Status `json:"processes"`
	}
	// EventReply names an event.
	EventReply struct {
		EventID string `json:"event_id"`
	}
	// UpdatedReply lists the keys that changed.
	UpdatedReply struct {
		Keys []string `json:"updated_keys"`
	}
	// MessagesReply lists messages.
	MessagesReply struct {
		Messages []journal.Message `json:"messages"`
	}
	// EntriesReply lists entries.
	EntriesReply struct {
		Entries []journal.Entry `json:"entries"`
	}
	// RunsReply lists runs.
	RunsReply struct {
		Runs []journal.Run `json:"runs"`
	}
	// MatchesReply lists what a search found.
	MatchesReply struct {
		Matches []service.Match `json:"matches"`
	}
	// QueueReply lists the events that wait.
	QueueReply struct {
		Events []service.Queued `json:"events"`
	}
	// ToolsReply lists tools.
	ToolsReply struct {
		Tools []service.Tool `json:"tools"`
	}
	// PlanReply is the answer to a dry run.
	PlanReply struct {
		Name string       `json:"name"`
		Plan journal.Plan `json:"plan"`
	}
	// EffectsReply lists effects.
	EffectsReply struct {
		Effects []journal.Effect `json:"effects"`
	}
	// ThreadsReply lists threads.
	ThreadsReply struct {
		Threads []service.Status `json:"threads"`
	}
	// DeploymentsReply lists an agent's deployments.
	DeploymentsReply struct {
		Deployments []service.Deployment `json:"deployments"`
		// Diff is what the deployment that was asked for changed.
		Diff string `json:"diff,omitempty"`
	}
	// UsageReply lists usage by day.
	UsageReply struct {
		Days []service.DayUsage `json:"days"`
	}
	// JobsReply lists long jobs.
	JobsReply struct {
		Jobs []service.Job `json:"jobs"`
	}
	// LinkReply is an address that signs a browser in.
	LinkReply struct {
		URL string `json:"url"`
	}
)
