package host

import (
	"context"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/service"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// Start starts a stopped process again, with the view that it had. It also makes a thread
// that has had no message yet.
func (h *Host) Start(ctx context.Context, name string, opts StartOptions) (Status, error) {
	if err := h.core.BeginThread(ctx, name); err != nil {
		return Status{}, err
	}
	want, err := read(ctx, h, name, func(tx *journal.Snapshot) ([]manifest.Trigger, error) {
		return service.WantedTriggers(&record.Process{Fork: tx.P.Fork}, tx.Deployed()), h.online()
	})
	if err == nil {
		err = h.triggers.claim(ctx, name, want, func() error { return h.core.Start(ctx, name, h.core.Actor(opts.Actor), opts.Fresh) })
	}
	if err != nil {
		return Status{}, err
	}
	return h.started(ctx, name)
}

func (h *Host) started(ctx context.Context, name string) (Status, error) {
	if err := h.temporal.Signal(ctx, name, wire.Refresh, nil); err != nil {
		return Status{}, err
	}
	return h.Status(ctx, name)
}

// Stop stops a process: it takes no events, but can be looked at and rewound. Stop
// waits up to a minute for the run in flight, and after that reports "stopping".
func (h *Host) Stop(ctx context.Context, name string, opts ControlOptions) (Status, error) {
	if _, err := h.journalService.Stop(ctx, name, opts); err != nil {
		return Status{}, err
	}
	h.runner.EndServers(name)
	if err := h.triggers.sync(ctx, name); err != nil || h.online() != nil {
		return h.Status(ctx, name)
	}
	waiting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err := h.core.Store.Await(waiting, name, func(tx *journal.Tx) (bool, error) { return !tx.P.Stop || tx.P.State == record.Stopped, nil })
	if err != nil && waiting.Err() == nil {
		return Status{}, err
	}
	return h.Status(ctx, name)
}
