package host

import (
	"context"
	"errors"
	"time"

	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/tracing"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/journal"
)

// hosting is what the service gets of a host that has a Temporal client.
type hosting struct{ host *Host }

// Drive signals an operation to its process's workflow, and waits for the answer in the journal.
// If ctx ends first the operation goes on.
func (d hosting) Drive(ctx context.Context, op undo.Operation) error {
	// The signal is sent again now and then, in case Temporal has lost it.
	const resend = 15 * time.Second
	h, req := d.host, op.Request
	req.Traceparent = tracing.Parent(ctx)
	if err := h.temporal.Signal(ctx, op.Name, req.Operation, req); err != nil {
		return err
	}
	for {
		waiting, cancel := context.WithTimeout(ctx, resend)
		err := h.core.Store.Await(waiting, op.Name, func(tx *journal.Tx) (bool, error) { return tx.Receipt(op.Ticket, nil), nil })
		cancel()
		if err == nil || ctx.Err() != nil || !errors.Is(waiting.Err(), context.DeadlineExceeded) {
			return err
		}
		if err := h.temporal.Signal(ctx, op.Name, req.Operation, req); err != nil {
			h.core.Log.Warn("cannot reach Temporal; still waiting for an operation", "process", op.Name, "error", err)
		}
	}
}

func (d hosting) Webhooks(name string) (urls []string, problem string) {
	return d.host.triggers.describe(name)
}

func (d hosting) ChangeTriggers(ctx context.Context, name string, want []manifest.Trigger, commit func() error) error {
	return d.host.triggers.claim(ctx, name, want, commit)
}

func (d hosting) SyncTriggers(ctx context.Context, name string) error {
	return d.host.triggers.sync(ctx, name)
}

func (d hosting) Admit(m *manifest.Manifest) error {
	return d.host.checkSent(m, "Import while no host runs")
}
