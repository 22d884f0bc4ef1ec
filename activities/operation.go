package activities

import (
	"cmp"
	"context"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/page"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tracing"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

func (a activities) validate(ctx context.Context, in wire.RewindInput) (wire.Validated, error) {
	out, err := a.core.Validate(ctx, attempt(ctx), undo.FromSignal(in))
	if out.Plan != nil {
		out.Preview = new(wire.Applied)
		page.AddPlan(out.Preview, *out.Plan, a.core.Secrets)
	}
	return out.Validated, err
}

func (a activities) apply(ctx context.Context, in wire.ApplyInput) (wire.Applied, error) {
	op := undo.FromSignal(in.RewindInput)
	ctx, endSpan := a.traceStep(ctx, in.Operation, op)
	out, err := a.core.Apply(ctx, attempt(ctx), op, in.Head, in.Held)
	endSpan(out.Refused, err)
	out.Refused = a.asAnswered(ctx, in.RewindInput, out.Refused)
	if out.Committed != nil {
		page.AddPlan(&out.Applied, *out.Committed, a.core.Secrets)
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
	err := a.core.Release(ctx, undo.FromSignal(in.RewindInput), in.Parties, in.Answer)
	return wire.Released{Refused: a.asAnswered(ctx, in.RewindInput, in.Answer.Refused)}, err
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
