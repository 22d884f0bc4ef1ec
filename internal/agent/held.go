package agent

import (
	"context"
	"time"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tools"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/journal"
)

// SendHeld makes the held call that is due first, if one is.
func (r *Runner) SendHeld(ctx context.Context, by undo.Attempt, in wire.StepInput) error {
	// After a reset, the old workflow's attempt may still be in the middle of the call.
	unlock, err := r.sending.Lock(ctx, in.Name)
	if err != nil {
		return err
	}
	defer unlock()
	var due *record.Effect
	held, err := undo.Read(ctx, r.core, in.Name, func(tx *journal.Snapshot) (*tools.Held, error) {
		for _, effect := range tx.Held(1) {
			if tx.P.Owner == by.Owner && process.MaySend(tx.P, effect) {
				r.core.LearnStored(tx, tx.P.Deployment)
				r.core.LearnStored(tx, effect.Deployment)
				due = effect
				return tools.LoadHeld(r.tools, tx, effect), nil
			}
		}
		return nil, nil
	})
	if err == nil && held != nil && held.NeedsClient() && !r.tools.ClientAnswers(ctx, in.Name) {
		// The call is still due, so the workflow asks again.
		return r.awaitClient(ctx, in.Name)
	}
	if err == nil && held != nil {
		err = r.sendTraced(ctx, in.Name, due, held)
		if err != nil && ctx.Err() == nil && by.Number >= undo.MaxAttempts {
			err = held.End(ctx, nil, err)
		}
	}
	return err
}

// awaitClient waits a while for a client to connect, or for the held calls to be dealt with otherwise.
func (r *Runner) awaitClient(ctx context.Context, name string) error {
	const patience, pause = 10 * time.Minute, time.Second
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if err := undo.Sleep(ctx, pause); err != nil {
			return err
		}
		over, err := undo.Read(ctx, r.core, name, func(tx *journal.Snapshot) (bool, error) { return tx.ClientConnected() || tx.P.SendsAt() == 0, nil })
		if over || err != nil {
			return err
		}
	}
	return nil
}
