package host

import (
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/journal"
)

// The types that the API speaks in. `go doc ./journal` and `go doc ./internal/service` show their fields.
type (
	// Entry is one line of a process's journal.
	Entry = journal.Entry
	// Message is one message of the conversation.
	Message = journal.Message
	// Run is one event and what the agent did about it.
	Run = journal.Run
	// Effect is a request that may have changed the world.
	Effect = journal.Effect
	// Plan is what an operation would change.
	Plan = journal.Plan
	// Result is an applied operation.
	Result = journal.Result
	// Event is something that happened to a process.
	Event = journal.Event
	// Rewound names the runs that an operation took out and brought back.
	Rewound = journal.Rewound
	// Delta is a piece of the text that a model is writing.
	Delta = journal.Delta
	// Status is a process as it stands.
	Status = service.Status
	// State is a process's context state.
	State = service.State
	// Tool is a tool that a process offers.
	Tool = service.Tool
	// Deployed is a process whose manifest has just been deployed.
	Deployed = service.Deployed
	// Validated is a manifest that could be deployed.
	Validated = service.Validated
	// Deleted is what an erasure removed.
	Deleted = service.Deleted
	// Attachment is what a message carries beside its text.
	Attachment = service.Attachment
	// Follower says what Follow should report.
	Follower = service.Follower
	// Settlement says who settles an effect or decides on a call, and why.
	Settlement = service.Settlement
	// Selection picks effects to compensate.
	Selection = service.Selection
	// StartOptions adjusts Deploy and Start.
	StartOptions = service.StartOptions
	// ControlOptions adjusts Suspend, Resume and Stop.
	ControlOptions = service.ControlOptions
	// ForkOptions describes a fork.
	ForkOptions = service.ForkOptions
	// DeleteOptions adjusts Delete.
	DeleteOptions = service.DeleteOptions
	// PruneOptions bounds a history.
	PruneOptions = service.PruneOptions
	// JournalQuery picks entries.
	JournalQuery = service.JournalQuery
	// RunsQuery picks runs.
	RunsQuery = service.RunsQuery
	// RunQuery picks the parts of one run.
	RunQuery = service.RunQuery
	// EffectQuery picks effects.
	EffectQuery = service.EffectQuery
	// SearchQuery is a search.
	SearchQuery = service.SearchQuery
	// ThreadQuery picks threads.
	ThreadQuery = service.ThreadQuery
)

// FromNow is the Follower.After that skips every entry that exists.
const FromNow = service.FromNow
