package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/wire"
)

// A workflow that the process waits for is asked after this often, since a reset or
// a termination can lose the news of its end.
const (
	firstPoll = 2 * time.Second
	lastPoll  = time.Minute
)

// job is an operation, or a stop that waits for the operations before it.
type job struct {
	signal  wire.Signal
	input   wire.RewindInput
	summary string
	preview bool
}

func (p *process) queue(ctx workflow.Context, signal wire.Signal) error {
	var req wire.Request
	// What is wrong with the body is for the operation to say.
	_ = json.Unmarshal([]byte(signal.Body), &req)
	if p.mustName(signal, req) {
		in := wire.SignalInput{Name: p.Name, Signals: []wire.Signal{signal}}
		named, err := quick[[]wire.Signal](ctx, wire.IdentifyActivity, "name the request", in)
		if err != nil {
			return err
		}
		signal.ID = named[0].ID
		// Its id is final, so no later activity may choose another.
		signal.Ordinal = 0
	}
	ticket := cmp.Or(req.Ticket, signal.ID)
	if slices.ContainsFunc(p.jobs, func(j job) bool { return j.input.Ticket == ticket }) {
		return nil
	}
	p.jobs = append(p.jobs, job{
		signal: signal, summary: describeRequest(p.Name, signal.Name, req), preview: req.DryRun && p.status.Format >= 2,
		input: wire.RewindInput{
			ID:   wire.OperationID(p.status.UUID, signal.Name, cmp.Or(req.RequestID, ticket)),
			Name: p.Name, Operation: signal.Name, Body: signal.Body, Ticket: ticket,
		},
	})
	return nil
}

// mustName reports whether a request gets its id, and its note in the journal, before it is
// queued. One with a host's ticket needs neither: the host sends it again until it is answered.
func (p *process) mustName(signal wire.Signal, req wire.Request) bool {
	if p.status.Format < 3 {
		return p.status.Format == 2 && req.Ticket == "" && signal.Name != wire.Stop
	}
	return req.Ticket == "" || wire.FromSignal(req.Ticket)
}

// describeRequest returns an operation's label in lists and timelines.
func describeRequest(name, operation string, req wire.Request) string {
	words := slices.Concat([]string{operation, name, req.TargetEntryID}, req.Targets)
	if req.Threads != "" {
		words = append(words, "across threads")
	}
	if operation != wire.Redo && operation != wire.Compensate {
		words = append(words, fmt.Sprintf("(%s)", cmp.Or(req.Mode, "both")))
	}
	label := printable.Code(printable.Short(cmp.Or(req.Actor, "signal"), wordLength)+": "+strings.Join(words, " "), summaryLength)
	if req.DryRun {
		return "preview " + label
	}
	return label
}

func (p *process) isChild(workflowID string) bool {
	return len(p.jobs) > 0 && p.jobs[0].input.ID == workflowID
}

// runJob runs the oldest job to its end, so operations run one at a time.
func (p *process) runJob(ctx workflow.Context) (err error) {
	j := p.jobs[0]
	if j.signal.Name == wire.Stop {
		err = p.act(ctx, []wire.Signal{j.signal})
	} else {
		err = p.runOperation(ctx, j)
	}
	p.jobs = p.jobs[1:]
	return err
}

func (p *process) runOperation(ctx workflow.Context, j job) error {
	kind := wire.RewindWorkflow
	if j.preview {
		kind = wire.PreviewWorkflow
	}
	for {
		// The child outlives a reset or termination of this workflow, so that what it
		// has committed is always finished.
		child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
			WorkflowID: j.input.ID, StaticSummary: j.summary, WorkflowTaskTimeout: wire.TaskTimeout,
			ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		}), kind, j.input)
		err := child.GetChildWorkflowExecution().Get(ctx, nil)
		if temporal.IsWorkflowExecutionAlreadyStartedError(err) {
			// It was started before a reset. When it has ended, another finds its answer.
			if err := p.poll(ctx, j.input.ID, func() bool { return false }); err != nil {
				return err
			}
			continue
		}
		if err == nil {
			if err := p.poll(ctx, j.input.ID, child.IsReady); err != nil {
				return err
			}
		}
		var after wire.ReconcileInput
		if !child.IsReady() || !p.showOutcome(ctx, j, child) {
			after.Lost = &j.input
		}
		_, err = p.reconcile(ctx, after)
		return err
	}
}

// showOutcome puts the end of an operation in the timeline, and reports false if its
// workflow ended without an answer.
func (p *process) showOutcome(ctx workflow.Context, j job, child workflow.Future) (answered bool) {
	var outcome wire.Outcome
	err := child.Get(ctx, &outcome)
	refusal, refused := errors.AsType[*temporal.ApplicationError](err)
	refused = refused && refusal.HasDetails()
	switch {
	case p.status.Format < 2:
	case refused:
		p.refused(ctx, j.summary, refusal)
	case err == nil:
		line(ctx, headline(outcome))
	}
	return err == nil || refused
}

// refused shows why a request was not carried out, in the timeline and on the page.
func (p *process) refused(ctx workflow.Context, what string, err error) {
	why := err.Error()
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		why = failure.Type() + ": " + failure.Message()
	}
	line(ctx, "refused "+printable.Code(why, summaryLength))
	p.page.refusal = fmt.Sprintf("**Last refusal,** of %s at %s: %s", what, timestamp(workflow.Now(ctx)), printable.Code(why, textLength))
	p.showPage(ctx)
}

// poll waits until done, or until a workflow has closed.
func (p *process) poll(ctx workflow.Context, workflowID string, done func() bool) error {
	for wait := firstPoll; ; wait = min(2*wait, lastPoll) {
		if ok, err := await(ctx, wait, "until the rewind ends", done); ok || err != nil {
			return err
		}
		if closed, err := p.reconcile(ctx, wire.ReconcileInput{Watch: workflowID}); closed || err != nil {
			return err
		}
	}
}

// heldByStranger reports a hold whose end no job of this workflow waits for: that of
// another process's cascade, or of a rewind from before a reset.
func (p *process) heldByStranger() bool { return p.status.Hold != "" && !p.isChild(p.status.Hold) }

// watchHolder reconciles now and then, which drops the hold once its holder has ended.
func (p *process) watchHolder(ctx workflow.Context) error {
	holder := p.status.Hold
	return p.poll(ctx, holder, func() bool { return p.status.Hold != holder })
}
