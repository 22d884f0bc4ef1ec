package api

import (
	"encoding/json"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// The bodies of requests, where host has no type for them.
type (
	deployRequest struct {
		// Path is that of a manifest on the host's disk.
		Path string `json:"path,omitempty"`
		// Manifest is a manifest's text, in place of a path.
		Manifest string `json:"manifest,omitempty"`
		// Dir is what the paths in that text are relative to. The default is the host's working directory.
		Dir   string `json:"dir,omitempty"`
		Fresh bool   `json:"fresh,omitempty"`
		Actor string `json:"actor,omitempty"`
	}
	messageRequest struct {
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
	callRequest struct {
		Tool string          `json:"tool"`
		Args json.RawMessage `json:"args,omitempty"`
		// Wait is true unless it is given.
		Wait *bool `json:"wait,omitempty"`
	}
	contextRequest struct {
		State  map[string]json.RawMessage `json:"state,omitempty"`
		Delete []string                   `json:"delete,omitempty"`
		Actor  string                     `json:"actor,omitempty"`
	}
	dropRequest struct {
		Actor string `json:"actor,omitempty"`
	}
	retryRequest struct {
		Target string `json:"target_entry_id"`
		Actor  string `json:"actor,omitempty"`
	}
	settleRequest struct {
		IDs   []string `json:"ids,omitempty"`
		Actor string   `json:"actor,omitempty"`
		Note  string   `json:"note,omitempty"`
	}
	compensateRequest struct {
		// IDs are those of effects, or of operations.
		IDs    []string `json:"ids,omitempty"`
		Tool   string   `json:"tool,omitempty"`
		DryRun bool     `json:"dry_run,omitempty"`
		PlanID string   `json:"plan_id,omitempty"`
		Actor  string   `json:"actor,omitempty"`
		Note   string   `json:"note,omitempty"`
	}
	pruneRequest struct {
		// OlderThan is a duration, such as "720h".
		OlderThan string `json:"older_than,omitempty"`
		KeepRuns  int    `json:"keep_runs,omitempty"`
		DryRun    bool   `json:"dry_run,omitempty"`
		Actor     string `json:"actor,omitempty"`
	}
)

// The replies, where host has no type for them.
type (
	errorReply struct {
		Error fault.Error `json:"error"`
	}
	statusReply struct {
		Status string `json:"status"`
	}
	processesReply struct {
		Processes []service.Status `json:"processes"`
	}
	eventReply struct {
		EventID string `json:"event_id"`
	}
	updatedReply struct {
		Keys []string `json:"updated_keys"`
	}
	messagesReply struct {
		Messages []journal.Message `json:"messages"`
	}
	entriesReply struct {
		Entries []journal.Entry `json:"entries"`
	}
	runsReply struct {
		Runs []journal.Run `json:"runs"`
	}
	matchesReply struct {
		Matches []service.Match `json:"matches"`
	}
	queueReply struct {
		Events []service.Queued `json:"events"`
	}
	toolsReply struct {
		Tools []service.Tool `json:"tools"`
	}
	planReply struct {
		Name string       `json:"name"`
		Plan journal.Plan `json:"plan"`
	}
	effectsReply struct {
		Effects []journal.Effect `json:"effects"`
	}
)

// list keeps an empty list from being written as null.
func list[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

func missing(field string) *fault.Error { return fault.New(fault.MissingField, "%s is missing", field) }
