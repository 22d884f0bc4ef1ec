package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/unstitch-dev/unstitch/internal/attach"
	"github.com/unstitch-dev/unstitch/internal/cli/render"
	"github.com/unstitch-dev/unstitch/internal/hostfile"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/service"
)

// status is a process, and whether anything is there to run it.
type status struct {
	service.Status
	HostRunning bool         `json:"host_running"`
	UIURL       string       `json:"ui_url,omitempty"`
	Threads     threadTotals `json:"threads,omitzero"`
}

func (l *link) status(s service.Status) status {
	if l.info == nil {
		return status{Status: s}
	}
	return status{Status: s, HostRunning: true, UIURL: render.WorkflowURL(l.info.UIURL, l.info.Namespace, s.WorkflowID)}
}

// statusWithThreads also adds up the threads of an agent.
func (l *link) statusWithThreads(ctx context.Context, of service.Status) (s status, err error) {
	s = l.status(of)
	if of.HasThreads {
		s.Threads, err = sumThreads(ctx, l, of)
	}
	return s, err
}

// counts holds the figures of a process and its threads together. Threads is empty if it has none.
type counts struct{ threads, runs, rewinds, queued, openEffects string }

func (s status) counts() counts {
	t := s.Threads
	c := counts{
		runs:        t.figure(s.Runs + t.Runs),
		rewinds:     t.figure(s.Rewinds + t.Rewinds),
		queued:      fmt.Sprint(s.Queued + t.Queued),
		openEffects: fmt.Sprint(int64(s.OpenEffects) + t.OpenEffects),
	}
	if t.Count > 0 {
		c.threads = t.figure(t.Count)
	}
	return c
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show the host and its processes, or one process",
		Example: `  unstitch status
  unstitch status pricing --json`,
		Args: takes(0, 1),
		RunE: a.linked(func(ctx context.Context, l *link, args []string) error {
			if len(args) == 0 {
				return a.statusOfAll(ctx, l)
			}
			found, err := l.Status(ctx, args[0])
			if err != nil {
				return err
			}
			s, err := l.statusWithThreads(ctx, found)
			if err != nil {
				return err
			}
			return a.print(s, func() { a.printStatus(s) })
		}),
	}
}

func (a *app) statusOfAll(ctx context.Context, l *link) error {
	all, err := l.Processes(ctx)
	if err != nil {
		return err
	}
	attached, err := a.projectStatus(ctx)
	if err != nil {
		return err
	}
	result := struct {
		Host      *hostfile.Info `json:"host"`
		Processes []status       `json:"processes"`
		Attached  *attach.Status `json:"attached,omitempty"`
	}{Processes: []status{}, Attached: attached}
	if l.info != nil {
		result.Host = new(*l.info)
		result.Host.Token = ""
	}
	var rows [][]string
	for _, found := range all {
		s, err := l.statusWithThreads(ctx, found)
		if err != nil {
			return err
		}
		result.Processes = append(result.Processes, s)
		if a.isAttached(s.Name) {
			continue
		}
		c := s.counts()
		rows = append(rows, []string{s.Name, s.State, c.threads, c.runs, c.rewinds, c.queued, c.openEffects})
	}
	return a.print(result, func() {
		if attached != nil {
			a.printProject(attached)
		}
		if a.inProject() && len(rows) == 0 && l.info == nil {
			return
		}
		a.printHost(l.info)
		if len(all) == 0 {
			a.out.Linef("There are no processes. Deploy one with: %s", a.suggest("start FILE"))
		}
		a.out.Table([]string{"NAME", "STATE", "THREADS", "RUNS", "REWINDS", "QUEUED", "OPEN EFFECTS"}, rows)
		for _, s := range result.Processes {
			a.printNeeds(s.Status)
			a.printHeldInThreads(s)
		}
	})
}

func (a *app) printHost(info *hostfile.Info) {
	switch {
	case info == nil:
		a.out.Linef("No host is running.")
	case info.PID == 0:
		a.out.Linef("The host is running at %s.", info.APIURL)
	default:
		a.out.Linef("The host is running (pid %d).", info.PID)
		a.fields([][]string{{"API", info.APIURL}, {"Console", info.ConsoleURL}, {"Temporal", info.TemporalAddress}, {"Temporal UI", info.UIURL}})
	}
}

// fields prints the labels that have a value.
func (a *app) fields(rows [][]string) {
	a.out.Indented().Table(nil, slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
}

func (a *app) printStatus(s status) {
	a.out.Linef("%s is %s (%s).", s.Name, s.State, render.Whole(s.Reason))
	c, alone := s.counts(), ""
	if c.threads != "" {
		alone = " (without its threads)"
	}
	rows := [][]string{
		{"model", s.Model},
		{"deployment", fmt.Sprint(s.Deployment)},
		{"threads", c.threads},
		{"runs", c.runs},
		{"in flight", render.Run(s.OpenRun)},
		{"queued", c.queued},
		{"rewinds", c.rewinds},
		{"messages", fmt.Sprint(s.Messages) + alone},
		{"open effects", c.openEffects},
		{"tokens", fmt.Sprintf("%d in, %d out", s.InputTokens, s.OutputTokens) + alone},
		{"workspace", s.Workspace},
		{"fork of", s.ForkOf},
	}
	for _, url := range s.Webhooks {
		rows = append(rows, []string{"webhook", url})
	}
	a.fields(append(rows, []string{"workflow", s.WorkflowID}, []string{"Temporal UI", s.UIURL}))
	a.printNeeds(s.Status)
	a.printHeldInThreads(s)
	if !s.HostRunning && !a.isAttached(s.Name) {
		a.out.Linef("No host is running, so it does nothing until: %s", a.suggest("start --detach"))
	}
}

// printNeeds says what a process waits for, or needs of an operator.
func (a *app) printNeeds(s service.Status) {
	a.printAlarms(s)
	if s.Client == "away" {
		a.out.Linef("No replica of %s's program is connected, so its reverses and held calls wait.", render.Whole(s.Name))
	}
	if s.Problem != "" {
		a.out.Linef("%s has a problem: %s", s.Name, render.Whole(s.Problem))
	}
	if s.ManifestChanged {
		a.out.Linef("The manifest of %s on disk differs from deployment %d. Deploy it with: %s", s.Name, s.Deployment, a.suggest("start FILE"))
	}
	if s.Held > 0 {
		a.out.Linef("%s holds %s. See: %s", render.Whole(s.Name), printable.Count(s.Held, "call"), a.suggest("effects %s --status held", s.Name))
	}
	if n := s.ThreadsAwaitingApproval; n > 0 {
		a.out.Linef("%s has a call waiting for approval in %s. See: %s", s.Name, printable.Count(n, "thread"), a.suggest("threads %s --awaiting-approval", s.Name))
	}
	if n := s.StuckThreads; n > 0 {
		a.out.Linef("%s is stuck in %s. See: %s", s.Name, printable.Count(n, "thread"), a.suggest("threads %s --stuck", s.Name))
	}
	if s.SavedFiles > 0 {
		a.out.Linef("%s", render.Saving(s.SavedFiles))
	}
	if wait := s.Waiting; wait != nil {
		a.out.Linef("%s", render.Outage(s.Name, wait.Cause, wait.GivesUp))
		a.out.Indented().Linef("The next attempt is at %s. End the run with: %s", render.Time(wait.NextAttempt), a.suggest("suspend %s --interrupt", s.Name))
	}
	if call := s.Approval; call != nil {
		a.printApproval(a.out, s.Name, call)
	}
}

func (a *app) printHeldInThreads(s status) {
	if n := s.Threads.Held; n > 0 {
		a.out.Linef("The threads of %s hold %s. See: %s", s.Name, printable.Count(n, "call"), a.suggest("effects %s --status held", s.Name))
	}
}

func (a *app) printApproval(page render.Page, name string, call *service.Approval) {
	page.Linef("%s waits for approval until %s:", name, render.Time(call.Deadline))
	if call.Why != "" {
		page.Indented().Linef("It waits because %s.", render.Whole(call.Why))
	}
	// Nothing of the arguments is cut or dropped, since they are what is approved.
	page.Indented().Linef("%s %s", call.Tool, printable.Visible(render.Value(call.Args)))
	page.Indented().Linef("%s\n%s", a.suggest("approve %s %s", name, render.ID(call.ID)), a.suggest("deny %s %s", name, render.ID(call.ID)))
}
