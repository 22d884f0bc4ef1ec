package undo

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/manifest"
	"github.com/unstitch-dev/unstitch/internal/printable"
	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/internal/wire"
	"github.com/unstitch-dev/unstitch/internal/workspace"
	"github.com/unstitch-dev/unstitch/journal"
)

// Prepared is an operation that has been planned and held against the disk.
type Prepared struct {
	*rewind.Draft
	Plan journal.Plan
	// Shares is in the order of the draft's parts.
	Shares []Share
	// InFlight reports that a run was open, so the plan may still change.
	InFlight bool
}

// Share is what one process's part of an operation does to its workspace.
type Share struct {
	Process    *record.Process
	Deployment *manifest.Deployment
	workspace.Resolution
}

// Prepare plans an operation, and changes nothing. Head is the newest entry when it
// was asked for, or zero for now. A plan that cannot be applied has a Refusal.
func (c *Core) Prepare(ctx context.Context, name string, req wire.Request, head int64) (*Prepared, error) {

	p := &Prepared{}
	err := c.Store.Read(ctx, name, func(tx *journal.Tx) (err error) {
		if p.Draft, err = rewind.Plan(tx.Snapshot, req, head); err != nil {
			return err
		}
		for _, part := range p.Parts {
			party, _ := tx.Join(part.Name)
			p.Shares = append(p.Shares, Share{Process: party.P, Deployment: party.Deployed()})
			p.InFlight = p.InFlight || party.P.Open != nil
		}
		return tx.Err()
	})
	if err != nil {
		return nil, err
	}
	for i, part := range p.Parts {
		if len(part.Histories) == 0 {
			continue
		}
		if err := c.resolve(ctx, req, part, &p.Shares[i]); err != nil {
			return nil, err
		}
		if conflicts := p.Shares[i].Conflicts; len(conflicts) > 0 {
			const named = 5
			var names []string
			for _, path := range conflicts[:min(named, len(conflicts))] {
				names = append(names, printable.Path(path))
			}
			p.Refuse(fault.New(fault.FileConflict, "%d of the files of %s changed since, and cannot be merged: %s",
				len(conflicts), part.Name, strings.Join(names, ", ")).
				WithHint("Nothing is changed. Leave them with --conflicts keep, or replace them with --conflicts overwrite."))
		}
	}
	p.refuseOverlap()
	p.Plan = p.Draft.Plan()
	if req.PlanID != "" && req.PlanID != p.Plan.PlanID {
		p.Refusal = errStale(req.PlanID)
	}
	p.Plan.Refusal = fault.As(p.Refusal)
	return p, nil
}

// refuseOverlap refuses a cascade in which two processes would each restore one file,
// since each has planned on the file as it is now.
func (p *Prepared) refuseOverlap() {
	restorer := map[string]string{}
	for _, share := range p.Shares {
		for _, change := range share.Changes {
			path := filepath.Join(share.Deployment.Manifest.Workspace.Path, change.Path)
			if other, taken := restorer[path]; taken && (change.Before.IsFile() || change.After.IsFile()) {
				p.Refuse(fault.New(fault.FileConflict, "%s and %s both changed %s", other, share.Process.Name, printable.Path(path)).
					WithHint("Nothing is changed. First revert the later of the two runs by itself."))
				return
			}
			restorer[path] = share.Process.Name
		}
	}
}

func (c *Core) resolve(ctx context.Context, req wire.Request, part *rewind.Part, share *Share) error {
	m := &share.Deployment.Manifest
	if share.Process.Attached == nil && m.Shell == nil && !slices.ContainsFunc(m.Plugins, func(p manifest.Plugin) bool { return p.Files == manifest.Write }) {
		return fault.New(fault.WriteDenied, "%s would be restored, and %s may no longer write files", printable.Path(part.Histories[0].Path), part.Name).
			WithHint("Grant `files: write` again, or use the mode conversation_only.")
	}
	w, err := c.Files.Workspace(share.Deployment)
	if err != nil {
		return err
	}
	defer func() { _ = w.Close() }()
	options := workspace.Options{Conflicts: strings.TrimPrefix(req.Conflicts, "refuse"), Diff: req.Diff}
	if share.Resolution, err = w.Resolve(part.Histories, options, c.Files.Blobs(ctx, nil)); err != nil {
		return err
	}
	actions := make([]journal.FileAction, len(share.Files))
	for i, f := range share.Files {
		actions[i] = journal.FileAction{Path: f.Path, Action: f.Action, Reason: f.Reason, Diff: c.Secrets.Redact(f.Diff)}
	}
	part.SetFiles(actions, share.Changes)
	part.SetSite(share.Site, share.Already)
	return nil
}

func errStale(planID string) error {
	return fault.New(fault.PlanStale, "the changes are no longer those of the plan %.40s", planID).
		WithHint("Nothing is changed. Look at the new plan, and apply that.")
}
