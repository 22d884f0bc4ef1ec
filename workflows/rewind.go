package workflows

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/unstitch-dev/unstitch/internal/wire"
)

const (
	// maxReversals keeps an operation's history within Temporal's limit. Older effects
	// stay marked. The answer names the first maxTried.
	maxReversals = 2000
	maxTried     = 200
	// grace is how long an idle process gets to answer, however short the wait.
	grace = 2 * time.Second
)

// rewind is the workflow of one operation.
type rewind struct {
	wire.RewindInput
	request wire.Validated
	// asked holds the processes that were asked to suspend.
	asked   []wire.Party
	outcome wire.Outcome
	answer  wire.Answer
}

// runRewind is the sentence: suspend, wait, apply, compensate, resume.
func runRewind(ctx workflow.Context, in wire.RewindInput) (wire.Outcome, error) {
	r := &rewind{RewindInput: in}
	err := r.validate(ctx)
	if err == nil && r.outcome.Refused == nil && !r.request.Answered && r.request.Preview == nil {
		err = r.suspendAndApply(ctx)
		if err == nil && r.outcome.Refused == nil {
			err = r.restoreFiles(ctx)
		}
		if err == nil {
			err = r.compensate(ctx)
		}
	}
	if err != nil {
		// Each process drops the hold of a workflow that has closed.
		return r.outcome, err
	}
	err = r.resume(ctx)
	return r.outcome, err
}

func (r *rewind) validate(ctx workflow.Context) (err error) {
	r.request, err = quick[wire.Validated](ctx, wire.ValidateActivity, "check the request", r.RewindInput)
	switch {
	case r.request.Answered:
		r.outcome.Summary = "This request was dealt with before."
	case r.request.Preview != nil:
		r.outcome.Applied = *r.request.Preview
		r.outcome.Summary = "Dry run: " + r.outcome.Summary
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
			if held, err := r.suspend(ctx, party, deadline); err != nil || !held {
				r.outcome = wire.Outcome{Applied: wire.Applied{Refused: busy(party, r.request.Wait)}}
				return err
			}
		}
		r.outcome.Applied, err = call[wire.Applied](ctx, wire.ApplyActivity, "plan, stage and commit", wire.ApplyInput{RewindInput: r.RewindInput, Head: r.request.Head})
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
	}
}

// suspend asks a process to suspend, and waits until it has. It asks again now and
// then, since a process that is reset or restarted forgets the question.
func (r *rewind) suspend(ctx workflow.Context, party wire.Party, deadline time.Time) (held bool, err error) {
	if !slices.Contains(r.asked, party) {
		r.asked = append(r.asked, party)
	}
	answers := workflow.GetSignalChannel(ctx, wire.Suspended)
	answered := func() bool {
		for name := ""; !held && answers.ReceiveAsync(&name); {
			held = name == party.Name
		}
		return held
	}
	for patience := firstPoll; ; patience = min(2*patience, 10*lastPoll) {
		// A signal to a workflow that is not there fails. A host is about to start it.
		_ = workflow.SignalExternalWorkflow(ctx, party.WorkflowID, "", wire.Suspend, r.holder(ctx)).Get(ctx, nil)
		left := deadline.Sub(workflow.Now(ctx))
		if held, err = await(ctx, min(patience, max(left, grace)), "until "+party.Name+" is suspended", answered); held || err != nil || left <= patience {
			return held, err
		}
	}
}

func (r *rewind) restoreFiles(ctx workflow.Context) error {
	for _, name := range r.outcome.Restore {
		warning, err := call[string](ctx, wire.RestoreActivity, "put the files of "+name+" in place", name)
		if err != nil {
			return err
		}
		if warning != "" {
			r.answer.Warnings = append(r.answer.Warnings, warning)
		}
	}
	r.outcome.Restore = nil
	return nil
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
		if len(r.answer.Tried) < maxTried || done.Error != "" {
			r.answer.Tried = append(r.answer.Tried, wire.Reversal{Name: next.Name, Effect: next.Effect})
		}
		if r.outcome.Next, r.outcome.CompensationError = done.Next, done.Error; done.Error == "" {
			r.outcome.Compensated++
		}
	}
	if why := r.outcome.CompensationError; why != "" || r.outcome.Next != nil {
		r.answer.Warnings = append(r.answer.Warnings, fmt.Sprintf("Compensation stopped, and older effects stay marked: %s.",
			cmp.Or(why, fmt.Sprintf("one operation reverses at most %d", maxReversals))))
	}
	r.outcome.Next = nil
	return nil
}

func (r *rewind) resume(ctx workflow.Context) error {
	r.answer.Refused = r.outcome.Refused
	in := wire.ReleaseInput{RewindInput: r.RewindInput, Parties: r.asked, Answer: r.answer}
	if _, err := call[struct{}](ctx, wire.ReleaseActivity, "resume and answer", in); err != nil {
		return err
	}
	for _, party := range r.asked {
		// The journal has the news, so a process that misses this finds it there.
		_ = workflow.SignalExternalWorkflow(ctx, party.WorkflowID, "", wire.Resume, r.holder(ctx)).Get(ctx, nil)
	}
	return nil
}
