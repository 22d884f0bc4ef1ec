package agent

import (
	"context"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tools"
	"github.com/unstitch-dev/unstitch/internal/tracing"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/journal"
)

// endWithRun ends a run's span when the run ends, which it may do on another host.
func (r *run) endWithRun(span tracing.Run) {
	r.core.Go(func(ctx context.Context) {
		var ended journal.Run
		// If this host stops first, the span says that it does not know the outcome.
		_ = r.core.Store.Await(ctx, r.name, func(tx *journal.Tx) (bool, error) {
			run, ok := tx.Run(r.number)
			if ok && run.LastSeq != 0 {
				ended = tx.Describe(run)
			}
			return !tx.IsOpen(r.number), nil
		})
		span.End(ended)
	})
}

// runTraced is [tools.Call.Run] within a span, which gets the result as it was journaled.
func (r *run) runTraced(ctx context.Context, call *tools.Call) (waits bool, err error) {
	ctx, span := tracing.StartTool(ctx, r.name, call.Asked())
	waits, err = call.Run(ctx)
	var result *record.ToolResult
	if span.Recorded() {
		// A span that cannot be told the result says that it has none.
		result, _ = undo.Read(ctx, r.core, r.name, func(tx *journal.Snapshot) (*record.ToolResult, error) { return call.Result(tx), nil })
	}
	span.End(result)
	return waits, err
}

// sendTraced is [tools.Held.Run] within a span, in the trace of the event that led to the call.
// The span's result is the effect's outcome.
func (r *Runner) sendTraced(ctx context.Context, name string, effect *record.Effect, held *tools.Held) error {
	// A span that cannot be told its parent or its result does without.
	event, _ := undo.Read(ctx, r.core, name, func(tx *journal.Snapshot) (record.Trigger, error) {
		run, _ := tx.Run(effect.Run)
		event, _ := tx.Event(run)
		return event, nil
	})
	ctx, span := tracing.StartTool(tracing.Under(ctx, event.Traceparent), name, record.ToolCall{Tool: effect.Tool, Args: effect.Args})
	err := held.Run(ctx)
	result, _ := undo.Read(ctx, r.core, name, func(tx *journal.Snapshot) (*record.ToolResult, error) {
		now, ok := tx.Effect(effect.ID)
		if !ok || !now.Delay.Ended {
			return nil, nil
		}
		return &record.ToolResult{Result: record.Quote(now.Exchange.Outcome), Text: true, IsError: now.Exchange.Outcome != record.Done}, nil
	})
	span.End(result)
	return err
}
