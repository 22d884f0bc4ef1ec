// Package review owns what a plan or a result says to a person: whose turn it is about, what changes,
// what stands, and what can be done next. The terminal, the chat, the console and Temporal's UI only
// format a [Review]. Its texts are plain, and may come from a model or a stranger.
package review

import (
	"encoding/json"
	"slices"
	"time"
)

// Review is a plan or a result with everything worked out.
type Review struct {
	// Title names the operation and its target, as in: Undo turn 12, "tidy the parser" (Claude Code, 4 minutes ago)
	Title   string  `json:"title"`
	Outcome Outcome `json:"outcome"`
	// Verdict is the outcome in a sentence. A plan that can be applied has none.
	Verdict string `json:"verdict,omitempty"`
	// Hint goes with a refusal.
	Hint string `json:"hint,omitempty"`
	// Sections holds those that have rows, in the order of their kinds.
	Sections []Section `json:"sections"`
	Warnings []string  `json:"warnings,omitempty"`
	// Choices holds what a plan offers, and Steps what is left to do after a result.
	Choices []Choice `json:"choices,omitempty"`
	Steps   []Step   `json:"steps,omitempty"`
}

// Outcome says how an operation ended.
type Outcome string

// The outcomes.
const (
	// Planned is for an operation that has not been applied, and can be.
	Planned Outcome = "planned"
	// Complete means that all was taken back, and Partial that some still stands.
	Complete Outcome = "complete"
	Partial  Outcome = "partial"
	Refused  Outcome = "refused"
)

// Kind is what the rows of a section have in common.
type Kind string

// The kinds of section.
const (
	Passed    Kind = "passed"
	Turns     Kind = "turns"
	Changes   Kind = "changes"
	Threads   Kind = "threads"
	Conflicts Kind = "conflicts"
	Unchanged Kind = "unchanged"
	Failed    Kind = "failed"
	Waiting   Kind = "waiting"
	Marked    Kind = "marked"
	Lasting   Kind = "lasting"
	Left      Kind = "left"
	Unseen    Kind = "unseen"
	Later     Kind = "later"
	Rows      Kind = "rows"
)

// kinds holds every kind in order. Those that stand keep a result from being complete.
var kinds = []Section{
	{Kind: Turns},
	{Kind: Changes},
	{Kind: Passed, Heading: "This passes over a later turn, since nothing that it changed is saved"},
	{Kind: Threads, Heading: "In these threads"},
	{Kind: Conflicts, Heading: "Cannot be taken back without a loss"},
	{Kind: Unchanged, Heading: "Threads that were not changed", Stands: true},
	{Kind: Failed, Heading: "Could not be reversed", Stands: true},
	{Kind: Waiting, Heading: "Still stands until the agent's program connects, and is then reversed", Stands: true},
	{Kind: Marked, Heading: "Still stands, and can be reversed", Stands: true},
	{Kind: Rows, Heading: "Rows, as they are and as they would be"},
	{Kind: Lasting, Heading: "Cannot be taken back", Stands: true},
	{Kind: Left, Heading: "Left as it is", Stands: true},
	{Kind: Unseen, Heading: "Also ran, and only its changes to saved files are known"},
	{Kind: Later, Heading: "Later runs, which stay"},
}

// Section is a list of like things.
type Section struct {
	Kind Kind `json:"kind"`
	// Heading is empty for the turns and the changes, which come first and need none.
	Heading string `json:"heading,omitempty"`
	// Stands says that its things are still in the world afterwards.
	Stands bool  `json:"stands,omitempty"`
	Rows   []Row `json:"rows"`
	// More counts the things that are not listed.
	More int `json:"more,omitempty"`
}

// Row is one thing, as in: restore, src/parser.py, +3 -41.
type Row struct {
	Verb    string `json:"verb,omitempty"`
	Subject string `json:"subject"`
	Detail  string `json:"detail,omitempty"`
	// Process is the name of the thread or agent that it belongs to, if that is not the one asked.
	Process string `json:"process,omitempty"`
	// Run, Effect and Path say what it is about, where that is one of those.
	Run    int64  `json:"run,omitempty"`
	Effect string `json:"effect,omitempty"`
	Path   string `json:"path,omitempty"`
	// Values holds a key's or a row's two values in full. Detail has them in short.
	Values *Values `json:"values,omitempty"`
	// Diff is a file's, if one was asked for. Sides says what its two sides are, for a conflict.
	Diff  string `json:"diff,omitempty"`
	Sides *Sides `json:"sides,omitempty"`
}

// Values is what something holds, and what it will. A nil one is absent.
type Values struct {
	Now        json.RawMessage `json:"now,omitempty"`
	Afterwards json.RawMessage `json:"afterwards,omitempty"`
}

// Sides labels the lines that a diff removes and adds.
type Sides struct {
	Removed string `json:"removed"`
	Added   string `json:"added"`
}

// Choice is something that a plan can be asked for besides.
type Choice string

// The choices.
const (
	Compensate     Choice = "compensate"
	Keep           Choice = "keep"
	Overwrite      Choice = "overwrite"
	WithDependents Choice = "with_dependents"
	Cascade        Choice = "cascade"
)

// Step is a next step. Each place words it with its own controls.
type Step struct {
	Action Action `json:"action"`
	// Text says what it does, as in: Reverse those that can be
	Text string `json:"text"`
	// Process is the name to act on, and ID the operation or the effect.
	Process string `json:"process"`
	ID      string `json:"id,omitempty"`
	// AllThreads says that it is for an agent with its threads.
	AllThreads bool `json:"all_threads,omitempty"`
}

// Action is what a step does.
type Action string

// The actions.
const (
	// Reverse compensates an operation's effects or one effect, and Force does so over a later change.
	Reverse Action = "reverse"
	Force   Action = "force"
	// Resolve records that an effect was settled by other means.
	Resolve Action = "resolve"
	// Repeat asks for the same again, for the threads and runs that are left.
	Repeat   Action = "repeat"
	TakeBack Action = "take_back"
)

// Section returns the section of a kind, which may have no rows.
func (r Review) Section(kind Kind) Section {
	for _, section := range r.Sections {
		if section.Kind == kind {
			return section
		}
	}
	return Section{Kind: kind}
}

// Grave reports a section that a person must not miss. A page begins with those, and a terminal ends
// with them, next to its question.
func (s Section) Grave() bool {
	return s.Stands || s.Kind == Conflicts || s.Kind == Passed || s.Kind == Unseen
}

// Offers reports whether a plan can be asked for something besides.
func (r Review) Offers(choice Choice) bool { return slices.Contains(r.Choices, choice) }

// Count returns how many things a section has, listed or not.
func (s Section) Count() int { return len(s.Rows) + s.More }

// Standing counts the things that are still in the world afterwards.
func (r Review) Standing() (n int) {
	for _, section := range r.Sections {
		if section.Stands {
			n += section.Count()
		}
	}
	return n
}

// builder gathers a review.
type builder struct {
	Review
	// name is the process that was asked.
	name string
	now  time.Time
	// applied says that it is of a result.
	applied bool
	// bringsBack says that runs come back, with the rows that they wrote.
	bringsBack bool
	// changedSince holds the effects whose reverses were not sent, since their records had changed.
	changedSince []string
	// together holds those of them that go back with the rest of their operation's rows.
	together []string
	// lost holds the effects whose reverses got no answer, and are not sent again.
	lost []string
	rows map[Kind][]Row
	more map[Kind]int
}

func newBuilder(name string, now time.Time) *builder {
	return &builder{name: name, now: now, rows: map[Kind][]Row{}, more: map[Kind]int{}}
}

func (b *builder) add(kind Kind, row Row) {
	if row.Process == b.name {
		row.Process = ""
	}
	b.rows[kind] = append(b.rows[kind], row)
}

func (b *builder) offer(choice Choice) {
	if !b.applied && !slices.Contains(b.Choices, choice) {
		b.Choices = append(b.Choices, choice)
	}
}

func (b *builder) finish() Review {
	b.Sections = []Section{}
	for _, section := range kinds {
		section.Rows = b.rows[section.Kind]
		section.More = max(b.more[section.Kind], 0)
		if section.Count() > 0 {
			b.Sections = append(b.Sections, section)
		}
	}
	return b.Review
}
