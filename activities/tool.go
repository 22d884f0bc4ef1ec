package activities

import (
	"context"
	"fmt"

	"github.com/unstitch-dev/unstitch/internal/core"
	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/toolcall"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// toolAttempts bounds how often a call is started, so that one which takes its
// worker down with it does not do so for ever.
const toolAttempts = 10

// tool makes one call, and commits it.
func (a activities) tool(ctx context.Context, in wire.StepInput) (wire.Step, error) {
	if retried(ctx) {
		if err := a.Tidy(ctx, in.Name); err != nil {
			return wire.Step{}, err
		}
	}
	step, call, err := a.call(ctx, in)
	if err != nil && !core.Transient(err) {
		return a.abandon(ctx, in, err)
	}
	if err != nil || call == nil {
		return step, err
	}
	calling, stop := a.whileOpen(ctx, in)
	defer stop()
	spent, err := a.countAttempt(ctx, in)
	if err != nil {
		return step, err
	}
	wait, err := call.Run(calling)
	if spent && err != nil && calling.Err() == nil {
		err = call.Fail(ctx, err)
	}
	if err != nil && calling.Err() == nil {
		return step, err
	}
	if step, call, err = a.call(ctx, in); err == nil && call != nil {
		if step.Wait = wait; wait == 0 {
			return step, fmt.Errorf("the call was cut short: %w", context.Cause(calling))
		}
		err = a.Store.Read(ctx, in.Name, func(tx *journal.Tx) error {
			step.Status = new(a.status(tx, true))
			return nil
		})
	}
	return step, err
}

// call returns what the journal has of a call, and the call if it is still to be made.
func (a activities) call(ctx context.Context, in wire.StepInput) (step wire.Step, call *toolcall.Call, err error) {
	err = a.Store.Read(ctx, in.Name, func(tx *journal.Tx) (err error) {
		var open bool
		if step, open = a.progress(ctx, tx, in.Run); !open {
			return nil
		}
		if e, done := tx.Find(toolcall.ResultID(tx.P, in.Run, in.Call)); done {
			step.Preview = short(journal.Data[record.ToolResult](tx, e).Content(), previewLength)
			return nil
		}
		call, err = toolcall.Load(a.Core, tx, in.Call)
		return err
	})
	return step, call, err
}

// countAttempt reports whether this attempt is the last. After the last it ends the
// run. Attempts that could not reach the journal do not count.
func (a activities) countAttempt(ctx context.Context, in wire.StepInput) (last bool, err error) {
	if !retried(ctx) {
		return false, nil
	}
	err = a.Store.Write(ctx, in.Name, func(tx *journal.Tx) error {
		if !tx.IsOpen(in.Run) {
			return nil
		}
		tx.P.Open.Retries++
		if last = tx.P.Open.Retries+1 >= toolAttempts; tx.P.Open.Retries >= toolAttempts {
			tx.FailRun(record.FailureInternal, fmt.Sprintf("a tool call was started %d times, and its worker never finished it", toolAttempts))
		}
		return nil
	})
	return last, err
}

// abandon ends a run that cannot go on.
func (a activities) abandon(ctx context.Context, in wire.StepInput, why error) (step wire.Step, err error) {
	if fault.Is(why, fault.ProcessNotFound) {
		return step, why
	}
	err = a.Store.Write(ctx, in.Name, func(tx *journal.Tx) error {
		if tx.IsOpen(in.Run) {
			tx.FailRun(record.FailureInternal, a.Explain(why))
		}
		step, _ = a.progress(ctx, tx, in.Run)
		return nil
	})
	return step, err
}
