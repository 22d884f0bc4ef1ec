package workflows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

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
}

func isOperation(signal string) bool {
	return slices.Contains([]string{wire.Rewind, wire.Revert, wire.Undo, wire.Redo, wire.Compensate}, signal)
}

func (p *process) queue(signal wire.Signal) {
	var req wire.Request
	// What is wrong with the body is for the operation to say.
	_ = json.Unmarshal([]byte(signal.Body), &req)
	ticket := cmp.Or(req.Ticket, signal.ID)
	if slices.ContainsFunc(p.jobs, func(j job) bool { return j.input.Ticket == ticket }) {
		return
	}
	words := []string{cmp.Or(req.Actor, "signal") + ":", signal.Name, p.Name, req.TargetEntryID}
	if words = append(words, req.Targets...); signal.Name != wire.Redo && signal.Name != wire.Compensate {
		words = append(words, fmt.Sprintf("(%s)", cmp.Or(req.Mode, "both")))
	}
	p.jobs = append(p.jobs, job{
		signal: signal, summary: clip(strings.Join(strings.Fields(strings.Join(words, " ")), " ")),
		input: wire.RewindInput{
			ID:   wire.OperationID(p.status.UUID, signal.Name, cmp.Or(req.RequestID, ticket)),
			Name: p.Name, Operation: signal.Name, Body: signal.Body, Ticket: ticket,
		},
	})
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
	for {
		// The child outlives a reset or termination of this workflow, so that what it
		// has committed is always finished.
		child := workflow.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
			WorkflowID: j.input.ID, StaticSummary: j.summary, WorkflowTaskTimeout: wire.TaskTimeout,
			ParentClosePolicy: enums.PARENT_CLOSE_POLICY_ABANDON, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE,
		}), wire.RewindWorkflow, j.input)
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
		if !child.IsReady() || child.Get(ctx, nil) != nil {
			after.Lost = &j.input
		}
		_, err = p.reconcile(ctx, after)
		return err
	}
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

// grantHold suspends the process for the rewind that asked first, and tells it so
// once the run in flight has ended.
func (p *process) grantHold(ctx workflow.Context) error {
	h := p.holders[0]
	gone := func() bool { return !slices.Contains(p.holders, h) }
	defer func() { p.holders = slices.DeleteFunc(p.holders, func(other wire.Holder) bool { return other == h }) }()
	for {
		since := p.updates
		held, err := quick[wire.Held](ctx, wire.HoldActivity, "suspend for "+h.Rewind, wire.HoldInput{Name: p.Name, Holder: h})
		if err != nil {
			return err
		}
		if p.learn(ctx, since, held.Status); held.Late {
			return nil
		}
		other := held.Status.Hold
		if other == h.Rewind {
			break
		}
		if err := workflow.Await(ctx, func() bool { return p.status.Hold != other || gone() }); err != nil || gone() {
			return err
		}
	}
	if err := workflow.Await(ctx, func() bool { return p.status.OpenRun == 0 || p.status.Hold != h.Rewind || gone() }); err != nil {
		return err
	}
	if p.status.Hold == h.Rewind && !gone() {
		// This fails if the rewind has ended, and then its hold is dropped anyway.
		_ = workflow.SignalExternalWorkflow(ctx, h.Rewind, h.RunID, wire.Suspended, p.Name).Get(ctx, nil)
	}
	return nil
}

// heldByStranger reports a hold whose end no job of this workflow waits for: that of
// another process's cascade, or of a rewind from before a reset.
func (p *process) heldByStranger() bool { return p.status.Hold != "" && !p.isChild(p.status.Hold) }

// watchHolder reconciles now and then, which drops the hold once its holder has ended.
func (p *process) watchHolder(ctx workflow.Context) error {
	holder := p.status.Hold
	return p.poll(ctx, holder, func() bool { return p.status.Hold != holder })
}
