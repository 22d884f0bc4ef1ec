package undo

import (
	"cmp"
	"context"
	"errors"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/record"
)

// ErrOffline is in the errors of [NoWorkflows].
var ErrOffline = errors.New("there is no Temporal client")

// DefaultPrefix goes before a process's name in the id of its workflow.
const DefaultPrefix = "agent-"

// NoWorkflows stands in for Temporal where no host runs.
type NoWorkflows struct {
	// Prefix defaults to [DefaultPrefix].
	Prefix string
}

// ID returns the id that a process's workflow has when a host runs.
func (w NoWorkflows) ID(name string) string {
	return cmp.Or(w.Prefix, DefaultPrefix) + record.StoredName(name)
}

// Signal fails.
func (NoWorkflows) Signal(context.Context, string, string, any) error { return ErrNoHost() }

// Running fails.
func (NoWorkflows) Running(context.Context, string, string) (string, bool, error) {
	return "", false, ErrNoHost()
}

// ErrNoHost refuses what only a running host can do.
func ErrNoHost() error {
	return fault.New(fault.Unavailable, "no host is running").WithHint("Start one with: unstitch start --detach").Because(ErrOffline)
}
