package service

import (
	"encoding/json"

	"github.com/unstitch-dev/unstitch/internal/record"
)

// This file has the shapes of the requests that only a running host serves. Its clients need
// them too.

// Deployed is a process whose manifest has just been deployed.
type Deployed struct {
	Status
	// Created reports a new process, and Changed a new manifest or plugin.
	Created  bool     `json:"created"`
	Changed  bool     `json:"changed"`
	Warnings []string `json:"warnings"`
}

// StartOptions adjusts [Service.Deploy] and [Service.Start].
type StartOptions struct {
	// Fresh empties the conversation and the state, by a rewind that can be undone.
	Fresh bool   `json:"fresh,omitempty"`
	Actor string `json:"actor,omitempty"`
}

// ForkOptions describes a fork.
type ForkOptions struct {
	// Name is the new process's.
	Name string `json:"name"`
	// Target is the point to fork just before. Empty means now.
	Target string `json:"target_entry_id,omitempty"`
	// Manifest is the path of another manifest. Its name and workspace are replaced.
	Manifest string `json:"manifest,omitempty"`
	// Workspace is where the copy goes. It defaults to forks/NAME in the data directory.
	Workspace string `json:"workspace,omitempty"`
	// Triggers turns the fork's triggers on, and Effects lets it have effects and
	// reach other processes.
	Triggers bool `json:"triggers,omitempty"`
	Effects  bool `json:"effects,omitempty"`
}

// DeleteOptions adjusts [Service.Delete].
type DeleteOptions struct {
	Actor string `json:"actor,omitempty"`
	// Force erases also while effects are held, in doubt or marked.
	Force bool `json:"force,omitempty"`
}

// Deleted is what [Service.Delete] erased.
type Deleted struct {
	// Threads counts an agent's. Runs and Entries include theirs.
	Threads int64 `json:"threads"`
	Runs    int64 `json:"runs"`
	Entries int64 `json:"entries"`
	// Workflows counts the histories that Temporal has deleted.
	Workflows int `json:"workflows"`
	// Workspaces holds the first directories that were removed. KeptWorkspace is one that the
	// host did not make for the process alone, and left as it is.
	Workspaces    []string `json:"workspaces,omitempty"`
	KeptWorkspace string   `json:"kept_workspace,omitempty"`
}

// Attachment is what a message carries beside its text.
type Attachment struct {
	// Metadata is a JSON object of your own facts, such as whose order it is. A manifest's
	// templates read it as {{metadata.…}}, and the model neither sees nor sets it.
	Metadata json.RawMessage
	// Images holds the bytes of PNG, JPEG, GIF or WebP files.
	Images [][]byte
}

// Combine returns some attachments as one: all their images, and the last metadata.
func Combine(attachments []Attachment) (all Attachment) {
	for _, a := range attachments {
		all.Images = append(all.Images, a.Images...)
		if a.Metadata != nil {
			all.Metadata = a.Metadata
		}
	}
	return all
}

// Validated is a manifest that can be deployed.
type Validated struct {
	Name  string `json:"name"`
	Tools []Tool `json:"tools"`
	// Unguarded names the tools that can change the world, and have no reverse, hold or approval.
	Unguarded []string `json:"unguarded,omitempty"`
	Warnings  []string `json:"warnings"`
}

// Drill is a call whose reverse is to be tried for real.
type Drill struct {
	Tool string
	Args json.RawMessage
	// Thread and Metadata are for templates that refer to them.
	Thread   string
	Metadata json.RawMessage
}

// Drilled is what came of a drill.
type Drilled struct {
	// Effects are the call's, as its reverse has left them.
	Effects []Effect `json:"effects"`
	// Compared says that the record was read before the call, after it, and after the reverse.
	Compared bool `json:"compared"`
	// Changed holds the fields that the call changed, and NotBack all that differ at the end.
	Changed []record.Field `json:"changed,omitempty"`
	NotBack []record.Field `json:"not_back,omitempty"`
}
