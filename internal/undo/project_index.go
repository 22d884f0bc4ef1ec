package undo

import (
	"context"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/placing"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// AttachedAgents returns the names of the attached programs.
func (c *Core) AttachedAgents(ctx context.Context) (names []string, err error) {
	all, err := c.Store.Processes(ctx)
	for _, p := range all {
		if p.Attached != nil {
			names = append(names, p.Name)
		}
	}
	return names, err
}

// ProjectIndexOwner returns the agent that has the index, or else tx's own.
func ProjectIndexOwner(tx *journal.Snapshot, agents []string) string {
	for _, name := range agents {
		if agent, ok := tx.Join(name); ok && agent.ScanState() != (journal.ScanState{}) {
			return name
		}
	}
	return tx.P.Name
}

// privacy tells which of the files in a plan must not be shown, whatever their own changes say: private
// content can be moved or copied to any path, also after those changes.
type privacy struct {
	core    *Core
	process *record.Process
	// index is read when it is first needed, and so are the contents that it has as private.
	index  workspace.Index
	copies map[string]bool
}

// hides is [workspace.Options.Hides].
func (p *privacy) hides(ctx context.Context, h tree.History, disk tree.Version) (hidden bool, err error) {
	versions := []tree.Version{disk}
	for _, step := range h.Steps {
		versions = append(versions, step.Before, step.After)
	}
	hidden, err = Read(ctx, p.core, p.process.Name, func(tx *journal.Snapshot) (bool, error) {
		return slices.ContainsFunc(versions, func(v tree.Version) bool { return v.IsFile() && tx.IsPrivate(v.Hash) }), nil
	})
	if hidden || err != nil || !disk.IsFile() || disk.Hash == versions[len(versions)-1].Hash {
		return hidden, err
	}
	if p.copies == nil {
		if err := p.load(ctx); err != nil {
			return false, err
		}
	}
	_, private := p.index.Lookup(h.Path)
	return private || p.copies[disk.Hash], nil
}

func (p *privacy) load(ctx context.Context) error {
	agents, err := p.core.AttachedAgents(ctx)
	if err != nil {
		return err
	}
	return p.core.Store.Read(ctx, p.process.Name, func(tx *journal.Tx) error {
		name := placing.IndexOwner(tx.P, tx.Deployed())
		if tx.P.Attached != nil {
			name = ProjectIndexOwner(tx.Snapshot, agents)
		}
		if owner, ok := tx.Join(name); ok {
			p.index = owner.ScanIndex()
		}
		p.copies = p.index.PrivateContents()
		return nil
	})
}
