package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/wire"
)

const (
	// maxReversals keeps an operation's history within Temporal's limit. Older effects
	// stay marked. The answer names the first maxTried.
	maxReversals = 2000
	maxTried     = 200
)

// rewind is the workflow of one operation.
type rewind struct {
	wire.RewindInput
	request wire.Validated
	// asked holds the processes that were asked to suspend.
	asked   []wire.Party
	outcome wire.Outcome
	// tried holds the effects whose compensation was tried.
	tried []wire.Reversal
}

// runRewind takes one operation through its steps: validate, suspend, apply, compensate
// and resume. One that is refused ends as a failed workflow, so that lists tell it apart.
func runRewind(ctx workflow.Context, in wire.RewindInput) (wire.Outcome, error) {
	r := &rewind{RewindInput: in}
	err := r.validate(ctx)
	if err == nil && r.outcome.Refused == nil && !r.request.Answered && r.request.Preview == nil {
		err = r.change(ctx)
	}
	if err == nil {
		err = r.resume(ctx)
	}
	if err != nil {
		// Each process drops the hold of a workflow that has closed.
		return r.outcome, err
	}
	r.outcome.Released = false
	workflow.SetCurrentDetails(ctx, r.describe())
	if refused := r.outcome.Refused; refused != nil && r.request.Format >= 2 {
		return r.outcome, temporal.NewNonRetryableApplicationError(refused.Text(), refused.Code, nil, r.outcome)
	}
	if reviewed := r.outcome.Review; reviewed != nil && reviewed.Outcome == wire.Partial && r.request.Format >= 3 {
		return r.outcome, workflow.NewContinueAsNewError(ctx, wire.StandsWorkflow, r.outcome)
	}
	return r.outcome, nil
}

func (r *rewind) change(ctx workflow.Context) error {
	if r.request.Across != nil {
		return r.changeThreads(ctx, *r.request.Across)
	}
	if err := r.suspendAndApply(ctx); err != nil || r.outcome.Refused != nil {
		return err
	}
	workflow.SetCurrentDetails(ctx, "**In progress:** it is committed, and its effects are being reversed.")
	if err := r.restoreFiles(ctx); err != nil {
		return err
	}
	return r.compensate(ctx)
}

func (r *rewind) validate(ctx workflow.Context) (err error) {
	r.request, err = quick[wire.Validated](ctx, wire.ValidateActivity, "check the request", r.RewindInput)
	switch {
	case r.request.Answered:
		r.outcome.Summary = "This request was dealt with before."
	case r.request.Preview != nil:
		r.outcome.Applied = *r.request.Preview
		r.outcome.Summary = dryRun + r.outcome.Summary
	default:
		r.outcome.Refused = r.request.Refused
	}
	return err
}

// suspendAndApply goes round again when the run that it waited for has sent a
// message to one more process.
func (r *rewind) suspendAndApply(ctx workflow.Context) (err error) {
	deadline := workflow.Now(ctx).Add(r.request.Wait)
	for parties := r.request.Parties; len(parties) > 0; parties = r.outcome.Needs {
		// Every operation takes its processes in the order of their names, so two
		// cascades never wait for each other.
		for _, party := range parties {
			held, err := r.suspend(ctx, party, deadline)
			if err != nil || !held {
				r.outcome = wire.Outcome{Applied: wire.Applied{Refused: busy(party, r.request.Wait)}}
				return err
			}
		}
		in := wire.ApplyInput{RewindInput: r.RewindInput, Head: r.request.Head}
		if r.request.Format >= 2 {
			in.Held = r.asked
		}
		r.outcome.Applied, err = call[wire.Applied](ctx, wire.ApplyActivity, "apply", in)
		if err != nil {
			return err
		}
	}
	return nil
}

func busy(party wire.Party, wait time.Duration) *wire.Refusal {
	return &wire.Refusal{
		Code: "REWIND_BUSY", Message: fmt.Sprintf("%s was still busy after %s", party.Name, wait),
		Hint: "Nothing was changed. Wait longer with --wait, or end its run with --interrupt.",
	}
}

func (r *rewind) holder(ctx workflow.Context) wire.Holder {
	return wire.Holder{
		Rewind: r.ID, RunID: workflow.GetInfo(ctx).WorkflowExecution.RunID, Ticket: r.Ticket, Origin: r.Name, Interrupt: r.request.Interrupt,
		Held: r.request.Format >= 2,
	}
}

// suspend takes a process's hold, and signals its workflow. That need not be running: the
// hold is in the journal, where the next workflow finds it.
func (r *rewind) suspend(ctx workflow.Context, party wire.Party, deadline time.Time) (held bool, err error) {
	if !slices.Contains(r.asked, party) {
		r.asked = append(r.asked, party)
	}
	if r.request.Format < 2 {
		return r.askForHold(ctx, party, deadline)
	}
	in := wire.HoldInput{Name: party.Name, Holder: r.holder(ctx)}
	held, err = quick[bool](ctx, wire.SuspendActivity, "suspend "+party.Name, in)
	if err != nil {
		return false, err
	}
	workflow.SignalExternalWorkflow(ctx, party.WorkflowID, "", wire.Suspend, in.Holder)
	if held {
		return true, nil
	}
	in.Deadline = deadline
	err = start(ctx, wire.SuspendActivity, "wait until "+party.Name+" is idle", r.request.Wait, in).Get(ctx, &held)
	return held, err
}

// compensate reverses effects, newest first. One that fails stops the older ones.
func (r *rewind) compensate(ctx workflow.Context) error {
	for r.outcome.Next != nil && r.outcome.Compensated < maxReversals {
		next := *r.outcome.Next
		var done wire.Compensated
		in := wire.CompensateInput{RewindInput: r.RewindInput, Parties: r.asked, Reversal: next}
		if err := start(ctx, wire.CompensateActivity, next.Summary, next.Timeout, in).Get(ctx, &done); err != nil {
			return err
		}
		if len(r.tried) < maxTried || done.Error != "" {
			r.tried = append(r.tried, wire.Reversal{Name: next.Name, Effect: next.Effect})
		}
		r.outcome.Next, r.outcome.CompensationError = done.Next, done.Error
		if done.Error == "" {
			r.outcome.Compensated++
		}
	}
	if why := r.outcome.CompensationError; why != "" || r.outcome.Next != nil {
		r.outcome.Warnings = append(r.outcome.Warnings, fmt.Sprintf("Compensation stopped, and older effects stay marked: %s.",
			cmp.Or(why, fmt.Sprintf("one operation reverses at most %d", maxReversals))))
	}
	r.outcome.Next = nil
	return nil
}

// resume ends the holds and answers, unless applying did that too, and tells the processes.
func (r *rewind) resume(ctx workflow.Context) error {
	if !r.outcome.Released {
		answer := wire.Answer{Refused: r.outcome.Refused, Tried: r.tried, Warnings: r.outcome.Warnings}
		in := wire.ReleaseInput{RewindInput: r.RewindInput, Parties: r.asked, Answer: answer}
		released, err := call[wire.Released](ctx, wire.ReleaseActivity, "resume and answer", in)
		if err != nil {
			return err
		}
		r.outcome.Refused = cmp.Or(released.Refused, r.outcome.Refused)
		r.outcome.Review = cmp.Or(released.Review, r.outcome.Review)
	}
	for _, party := range r.asked {
		if party.Name == r.Name && r.request.Format >= 2 {
			// Its workflow is the parent, which hears of this one's end.
			continue
		}
		// The journal has the news, so a process that misses this finds it there.
		_ = workflow.SignalExternalWorkflow(ctx, party.WorkflowID, "", wire.Resume, r.holder(ctx)).Get(ctx, nil)
	}
	return nil
}
