package agent

import (
	"cmp"
	"context"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/secret"
	"github.com/unstitch-dev/unstitch/internal/tracing"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/journal"
)

// open starts the run with the number that the workflow expects, if that is due. Files
// that were committed go into place first, and changed plugins are loaded.
func (r *run) open(ctx context.Context) error {
	var d *manifest.Deployment
	var due bool
	p, err := undo.Read(ctx, r.core, r.name, func(tx *journal.Snapshot) (*record.Process, error) {
		due = r.due(tx.P)
		// A deployment that cannot be read fails the process when the run opens.
		d, _ = tx.Deployment(cmp.Or(tx.P.Agent, tx.P).Deployment)
		return tx.P, nil
	})
	if err != nil {
		return err
	}
	if err := r.catchUpFiles(ctx, p, due); err != nil || !due {
		return err
	}
	var instructions string
	var unreadable error
	if d != nil {
		if err := r.Reload(ctx, cmp.Or(p.Agent, p), d); err != nil {
			return err
		}
		instructions, unreadable = r.readInstructions(d)
	}
	if fault.Transient(unreadable) && r.by.Number < undo.WorkspaceAttempts {
		return unreadable
	}
	var span tracing.Run
	err = r.core.Store.Write(ctx, r.name, func(tx *journal.Tx) error {
		span = tracing.Run{}
		if !r.due(tx.P) || tx.P.Placing != nil {
			return nil
		}
		if strings.Contains(instructions, secret.Redacted) {
			process.NoteRedaction(tx)
		}
		var start record.Start
		if instructions != "" {
			start.Instructions = tx.PutBlob([]byte(instructions))
		}
		err := process.OpenRun(tx, start)
		if err != nil || tx.P.Open == nil {
			return err
		}
		if unreadable != nil {
			return process.FailRun(tx, record.Failure{ErrorType: record.FailureInternal, Error: fault.Explain(unreadable)})
		}
		var traceparent string
		span, traceparent = tracing.StartRun(ctx, tx.P)
		return process.TraceRun(tx, traceparent)
	})
	if err == nil && span.Recorded() {
		r.endWithRun(span)
	}
	return err
}

func (r *run) due(p *record.Process) bool {
	return p.Owner == r.by.Owner && p.Ready() && p.Runs+1 == r.number
}

// catchUpFiles finishes what an earlier attempt left of its file changes. What stands in
// their way is for a person to move, so the run waits for as long as that takes.
func (r *run) catchUpFiles(ctx context.Context, p *record.Process, due bool) (err error) {
	open := p.Owner == r.by.Owner && p.Open != nil && p.Open.Number == r.number
	// The run may have been interrupted since that attempt.
	idle := p.Open == nil && p.Hold == nil
	switch {
	case (due || open) && p.Placing != nil:
		err = r.core.Files.Tidy(ctx, r.name)
	case (open || idle) && r.by.Retried():
		return r.core.Tidy(ctx, r.name)
	}
	if err != nil {
		return fault.New(fault.Unavailable, "committed file changes are not in place yet: %s", fault.Explain(err)).Because(err)
	}
	return nil
}
