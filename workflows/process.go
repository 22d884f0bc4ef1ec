package workflows

import (
	"errors"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/wire"
)

// process is the workflow of one agent. The journal is the truth, and status is the
// workflow's latest news of it. Each duty below runs beside the others.
type process struct {
	wire.ProcessInput
	mailbox *mailbox
	status  wire.Status
	// updates counts the statuses that have been taken.
	updates int
	page    page
	// dueAt is the status's Due by the workflow's clock.
	dueAt time.Time
	// shown counts the calls of a run that have their line in the timeline.
	shown struct {
		run   int64
		calls int
	}
	// waiting says that the open run waits, and advanced that this workflow run has had its
	// go at a run, so that continuing as new cannot become a loop.
	waiting, advanced bool

	// more says that an event may wait, and dirty that the journal may have changed.
	more, dirty bool
	// jobs holds the operations that wait or run, and holders the rewinds of format 1
	// that want the process suspended.
	jobs    []job
	holders []wire.Holder
	// working counts the duties that are in the middle of something.
	working int
	err     error
}

func runProcess(ctx workflow.Context, in wire.ProcessInput) error {
	p := &process{ProcessInput: in, status: wire.Status{Name: in.Name}}
	var ok bool
	if p.mailbox, ok = ctx.Value(mailboxKey{}).(*mailbox); !ok {
		return errors.New("the worker lacks workflows.Interceptor")
	}
	if err := workflow.SetQueryHandler(ctx, wire.StatusQuery, func() (wire.Status, error) { return p.status, nil }); err != nil {
		return err
	}
	if err := workflow.SetQueryHandler(ctx, wire.ThreadQuery, p.findThread); err != nil {
		return err
	}
	declareSignals(ctx)
	if _, err := p.reconcile(ctx, wire.ReconcileInput{}); err != nil {
		return err
	}

	p.duty(ctx, func() bool { return len(p.mailbox.names) > 0 }, p.takeSignals)
	p.duty(ctx, func() bool { return p.dirty }, p.refresh)
	p.duty(ctx, func() bool { return p.canRun(ctx) }, p.driveRun)
	p.duty(ctx, func() bool { return len(p.jobs) > 0 }, p.runJob)
	p.duty(ctx, func() bool { return len(p.holders) > 0 }, p.grantHold)
	p.duty(ctx, func() bool { return p.canSend(ctx) }, p.sendHeld)
	p.duty(ctx, p.heldByStranger, p.watchHolder)

	if err := workflow.Await(ctx, func() bool { return p.err != nil || p.quiet() && (p.full(ctx) || p.finished()) }); err != nil {
		return err
	}
	if p.err != nil || p.finished() {
		return p.err
	}
	if wasReset(ctx) {
		// The signals that the reset left out were counted too, and their ids are taken.
		p.Lineage = workflow.GetInfo(ctx).WorkflowExecution.RunID
	}
	return workflow.NewContinueAsNewError(ctx, wire.ProcessWorkflow, p.ProcessInput)
}

// duty does some work whenever it is due. An error ends the workflow, which loses
// nothing: the next signal starts another.
func (p *process) duty(ctx workflow.Context, due func() bool, work func(workflow.Context) error) {
	workflow.Go(ctx, func(ctx workflow.Context) {
		for p.err == nil && workflow.Await(ctx, due) == nil {
			p.working++
			if err := work(ctx); err != nil {
				p.err = err
			}
			p.working--
		}
	})
}

func (p *process) full(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetContinueAsNewSuggested() || p.MaxHistory > 0 && info.GetCurrentHistoryLength() >= p.MaxHistory
}

// quiet reports that continuing as new would drop nothing. The next workflow run
// learns the rest from the journal.
func (p *process) quiet() bool {
	return p.working == 0 && len(p.mailbox.names) == 0 && len(p.jobs) == 0 && len(p.holders) == 0 &&
		(p.status.OpenRun == 0 || p.carriesRuns() && p.advanced)
}

// finished reports a thread that has nothing left to do. Its next signal starts it again.
func (p *process) finished() bool {
	s := p.status
	return s.Thread && !p.more && !p.dirty && s.OpenRun == 0 && s.Due == 0 && s.Hold == ""
}

// learn takes a status from an activity that began after `since` updates. Two that
// ran together may end in either order, and then the later commit wins.
func (p *process) learn(ctx workflow.Context, since int, s wire.Status) {
	if since != p.updates && s.Version < p.status.Version {
		return
	}
	if s.Page != nil {
		p.page.update(*s.Page, workflow.Now(ctx))
	}
	// An activity that is about to open a run leaves the count of runs as it was.
	p.page.starting = p.page.starting && s.Ready && s.Runs == p.status.Runs
	s.Page = nil
	p.status, p.more = s, p.more || s.Ready
	p.updates++
	p.dueAt = workflow.Now(ctx).Add(s.DueIn)
	p.showPage(ctx)
}

func (p *process) reconcile(ctx workflow.Context, in wire.ReconcileInput) (closed bool, err error) {
	in.Name = p.Name
	in.Since = p.page.Head
	in.Reset = wasReset(ctx)
	since := p.updates
	out, err := quick[wire.Reconciled](ctx, wire.ReconcileActivity, "read the journal", in)
	if err == nil {
		p.learn(ctx, since, out.Status)
	}
	return out.Closed, err
}

func (p *process) refresh(ctx workflow.Context) error {
	p.dirty = false
	_, err := p.reconcile(ctx, wire.ReconcileInput{})
	return err
}

// wasReset reports whether the workflow's history was copied from another run. The answer
// differs between the original and the copy, so no command may depend on it.
func wasReset(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.OriginalRunID != info.WorkflowExecution.RunID
}
