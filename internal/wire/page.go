package wire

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
	// HeldBack is the state of a thread's agent, while that keeps the thread from running.
	HeldBack string `json:"held_back,omitempty"`
	// Threads sums up an agent's threads.
	Threads string `json:"threads,omitempty"`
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

// Review is a plan or a result as an operation's workflow shows it. Its texts are Markdown.
type Review struct {
	// Outcome is planned, complete, partial or refused.
	Outcome string `json:"outcome"`
	// Line is for the agent's timeline, and Page is all of it.
	Line string `json:"line" outside:"yes"`
	Page string `json:"page" outside:"yes"`
}

// Partial is the outcome of an operation that has left something standing.
const Partial = "partial"

// List is the start of a list, and the length of the whole.
type List[T any] struct {
	Items []T `json:"items"`
	Total int `json:"total"`
}
