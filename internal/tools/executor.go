package tools

import (
	"context"
	"encoding/json"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
)

// executor is one kind of tool. The guards, the ledger and reverses stand above it, and treat
// every kind alike.
type executor interface {
	// call makes a run's call that has passed its guards, and journals its end.
	call(ctx context.Context, c *Call) error
	// run runs the tool once, within a session. Reads before a call, held calls and reverses
	// use it directly. An error is the tool's own, unless the session is broken.
	run(ctx context.Context, s *session, args json.RawMessage) (output []byte, err error)
}

func executorFor(binding manifest.Binding) executor {
	switch {
	case binding.Shell != nil:
		return shellExecutor{}
	case binding.Function != nil:
		return transactional(runFunction)
	case binding.Database != nil:
		return transactional(runDatabase)
	case binding.Server != nil:
		return transactional(runServer)
	case binding.Rules.Request != nil:
		return transactional(runRequest)
	}
	return transactional(runModule)
}

// transactional is an executor whose writes wait in the session, and commit with the result.
type transactional func(ctx context.Context, s *session, args json.RawMessage) ([]byte, error)

func (transactional) call(ctx context.Context, c *Call) error {
	if c.binding.Rules.Hold > 0 {
		return c.hold(ctx)
	}
	return c.runAndCommit(ctx)
}

func (t transactional) run(ctx context.Context, s *session, args json.RawMessage) ([]byte, error) {
	return t(ctx, s, args)
}

// shellExecutor runs native commands, which write straight to the disk.
type shellExecutor struct{}

func (shellExecutor) call(ctx context.Context, c *Call) error { return c.runCommand(ctx) }

// run refuses, since only a call of a run is scanned for what it changed.
func (shellExecutor) run(_ context.Context, s *session, _ json.RawMessage) ([]byte, error) {
	return nil, fault.New(fault.WriteDenied, "%s cannot be a shell command", s.readOnly)
}
