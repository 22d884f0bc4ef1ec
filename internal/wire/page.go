package wire

import (
	"fmt"

	"github.com/unstitch-dev/unstitch/internal/printable"
)

// ShownRuns is how many runs a process's page lists.
const ShownRuns = 5

// Page is what a process's workflow shows of the journal. Its texts are Markdown, in which
// all that came from outside is quoted.
type Page struct {
	// Head is the newest entry that the page knows of.
	Head int64 `json:"head"`
	// Partial says that runs, state, effects and refusal are given only where they changed.
	// Temporal stores each page, and most of it is the same after most runs.
	Partial bool     `json:"partial,omitempty"`
	Runs    []RunRow `json:"runs,omitempty"`
	State   *string  `json:"state,omitempty" outside:"yes"`
	Effects *string  `json:"effects,omitempty"`
	Refusal string   `json:"refusal,omitempty"`

	Reason  string `json:"reason,omitempty"`
	Waiting string `json:"waiting,omitempty"`
	// Queue holds the first events that wait.
	Queue []string `json:"queue,omitempty"`
}

// RunRow is one run on a page.
type RunRow struct {
	Number int64  `json:"run"`
	Status string `json:"status"`
	// Undone names the planes on which the run is not live.
	Undone []string `json:"undone,omitempty"`
	Event  string   `json:"event,omitempty"`
	Reply  string   `json:"reply,omitempty"`
}

// Plan is an operation's plan, cut to what a workflow can hold. Its texts are plain.
type Plan struct {
	Mode       string          `json:"mode"`
	Restored   int64           `json:"messages_restored,omitempty"`
	State      List[KeyChange] `json:"state,omitzero"`
	Files      List[string]    `json:"files,omitzero" outside:"yes"`
	Effects    List[Effect]    `json:"effects,omitzero"`
	Dependents List[string]    `json:"dependents,omitzero"`
	Told       List[string]    `json:"told,omitzero"`
	Cascade    List[string]    `json:"cascade,omitzero"`
	Warnings   List[string]    `json:"warnings,omitzero" outside:"yes"`
}

// List is the start of a list, and the length of the whole.
type List[T any] struct {
	Items []T `json:"items"`
	Total int `json:"total"`
}

// KeyChange is a key that changes. An empty side means that the key is absent.
type KeyChange struct {
	Key    string `json:"key"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// Effect is an effect in short.
type Effect struct {
	ID     string `json:"id"`
	Run    int64  `json:"run"`
	Status string `json:"status"`
	// Call is the tool and its arguments.
	Call string `json:"call"`
	// Reverse is the tool that compensates it, if there is one.
	Reverse string `json:"reverse,omitempty"`
}

// Line returns the effect as Markdown. The verb, such as "is", goes before its status.
func (e Effect) Line(verb string) string {
	reverse := "It has no reverse."
	if e.Reverse != "" {
		reverse = "Its reverse is " + printable.Code(e.Reverse, len(e.Reverse)) + "."
	}
	return fmt.Sprintf("`%s` of run %d %s `%s`: %s. %s", e.ID, e.Run, verb, e.Status, printable.Code(e.Call, len(e.Call)), reverse)
}
