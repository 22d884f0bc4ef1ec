package activities

import (
	"cmp"
	"context"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/page"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/review"
	"github.com/unstitch-dev/unstitch/internal/tracing"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

func (a activities) validate(ctx context.Context, in wire.RewindInput) (wire.Validated, error) {
	out, err := a.core.Validate(ctx, attempt(ctx), undo.FromSignal(in))
	if err != nil || out.Plan == nil {
		return out.Validated, err
	}
	a.core.Redact(out.Plan)
	out.Preview = new(wire.Applied)
	page.AddCounts(out.Preview, *out.Plan)
	return undo.Read(ctx, a.core, in.Name, func(tx *journal.Snapshot) (wire.Validated, error) {
		out.Preview.Review = page.Review(tx.P, review.OfPlan(in.Name, *out.Plan, time.Time{}))
		return out.Validated, nil
	})
}

func (a activities) apply(ctx context.Context, in wire.ApplyInput) (wire.Applied, error) {
	op := undo.FromSignal(in.RewindInput)
	ctx, endSpan := a.traceStep(ctx, in.Operation, op)
	out, err := a.core.Apply(ctx, attempt(ctx), op, in.Head, in.Held)
	endSpan(out.Refused, err)
	out.Refused = a.asAnswered(ctx, in.RewindInput, out.Refused)
	if out.Committed != nil {
		page.AddCounts(&out.Applied, *out.Committed)
	}
	if out.Released && out.Refused == nil {
		out.Review = a.reviewed(ctx, op)
	}
	a.label(ctx, out.Next)
	return out.Applied, err
}

func (a activities) applyToThreads(ctx context.Context, in wire.AcrossInput) (wire.Progress, error) {
	op := undo.FromSignal(in.RewindInput)
	ctx, endSpan := a.traceStep(ctx, in.Operation, op)
	progress, err := a.core.ApplyToThreads(ctx, attempt(ctx), op, in.Progress)
	endSpan(nil, err)
	return progress, err
}

func (a activities) restoreFiles(ctx context.Context, name string) (warning string, err error) {
	return a.core.RestoreFiles(ctx, attempt(ctx), name)
}

func (a activities) compensate(ctx context.Context, in wire.CompensateInput) (wire.Compensated, error) {
	op := undo.FromSignal(in.RewindInput)
	ctx, endSpan := a.traceStep(ctx, "compensate_effect", op)
	out, err := a.core.Compensate(ctx, attempt(ctx), op, in.Parties, in.Reversal)
	var failed *wire.Refusal
	if out.Error != "" {
		failed = &wire.Refusal{Code: record.CompensationFailed, Message: out.Error}
	}
	endSpan(failed, err)
	a.label(ctx, out.Next)
	return out, err
}

func (a activities) release(ctx context.Context, in wire.ReleaseInput) (wire.Released, error) {
	op := undo.FromSignal(in.RewindInput)
	err := a.core.Release(ctx, op, in.Parties, in.Answer)
	out := wire.Released{Refused: a.asAnswered(ctx, in.RewindInput, in.Answer.Refused)}
	if err == nil && out.Refused == nil && !op.Request.DryRun {
		out.Review = a.reviewed(ctx, op)
	}
	return out, err
}

// reviewed returns the result of an operation that has been answered, for its page.
func (a activities) reviewed(ctx context.Context, op undo.Operation) *wire.Review {
	// The operation stands without a page too.
	shown, _ := undo.Read(ctx, a.core, op.Name, func(tx *journal.Snapshot) (*wire.Review, error) {
		var answer wire.Answer
		tx.Receipt(op.Ticket, &answer)
		if op.Request.Operation == wire.Compensate {
			// A thread that was left out is among those that are left.
			tried, _ := undo.Compensated(tx, op.ID, answer)
			left, _ := undo.PlanCompensation(tx, op.Request)
			a.core.Redact(&tried)
			return page.Review(tx.P, review.OfCompensation(op.Name, tried, left.Total+left.Left)), nil
		}
		result, err := undo.Result(tx, op.ID, op.Request, answer)
		if err != nil {
			return nil, err
		}
		a.core.Redact(&result)
		return page.Review(tx.P, review.OfResult(op.Name, result, time.Time{})), nil
	})
	return shown
}

// asAnswered returns a refusal as the journal has it, where it also says when held calls leave.
func (a activities) asAnswered(ctx context.Context, in wire.RewindInput, refused *wire.Refusal) *wire.Refusal {
	if refused == nil {
		return nil
	}
	// The refusal stands without that too.
	answer, _ := undo.Read(ctx, a.core, in.Name, func(tx *journal.Snapshot) (answer wire.Answer, _ error) {
		tx.Receipt(in.Ticket, &answer)
		return answer, nil
	})
	return cmp.Or(answer.Refused, refused)
}

// label gives the next reversal, if there is one, the words for its activity.
func (a activities) label(ctx context.Context, next *wire.Reversal) {
	if next == nil {
		return
	}
	// An activity does its work without a label too.
	next.Summary, _ = undo.Read(ctx, a.core, next.Name, func(tx *journal.Snapshot) (string, error) {
		e, err := undo.FindEffect(tx, next.Effect)
		if err != nil {
			return "", err
		}
		return page.Reversal(e), nil
	})
}

// traceStep starts the span of an operation's step, under the span of whoever asked for it.
func (a activities) traceStep(ctx context.Context, step string, op undo.Operation) (context.Context, func(*wire.Refusal, error)) {
	ctx, span := tracing.StartOperation(tracing.Under(ctx, op.Request.Traceparent), op.Name, step, op.ID)
	return ctx, func(refused *wire.Refusal, err error) {
		switch f := fault.As(err); {
		case refused != nil:
			span.End(refused.Code, a.core.Secrets.Redact(refused.Message))
		case f != nil:
			span.End(string(f.Code), a.core.Explain(err))
		case err != nil:
			span.End(string(fault.Internal), a.core.Explain(err))
		default:
			span.End("", "")
		}
	}
}
