package service

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/journal"
)

// maxOpenEffects is where [Status] stops counting.
const maxOpenEffects = 100

// Status is a process as it stands.
type Status struct {
	Name string `json:"name"`
	// Thread is a thread's key. Its Name is then "NAME/KEY".
	Thread string `json:"thread,omitempty"`
	// State is created, starting, running, suspended, stopping, stopped or failed,
	// and Reason is why it came to be.
	State      string `json:"state"`
	Reason     string `json:"reason"`
	Runs       int64  `json:"invocation_count"`
	Rewinds    int64  `json:"rewind_count"`
	Queued     int64  `json:"queued"`
	WorkflowID string `json:"workflow_id"`
	Model      string `json:"model,omitempty"`
	// Messages counts the live messages, and LastSeq is the newest entry's.
	Messages int64 `json:"conversation_messages"`
	LastSeq  int64 `json:"last_seq"`
	// OpenRun is the run in flight, and Approval the call that it waits on.
	OpenRun  int64     `json:"open_run,omitempty"`
	Approval *Approval `json:"approval,omitempty"`
	// Waiting is set while the run in flight waits for its model's provider.
	Waiting *Outage `json:"waiting,omitempty"`
	// SavedFiles is how far a long scan of the workspace has got, while a command waits for it.
	SavedFiles int `json:"saved_files,omitempty"`
	// OpenEffects counts, up to 100, those that are pending, in doubt, marked, or
	// failed to compensate.
	OpenEffects int `json:"open_effects"`
	// Held counts the calls that are still to be made.
	Held         int64 `json:"held,omitempty"`
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// CachedTokens is the part of InputTokens that providers read from their caches.
	CachedTokens int64 `json:"cached_tokens,omitempty"`
	// Webhooks holds the URLs at which this host listens for the process.
	Webhooks  []string `json:"webhooks,omitempty"`
	Workspace string   `json:"workspace,omitempty"`
	ForkOf    string   `json:"fork_of,omitempty"`
	// Attached says that another program takes the turns, so the process takes no messages.
	Attached bool `json:"attached,omitempty"`
	// Deployment is the number of the manifest's present version. ManifestChanged says that the
	// file on this host's disk would deploy another.
	Deployment      int64 `json:"deployment"`
	ManifestChanged bool  `json:"manifest_changed,omitempty"`
	// HasThreads says that an agent has any, and InThreads is what waits in all of them. The other
	// figures are the agent's own.
	HasThreads bool            `json:"has_threads,omitempty"`
	InThreads  journal.Backlog `json:"in_threads,omitzero"`
	// BusyThreads counts the agent's threads that have work, and ThreadsAwaitingApproval those
	// among them in which a call waits for a person.
	BusyThreads             int64 `json:"busy_threads,omitempty"`
	ThreadsAwaitingApproval int64 `json:"threads_awaiting_approval,omitempty"`
	// StuckThreads counts those that have a step which keeps failing.
	StuckThreads int64 `json:"stuck_threads,omitempty"`
	// Cursor is set in a list of threads, whose next page is what came before it, and Active is
	// the time of a thread's newest entry.
	Cursor int64     `json:"cursor,omitempty,string"`
	Active time.Time `json:"active,omitzero"`
	// Alarms holds those of an agent that are raised.
	Alarms []journal.Alarm `json:"alarms,omitempty"`
	// Client is set for a program that takes its own turns: "connected", or "away" while none of its
	// replicas takes work. Its reverses and held calls then wait.
	Client string `json:"client,omitempty"`
	// Stuck says that it makes no progress, where no operator asked for that.
	Stuck bool `json:"stuck,omitempty"`
	// Problem is something that needs an operator.
	Problem string `json:"problem,omitempty"`
}

// Approval is a tool call that waits for a person.
type Approval struct {
	ID       string          `json:"id"`
	Tool     string          `json:"tool"`
	Args     json.RawMessage `json:"args"`
	Deadline time.Time       `json:"deadline"`
	// Why says what makes it wait, if that is not its tool's own approval.
	Why string `json:"why,omitempty"`
}

// Outage is a run's wait for a provider that is down or busy.
type Outage struct {
	// Cause is the provider's last error.
	Cause       string    `json:"cause"`
	Since       time.Time `json:"since"`
	NextAttempt time.Time `json:"next_attempt"`
	// GivesUp is when the run fails, by the manifest's retry_for.
	GivesUp time.Time `json:"gives_up"`
}

// Status returns a process's status.
func (s *Service) Status(ctx context.Context, name string) (Status, error) {
	if name == Project {
		return s.projectStatus(ctx)
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) (Status, error) { return s.status(tx), nil })
}

func (s *Service) status(tx *journal.Snapshot) Status {
	urls, problem := s.hosting.Webhooks(tx.P.Name)
	p, m := tx.P, &manifest.Manifest{}
	agent := cmp.Or(p.Agent, p)
	d, err := tx.Deployment(agent.Deployment)
	if err == nil {
		m = &d.Manifest
	} else {
		problem = "its deployment cannot be read, so deploy its manifest again: " + err.Error()
	}
	status := Status{
		Name: p.Title(), Thread: p.Thread, State: p.State, Reason: p.Reason, Runs: p.Runs, Rewinds: p.Rewinds, Queued: p.Queued,
		WorkflowID: s.core.Workflows.ID(p.Name), Model: m.Model, Messages: p.Messages, LastSeq: p.Head,
		OpenEffects: len(tx.OpenEffects(maxOpenEffects)), InputTokens: p.Usage.InputTokens, OutputTokens: p.Usage.OutputTokens,
		CachedTokens: p.Usage.CachedTokens, Held: tx.CountHeld(), Deployment: max(agent.Number, 1), Webhooks: urls, Problem: problem, Approval: waitingApproval(tx),
	}
	if p.Open != nil {
		status.OpenRun, status.Waiting = p.Open.Number, (*Outage)(p.Open.Outage)
		status.SavedFiles = p.Open.Saved
	}
	if m.Workspace != nil {
		status.Workspace = m.Workspace.Path
	}
	if p.Fork != nil {
		status.ForkOf = p.Fork.Of
	}
	status.Attached = agent.Attached != nil
	if m.Client != nil {
		status.Client = map[bool]string{true: "connected", false: "away"}[tx.ClientConnected()]
	}
	status.Problem = cmp.Or(s.obstacle(p), status.Problem)
	status.Stuck = status.Problem != "" || p.Troubled(m.MaxConsecutiveFailures)
	if p.Thread == "" {
		status.BusyThreads, status.ThreadsAwaitingApproval = tx.CountThreads(journal.BusyThreads), tx.CountThreads(journal.ThreadsAwaitingApproval)
		status.StuckThreads = tx.CountThreads(journal.StuckThreads)
		status.Alarms = tx.Alarms()
		status.HasThreads = tx.HasThreads()
		if status.HasThreads {
			status.InThreads = tx.ThreadBacklog()
		}
		status.ManifestChanged = d != nil && s.differsOnDisk(p, d.Stored())
		return status
	}
	status.Active = time.UnixMicro(p.Clock).UTC()
	if p.HeldBack() && p.State == record.Running {
		status.State, status.Reason = agent.State, "its agent: "+agent.Reason
	}
	return status
}

// obstacle says what keeps a process from making progress, if that is known.
func (s *Service) obstacle(p *record.Process) string {
	switch refused := s.core.Store.WriteRefused(); {
	case refused != nil:
		return "the last write to the journal failed: " + fault.Explain(refused)
	case p.Placing != nil && p.Placing.Blocked != "":
		return "no run starts until committed file changes are in place: " + p.Placing.Blocked
	case p.Stuck != nil:
		return "a step has kept failing since " + p.Stuck.Since.Format(time.RFC3339) + ", and is still being tried: " + p.Stuck.Cause
	}
	return ""
}

func waitingApproval(tx *journal.Snapshot) *Approval {
	a := tx.P.WaitingApproval()
	if a == nil {
		return nil
	}
	e, _ := tx.Find(a.ID)
	return &Approval{ID: a.ID.String(), Tool: a.Tool, Args: journal.Data[record.ToolCall](tx, e).Args, Deadline: a.Deadline, Why: a.Why}
}

// Processes returns the status of every agent, by name. [Service.Threads] lists their threads.
func (s *Service) Processes(ctx context.Context) ([]Status, error) {
	all, err := s.core.Store.Processes(ctx)
	if err != nil {
		return nil, err
	}
	statuses := make([]Status, 0, len(all))
	for _, p := range all {
		status, err := s.Status(ctx, p.Name)
		if fault.Is(err, fault.ProcessNotFound) {
			// It has just been erased.
			continue
		}
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, status)
	}
	return statuses, nil
}

// Request is a call to an HTTP API in front of the host.
type Request struct {
	Method, Route string
	Status        int
	Actor         string
}

// RecordRequest journals a call that changed a process, as an api_request entry.
func (s *Service) RecordRequest(ctx context.Context, name string, r Request) error {
	if name == Project {
		// An operation's own entry names who asked for it.
		return nil
	}
	const most = 2048
	if len(r.Method)+len(r.Route) > most {
		return fault.New(fault.TooLarge, "the route is over %d bytes", most)
	}
	return s.core.RecordRequest(ctx, name, record.APIRequest{Method: r.Method, Route: r.Route, Status: r.Status, Actor: s.core.Actor(r.Actor)})
}
