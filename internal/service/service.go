// Package service owns all that can be asked of a journal with no Temporal: the views of a
// process, the changes that are one commit, plans, and the operations of an attached project.
// The command line calls it directly where no host runs, and a host adds the rest to it.
package service

import (
	"context"
	"sync"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/journal"
)

// The types of the journal that the service speaks in.
type (
	// Entry is one line of a process's journal.
	Entry = journal.Entry
	// Run is one event and what the agent did about it.
	Run = journal.Run
	// Effect is a request that may have changed the world.
	Effect = journal.Effect
)

// Hosting is what a running host adds to a service.
type Hosting interface {
	// Driver takes a hosted agent's operations through their steps.
	undo.Driver
	// Webhooks returns where a process's webhooks listen, and what is wrong if anything.
	Webhooks(name string) (urls []string, problem string)
	// ChangeTriggers takes what some triggers need, commits, and sets them up.
	ChangeTriggers(ctx context.Context, name string, want []manifest.Trigger, commit func() error) error
	// SyncTriggers sets a process's triggers up as the journal has them.
	SyncTriggers(ctx context.Context, name string) error
	// Admit can refuse a manifest that comes in an export.
	Admit(m *manifest.Manifest) error
}

// NoHost is the [Hosting] of a program that has the journal itself in hand, and runs nothing.
type NoHost struct{}

// Drive fails.
func (NoHost) Drive(context.Context, undo.Operation) error { return undo.ErrNoHost() }

// Webhooks returns none.
func (NoHost) Webhooks(string) (urls []string, problem string) { return nil, "" }

// ChangeTriggers only commits. The next host sets the triggers up.
func (NoHost) ChangeTriggers(_ context.Context, _ string, _ []manifest.Trigger, commit func() error) error {
	return commit()
}

// SyncTriggers does nothing.
func (NoHost) SyncTriggers(context.Context, string) error { return nil }

// Admit admits all.
func (NoHost) Admit(*manifest.Manifest) error { return nil }

// Service answers for one journal. It is safe for concurrent use.
type Service struct {
	core    *undo.Core
	hosting Hosting
	// manifests holds an onDisk for each agent, by name.
	manifests sync.Map
}

// New returns the service of a core.
func New(core *undo.Core, hosting Hosting) *Service { return &Service{core: core, hosting: hosting} }

// read returns what fn finds in a snapshot of a process.
func read[T any](ctx context.Context, s *Service, name string, fn func(*journal.Snapshot) (T, error)) (T, error) {
	return undo.Read(ctx, s.core, name, func(tx *journal.Snapshot) (T, error) {
		// With no host, nothing else has learnt which secrets to keep out of files' names.
		s.core.LearnStored(tx, tx.P.Deployment)
		return fn(tx)
	})
}
