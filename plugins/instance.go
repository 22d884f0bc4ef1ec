package plugins

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"

	"github.com/unstitch-dev/unstitch/internal/egress"
	"github.com/unstitch-dev/unstitch/internal/guest"
)

// instance is the host's side of one call. Only the calling goroutine touches it.
type instance struct {
	ctx  context.Context
	call guest.Call

	budget budget
	memory linearMemory
	blocks blocks
	// held is the size of each value that the host keeps until the call commits.
	held map[heldKey]int64

	input, output span
	errorText     span
	response      egress.Response
	logLines      int

	elapsed        time.Duration
	openFiles      int
	stdout, stderr capture

	// failure is why the host ended the call, if it did.
	failure error
}

type instanceKey struct{}

func newInstance(ctx context.Context, call guest.Call, share *poolShare, buffers *sync.Pool) *instance {
	in := &instance{call: call, budget: budget{ctx: ctx, share: share, limit: share.limit}}
	in.memory = linearMemory{budget: &in.budget, pool: buffers}
	in.blocks.budget = &in.budget
	in.input.data = call.Input
	in.ctx = experimental.WithMemoryAllocator(context.WithValue(ctx, instanceKey{}, in), &in.memory)
	return in
}

func instanceOf(ctx context.Context) *instance { return ctx.Value(instanceKey{}).(*instance) }

// check ends the call if err is not nil. A panic is the only way out of guest
// code from a host function; wazero recovers it.
func (in *instance) check(err error) {
	if err != nil {
		in.failure = err
		panic(err)
	}
}

func (in *instance) failf(format string, args ...any) { in.check(fmt.Errorf(format, args...)) }

func (in *instance) checkRunning() { in.check(in.ctx.Err()) }

func (in *instance) log(level hclog.Level, message []byte) {
	in.logLines++
	switch {
	case in.logLines <= maxLogLines:
		in.call.Host.Log(level, clip(message))
	case in.logLines == maxLogLines+1:
		in.call.Host.Log(hclog.Warn, fmt.Sprintf("the call logged %d lines; the rest are dropped", maxLogLines))
	}
}

// timeoutError is the cause of a call that outlasted its plugin's limit.
type timeoutError time.Duration

func (e timeoutError) Error() string {
	return fmt.Sprintf("the tool timed out: it ran past its time limit of %s", time.Duration(e))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

// stoppedError is the error of a call whose caller gave up on it.
type stoppedError struct{ causes []error }

func (stoppedError) Error() string     { return "the tool was stopped before it finished" }
func (e stoppedError) Unwrap() []error { return e.causes }

// outcome turns the way that the guest ended into the tool's result.
func (in *instance) outcome(status int32, err error) ([]byte, error) {
	if exit, ok := errors.AsType[*sys.ExitError](err); ok {
		status, err = int32(exit.ExitCode()), nil
	}
	in.logStreams()
	accepted := status == 0 || slices.Contains(in.call.Plugin.ExitCodes, int(status))
	failed := in.failure != nil || err != nil || !accepted || status != 0 && in.budget.refused || len(in.errorText.data) > 0
	switch {
	case failed:
		return nil, in.explain(status, err)
	case in.call.Plugin.Command:
		return in.commandOutput(status), nil
	default:
		// The output may be part of a far larger block, or of the caller's input.
		return append([]byte{}, in.output.data...), nil
	}
}

// explain returns why a call failed, with what the guest printed where that helps.
func (in *instance) explain(status int32, trap error) error {
	var cause error
	// A plugin's own words add nothing when the host knows the cause.
	var said string
	switch {
	case in.budget.starved:
		in.failure = in.budget.exceeded()
		cause = in.interruption()
	case in.ctx.Err() != nil && (in.failure != nil || trap != nil):
		cause = in.interruption()
	case in.failure != nil:
		cause = in.failure
	case in.budget.refused:
		cause = in.budget.exceeded()
	case len(in.errorText.data) > 0:
		cause = errors.New(clip(in.errorText.data))
	case trap != nil:
		cause, said = fmt.Errorf("the tool crashed (%s)", trapName(trap)), in.lastWords()
	default:
		cause, said = fmt.Errorf("the tool failed with status %d", status), in.lastWords()
	}
	if in.call.Plugin.Command {
		said = in.bothStreams()
	}
	if said == "" {
		return cause
	}
	return fmt.Errorf("%w: %s", cause, said)
}

func (in *instance) interruption() error {
	cause := context.Cause(in.ctx)
	timeout, timedOut := errors.AsType[timeoutError](cause)
	switch {
	case !timedOut:
		return stoppedError{[]error{in.ctx.Err(), cause, in.failure}}
	case in.failure == nil || in.failure == in.ctx.Err(): //nolint:errorlint // A wrapped one has more to say.
		return timeout
	default:
		return fmt.Errorf("%w: %w", timeout, in.failure)
	}
}

// lastWords is what a failed plugin printed, without the stack dump of a Go panic.
func (in *instance) lastWords() string {
	text, _, _ := strings.Cut(in.stderr.Excerpt(), "\ngoroutine ")
	text, _, _ = strings.Cut(text, "\nruntime stack:")
	return strings.TrimSpace(text)
}

// bothStreams is what a failed command printed. One stream alone needs no label.
func (in *instance) bothStreams() string {
	stdout, stderr := in.stdout.Excerpt(), in.stderr.Excerpt()
	if stdout == "" || stderr == "" {
		return stdout + stderr
	}
	return fmt.Sprintf("it wrote to both streams.\n[stdout]\n%s\n[stderr]\n%s", stdout, stderr)
}

func (in *instance) logStreams() {
	if len(in.stdout.all) > 0 && !in.call.Plugin.Command {
		in.log(hclog.Debug, in.stdout.all)
	}
	if len(in.stderr.Start()) > 0 {
		in.log(hclog.Debug, in.stderr.Start())
	}
}

// trapName is the kind of a trap, such as "unreachable" or "stack overflow".
func trapName(err error) string {
	line := strings.TrimSuffix(firstLine(err.Error()), " (recovered by wazero)")
	if _, name, ok := strings.Cut(line, "wasm error: "); ok {
		return name
	}
	return line
}
