package agent

import (
	"context"
	"fmt"
	"sort"
	"time"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tools"
	"github.com/unstitch-dev/unstitch/internal/tracing"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

const (
	// One call of Advance works for about maxWork, and makes at most wire.MaxCallsPerStep tool calls.
	// Then the workflow gets to show what has happened.
	maxWork = 5 * time.Second
)

// run is one attempt to take a run further.
type run struct {
	*Runner
	name   string
	number int64
	by     undo.Attempt
}

// step is what a run has to do next: make a call, or else take a turn. With neither the
// run is over, or is another workflow's.
type step struct {
	call *tools.Call
	turn *turn
	// traceparent is that of the run's span.
	traceparent string
}

// Advance is the run loop. It opens the run if that is due, and then takes steps until the
// run ends, has to wait, or has worked for long enough.
func (r *Runner) Advance(ctx context.Context, by undo.Attempt, in wire.StepInput) error {
	// After a reset, the old workflow's attempt may still be in the middle of a step.
	unlock, err := r.running.Lock(ctx, in.Name)
	if err != nil {
		return err
	}
	defer unlock()
	attempt := &run{Runner: r, name: in.Name, number: in.Run, by: by}
	if err := attempt.open(ctx); err != nil {
		return err
	}
	err = attempt.takeSteps(ctx)
	if attempt.hopeless(ctx, err) {
		err = attempt.fail(ctx, record.Failure{ErrorType: record.FailureInternal, Error: fault.Explain(err)})
	}
	return err
}

// Advancing reports whether this runner is taking steps of a process's run.
func (r *Runner) Advancing(name string) bool { return r.running.Held(name) }

func (r *run) takeSteps(ctx context.Context) error {
	whileOpen, stop := r.watch(ctx)
	defer stop()
	deadline := time.Now().Add(maxWork)
	for steps, calls := 0, 0; calls < wire.MaxCallsPerStep && time.Now().Before(deadline); steps++ {
		next, err := undo.Read(ctx, r.core, r.name, r.nextStep)
		traced, goOn := tracing.Under(whileOpen, next.traceparent), false
		switch {
		case err != nil:
		case next.call != nil:
			calls++
			goOn, err = r.makeCall(traced, next.call, steps == 0 && r.by.Retried())
		case next.turn != nil:
			goOn, err = next.turn.take(traced, deadline)
		}
		if whileOpen.Err() != nil {
			// The run has ended, unless it is the worker that is stopping.
			return ctx.Err()
		}
		if err != nil || !goOn {
			return err
		}
	}
	return nil
}

func (r *run) nextStep(tx *journal.Snapshot) (next step, err error) {
	if tx.P.Owner != r.by.Owner || !tx.IsOpen(r.number) {
		return next, nil
	}
	open := tx.P.Open
	next.traceparent = open.Traceparent
	d, err := tx.Deployment(open.Deployment)
	if err != nil {
		return next, err
	}
	r.core.Learn(d)
	if index := callsEnded(tx); index < open.Calls {
		next.call, err = tools.Load(r.tools, tx, d, index)
		return next, err
	}
	next.turn, err = r.loadTurn(tx, d)
	return next, err
}

// callsEnded counts the open run's calls that have a result. They end in order.
func callsEnded(tx *journal.Snapshot) int {
	return sort.Search(tx.P.Open.Calls, func(index int) bool {
		_, ended := tx.Find(tx.P.ResultID(tx.P.Open.Number, index))
		return !ended
	})
}

// turnsSpent returns the failure of a run that may not ask its model again, or nil.
func turnsSpent(open *record.OpenRun, budget manifest.Budget) *record.Failure {
	if budget.MaxLLMTurnsPerRun == 0 || open.Turns < budget.MaxLLMTurnsPerRun {
		return nil
	}
	return overBudget("the model took %d turns without a reply (max_llm_turns_per_run)", open.Turns)
}

// callsSpent returns the failure of a run that may not make so many more calls, or nil.
func callsSpent(open *record.OpenRun, budget manifest.Budget, more int) *record.Failure {
	if budget.MaxToolCallsPerRun == 0 || open.Calls+more <= budget.MaxToolCallsPerRun {
		return nil
	}
	return overBudget("the model asked for more than %d tool calls (max_tool_calls_per_run)", budget.MaxToolCallsPerRun)
}

func overBudget(format string, count int) *record.Failure {
	return &record.Failure{ErrorType: record.FailureBudget, Error: fmt.Sprintf(format, count)}
}

// makeCall makes one call and commits it, and reports false if it waits for a person.
// Again says that an earlier attempt may have started it.
func (r *run) makeCall(ctx context.Context, call *tools.Call, again bool) (goOn bool, err error) {
	last := false
	if again {
		last, err = r.countAttempt(ctx)
		if err != nil {
			return false, err
		}
	}
	waits, err := r.runTraced(ctx, call)
	if last && err != nil && ctx.Err() == nil {
		err = call.Fail(ctx, err)
	}
	for _, receiver := range call.Receivers() {
		r.nudgeReceiver(ctx, receiver)
	}
	return !waits, err
}

// countAttempt reports whether this attempt at a call is the last. After the last it ends
// the run. Attempts that could not reach the journal do not count.
func (r *run) countAttempt(ctx context.Context) (last bool, err error) {
	err = r.commit(ctx, func(tx *journal.Tx) error {
		failed := tx.P.Open.Retries + 1
		last = failed+1 >= undo.MaxAttempts
		if failed < undo.MaxAttempts {
			return process.CountAttempt(tx)
		}
		why := fmt.Sprintf("a tool call was started %d times, and its worker never finished it", undo.MaxAttempts)
		return process.FailRun(tx, record.Failure{ErrorType: record.FailureInternal, Error: why})
	})
	return last, err
}

// hopeless reports an error after which another attempt would do no better.
func (r *run) hopeless(ctx context.Context, err error) bool {
	if err == nil || ctx.Err() != nil || fault.Is(err, fault.Unavailable) || fault.Is(err, fault.ProcessNotFound) {
		return false
	}
	return !fault.Transient(err) || r.by.Number >= undo.MaxAttempts
}

func (r *run) fail(ctx context.Context, failure record.Failure) error {
	return r.commit(ctx, func(tx *journal.Tx) error { return process.FailRun(tx, failure) })
}

// commit changes the run, unless it has ended.
func (r *run) commit(ctx context.Context, change func(*journal.Tx) error) error {
	return r.core.Store.Write(ctx, r.name, func(tx *journal.Tx) error {
		if !tx.IsOpen(r.number) {
			return nil
		}
		return change(tx)
	})
}

// watch returns a context that ends when the run does. An interrupt is a commit, which
// reaches the step this way from any host.
func (r *run) watch(ctx context.Context) (context.Context, context.CancelFunc) {
	// Most steps of a quick run are over before it pays to watch.
	const delay = 20 * time.Millisecond
	ctx, cancel := context.WithCancel(ctx)
	time.AfterFunc(delay, func() {
		if ctx.Err() != nil {
			return
		}
		err := r.core.Store.Await(ctx, r.name, func(tx *journal.Tx) (bool, error) { return !tx.IsOpen(r.number), nil })
		if err == nil {
			cancel()
		}
	})
	return ctx, cancel
}
