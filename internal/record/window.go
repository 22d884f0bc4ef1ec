package record

import (
	"github.com/google/uuid"

	"github.com/unstitch-dev/unstitch/internal/span"
)

// Window is what a process keeps of its prompt's size from run to run.
type Window struct {
	// Model names the model and settings that the rest was found for.
	Model string `json:"model"`
	// Bytes is a size that the model is known to take, after it refused a larger one.
	Bytes int `json:"bytes,omitempty"`
	// From is the oldest message that is shown. It stays until the prompt is full again, so
	// that the prompt's start can be cached, or until another Operation moves the view.
	From      int64     `json:"from,omitempty"`
	Operation uuid.UUID `json:"operation,omitzero"`
}

// Fit is how the open run's prompt has been cut.
type Fit struct {
	// Bytes is set once the provider has refused one of the run's prompts for its length.
	Bytes int   `json:"bytes,omitempty"`
	From  int64 `json:"from,omitempty"`
	// Cleared counts the run's oldest turns, whose results have given way.
	Cleared int `json:"cleared,omitempty"`
	// Rewritten counts the turns that were taken before the prompt was last cut.
	Rewritten int `json:"rewritten,omitempty"`
	// NoSummary says that the model would not write a summary, so the run does without.
	NoSummary bool `json:"no_summary,omitempty"`
}

// Summary stands in for old messages in the prompt. It is valid only while Covers holds
// exactly the live entries of the conversation up to Through.
type Summary struct {
	Through int64    `json:"through"`
	Covers  span.Set `json:"covers"`
	Text    string   `json:"text" outside:"yes"`
}
