package placing

import (
	"context"
	"errors"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/process"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// IndexOwner returns the process that keeps the index for a process's commands. Threads that
// share a workspace share their agent's.
func IndexOwner(p *record.Process, d *manifest.Deployment) string {
	if d.Manifest.Workspace.Within != "" {
		return p.Name
	}
	return record.AgentOf(p.Name)
}

// ScanCommand journals what a process's command has changed, unless that was done. The caller
// holds the workspace's lock, and the command has ended. It returns why the changes cannot be
// known, after saying so in the journal; err is a failure that another attempt may not meet.
func (pl *Placer) ScanCommand(ctx context.Context, name string) (unknown, err error) {
	var p *record.Process
	var d *manifest.Deployment
	err = pl.Store.Read(ctx, name, func(tx *journal.Tx) (err error) {
		p = tx.P
		if command := p.Command(); command != nil && !command.Scanned {
			d, err = tx.Deployment(p.Open.Deployment)
		}
		return err
	})
	if err != nil || d == nil {
		return nil, err
	}
	scan, unknown := pl.scanAfter(ctx, p, d)
	if _, gone := errors.AsType[*WorkspaceError](unknown); !gone && fault.Transient(unknown) {
		return nil, unknown
	}
	if unknown == nil {
		if err := scan.CommitAhead(ctx); err != nil {
			return nil, err
		}
	}
	return unknown, pl.Store.Write(ctx, name, func(tx *journal.Tx) error {
		switch {
		case !tx.IsOpen(p.Open.Number):
			return nil
		case unknown != nil:
			process.CommandUnscanned(tx, "the workspace could not be scanned")
			return nil
		}
		process.CommandScanned(tx)
		return scan.Commit(tx)
	})
}

func (pl *Placer) scanAfter(ctx context.Context, p *record.Process, d *manifest.Deployment) (*Scan, error) {
	w, err := pl.Workspace(d)
	if err != nil {
		return nil, err
	}
	defer func() { _ = w.Close() }()
	return pl.Scan(ctx, w, ScanRequest{Process: p.Name, Run: p.Open.Number, IndexOwner: IndexOwner(p, d)})
}

// scanOrphans journals the changes of commands whose worker has died. A live command holds the
// workspace's lock, which the caller has now. Scanned later, they would take in the caller's
// changes too.
func (pl *Placer) scanOrphans(ctx context.Context, w *workspace.Workspace) error {
	running, err := pl.Store.RunningCommands(ctx)
	for _, p := range running {
		if err == nil && p.Command().Workspace == w.Path() {
			_, err = pl.ScanCommand(ctx, p.Name)
		}
	}
	return err
}

// Code returns the paths of the files that this journal's agents are built from. A command that
// changed one would gain that agent's grants.
func (pl *Placer) Code(ctx context.Context, name string) (paths []string, err error) {
	agents, err := pl.Store.Processes(ctx)
	if err != nil {
		return nil, err
	}
	err = pl.Store.Read(ctx, name, func(tx *journal.Tx) error {
		for _, agent := range agents {
			// A deployment that cannot be read is not loaded again either.
			if d, err := tx.Deployment(agent.Deployment); err == nil {
				paths = append(paths, d.Manifest.Code()...)
			}
		}
		return nil
	})
	return paths, err
}
