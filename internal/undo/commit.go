package undo

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/placing"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// errMoved has an operation looked at again, from the start.
var errMoved = errors.New("the view moved while the operation was planned")

// planAndCommit commits an operation, or returns the processes that it needs and does
// not hold.
func (c *Core) planAndCommit(ctx context.Context, by Attempt, op Operation, head int64) (unheld []string, err error) {
	p, err := c.Prepare(ctx, op.Name, op.Request, head)
	if err != nil {
		return nil, err
	}
	for _, share := range p.Shares {
		if !process.HeldBy(share.Process, op.ID) {
			unheld = append(unheld, share.Process.Name)
		} else if share.Process.Placing != nil {
			// The plan was compared with a disk that lacks committed changes.
			return nil, cmp.Or(c.Files.Finish(ctx, share.Process.Name), errMoved)
		}
	}
	if len(unheld) > 0 {
		return slices.Sorted(slices.Values(unheld)), nil
	}
	if p.Refusal != nil {
		return nil, p.Refusal
	}
	unlock, err := c.lockFiles(ctx, p)
	if err != nil {
		return nil, err
	}
	defer unlock()
	staged, err := c.stage(ctx, by, p)
	if err == nil {
		err = c.Write(ctx, op.Name, func(tx *journal.Tx) error { return commit(tx, op.ID, op.Request, p, staged) })
	}
	// After a failure of the database the commit may stand, so the files stay staged.
	if err != nil && (!fault.Transient(err) || errors.Is(err, errMoved)) {
		c.unstage(p, staged)
	}
	return nil, err
}

// commit is the one transaction in which every view moves. It is refused if any of them
// is not the one that was planned on.
func commit(tx *journal.Tx, operationID string, req wire.Request, p *Prepared, staged []record.Placement) error {
	if tx.Receipt(operationID, nil) {
		return errMoved
	}
	for i, part := range p.Parts {
		party, ok := tx.Join(part.Name)
		if !ok || !process.HeldBy(party.P, operationID) || party.P.ViewVersion != part.ViewVersion || !part.Current(party.Snapshot) {
			return errMoved
		}
		files := process.StagedFiles{Changes: p.Shares[i].Changes, Contents: p.Shares[i].Contents, Placement: staged[i]}
		if err := process.Commit(party, operationID, part.Change(), files, p.Shares[i].Site); err != nil {
			return err
		}
		party.ReleaseScanned(p.Shares[i].saved)
	}
	if req.RequestID != "" {
		tx.PutReceipt(meaningReceipt(operationID), rewind.Meaning(req))
	}
	if len(req.Peers) == 0 {
		putResult(tx, operationID, p.Shares[0].Process.Title(), p.Plan, p.Prefill)
		return nil
	}
	for i, plan := range p.ownPlans() {
		peer, _ := tx.Join(p.Parts[i].Name)
		putResult(peer, operationID, peer.P.Title(), plan, "")
	}
	return nil
}

func putResult(tx *journal.Tx, operationID, name string, plan journal.Plan, prefill string) {
	tx.PutReceipt(operationID, journal.Result{
		Name:                 name,
		Mode:                 plan.Mode,
		TargetEntryID:        plan.TargetEntryID,
		RewindEntryID:        operationID,
		EntriesAffected:      plan.EntriesAffected,
		ContextKeys:          tx.ContextKeys(),
		ConversationMessages: tx.P.Messages,
		Plan:                 plan,
		Prefill:              prefill,
	})
}

// lockFiles keeps other processes from changing the workspaces of a plan. It fails with
// errMoved if anyone has changed its files already.
func (c *Core) lockFiles(ctx context.Context, p *Prepared) (unlock func(), err error) {
	changes := map[*workspace.Workspace][]tree.Change{}
	for _, share := range p.Shares {
		if len(share.Changes) == 0 {
			continue
		}
		w, err := c.Files.Workspace(share.Deployment)
		if err != nil {
			return nil, err
		}
		defer func() { _ = w.Close() }()
		changes[w] = share.Changes
	}
	unlock, err = c.Files.Lock(ctx, slices.Collect(maps.Keys(changes))...)
	if err != nil {
		return nil, err
	}
	for w := range changes {
		if w.Outdated(changes[w]) != "" {
			unlock()
			return nil, errMoved
		}
	}
	return unlock, nil
}

// stage writes each share's files to a staging directory in its workspace.
func (c *Core) stage(ctx context.Context, by Attempt, p *Prepared) ([]record.Placement, error) {
	staged := make([]record.Placement, len(p.Shares))
	for i, share := range p.Shares {
		if len(share.Changes) == 0 {
			continue
		}
		if by.Retried() {
			c.warnOfFiles(share.Process.Name, c.Files.Tidy(ctx, share.Process.Name))
		}
		staged[i] = process.NewPlacement(share.Process, share.Process.Deployment)
		err := c.WithWorkspace(share.Deployment, func(w *workspace.Workspace) (err error) {
			p.Shares[i].saved, err = c.Files.SaveReplaced(ctx, share.Process.Name, w, share.Resolution)
			if err != nil {
				return err
			}
			return w.Stage(staged[i].Stage, share.Changes, c.Files.Blobs(ctx, share.Contents))
		})
		if errors.Is(err, placing.ErrChanged) {
			return staged, errMoved
		}
		if err != nil {
			return staged, err
		}
	}
	return staged, nil
}

func (c *Core) unstage(p *Prepared, staged []record.Placement) {
	for i, share := range p.Shares {
		if staged[i].Stage == "" {
			continue
		}
		err := c.WithWorkspace(share.Deployment, func(w *workspace.Workspace) error { return w.Discard(staged[i].Stage) })
		if err != nil {
			c.Log.Warn("cannot remove a staging directory", "process", share.Process.Name, "error", err)
		}
	}
}

// tidyHeld removes the staging directories that an operation's earlier attempts left. The
// journal does not name one whose files were never committed, or are all in place.
func (c *Core) tidyHeld(ctx context.Context, operationID string, held []wire.Party) error {
	for _, party := range held {
		due, err := Read(ctx, c, party.Name, func(tx *journal.Snapshot) (bool, error) {
			return process.HeldBy(tx.P, operationID) && tx.P.Placing == nil, nil
		})
		if due {
			err = c.Tidy(ctx, party.Name)
		}
		if fault.Transient(err) {
			return err
		}
	}
	return nil
}

// WithWorkspace opens a deployment's workspace for as long as fn runs.
func (c *Core) WithWorkspace(d *manifest.Deployment, fn func(*workspace.Workspace) error) error {
	w, err := c.Files.Workspace(d)
	if err != nil {
		return err
	}
	return errors.Join(fn(w), w.Close())
}

// Tidy clears up after an earlier attempt. It fails only while the journal is away, so that
// the next attempt does it.
func (c *Core) Tidy(ctx context.Context, name string) error {
	err := c.Files.Tidy(ctx, name)
	if fault.Is(err, fault.Unavailable) {
		return err
	}
	c.warnOfFiles(name, err)
	return nil
}

func (c *Core) warnOfFiles(name string, err error) {
	if err != nil {
		c.Log.Warn("committed file changes are not in place yet", "process", name, "error", c.Explain(err))
	}
}
