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
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo/placing"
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

// Share is what one process's part of an operation does to its workspace. Of the processes that
// share a workspace, the first has all of the changes.
type Share struct {
	Process    *record.Process
	Deployment *manifest.Deployment
	workspace.Resolution
	// saved holds the large files that were saved for the commit.
	saved []string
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
			p.Shares = append(p.Shares, Share{Process: party.P, Deployment: rewind.DeploymentOf(party.Snapshot)})
			p.InFlight = p.InFlight || party.P.Open != nil && party.P.Attached == nil
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	groups, err := p.byWorkspace()
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		if err := c.resolve(ctx, req, p, group); err != nil {
			return nil, err
		}
	}
	p.refuseOverlap()
	p.RefuseIfIdle()

	p.Plan = p.Draft.Plan()
	if p.Shares[0].Deployment.Manifest.Workspace != nil && c.Files.Room(0).DiskFull {
		p.Plan.Warnings = append(p.Plan.Warnings, placing.DiskFullWarning)
	}
	if req.PlanID != "" && req.PlanID != p.Plan.PlanID {
		p.Refusal = errStale(req.PlanID)
	}
	p.Plan.Refusal = fault.As(p.Refusal)
	return p, nil
}

// byWorkspace returns the numbers of the parts that have files to restore, in one group for
// each workspace.
func (p *Prepared) byWorkspace() (groups [][]int, err error) {
	groupOf := map[string]int{}
	for i, part := range p.Parts {
		if len(part.Histories) == 0 {
			continue
		}
		m := &p.Shares[i].Deployment.Manifest
		writes := m.Shell != nil || slices.ContainsFunc(m.Plugins, func(p manifest.Plugin) bool { return p.Files == manifest.Write })
		if m.Workspace == nil || !writes && p.Shares[i].Process.Attached == nil {
			return nil, fault.New(fault.WriteDenied, "%s would be restored, and %s may no longer write files", printable.Path(part.Histories[0].Path), part.Name).
				WithHint("Grant `files: write` again, or use the mode conversation_only.")
		}
		group, known := groupOf[m.Workspace.Path]
		if !known {
			group = len(groups)
			groupOf[m.Workspace.Path] = group
			groups = append(groups, nil)
		}
		groups[group] = append(groups[group], i)
	}
	return groups, nil
}

// refuseOverlap refuses a cascade in which one workspace lies within another, and both would
// restore one file, since each has planned on the file as it is now.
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

func errStale(planID string) error {
	return fault.New(fault.PlanStale, "the changes are no longer those of the plan %.40s", planID).
		WithHint("Nothing is changed. Look at the new plan, and apply that.")
}

// resolve holds the histories of the parts that share a workspace against its disk, in one order.
func (c *Core) resolve(ctx context.Context, req wire.Request, p *Prepared, group []int) error {
	parts := make([]*rewind.Part, len(group))
	for i, number := range group {
		parts[i] = p.Parts[number]
	}
	share := &p.Shares[group[0]]
	options := workspace.Options{Conflicts: strings.TrimPrefix(req.Conflicts, "refuse"), Diff: req.Diff, Picked: len(req.Paths) > 0}
	private := &privacy{core: c, process: share.Process}
	options.Hides = func(h tree.History, disk tree.Version) (bool, error) { return private.hides(ctx, h, disk) }
	err := c.WithWorkspace(share.Deployment, func(w *workspace.Workspace) (err error) {
		share.Resolution, err = w.Resolve(ctx, rewind.Merge(parts), options, c.Files.Blobs(ctx, nil))
		return err
	})
	if err != nil {
		return err
	}
	files := c.fileActions(share.Files)
	parts[0].SetFiles(files, gitActions(share.Git), share.Changes)
	parts[0].SetSite(share.Site, share.Already)
	for _, part := range parts {
		part.LeaveLive(files)
	}
	if len(share.Conflicts) > 0 {
		p.Refuse(errConflicts(share.Conflicts))
	}
	return nil
}

func (c *Core) fileActions(files []workspace.File) []journal.FileAction {
	actions := make([]journal.FileAction, len(files))
	for i, f := range files {
		actions[i] = journal.FileAction{
			Path:    f.Path,
			Action:  f.Action,
			Reason:  f.Reason,
			Diff:    c.Secrets.Redact(f.Diff),
			Added:   f.Added,
			Removed: f.Removed,
			Gone:    f.Gone,
			Stuck:   f.Stuck,
			Private: f.Private,
			By:      f.By,
			Unnamed: f.Unnamed,
		}
	}
	return actions
}

func gitActions(all []workspace.GitAction) (actions []journal.GitAction) {
	for _, a := range all {
		action := workspace.ActionRestore
		if a.Conflict {
			action = workspace.ActionConflict
		} else if a.Stays {
			action = workspace.ActionStay
		}
		actions = append(actions, journal.GitAction{Repository: a.Repository, Kind: a.Kind, Name: a.Name, Text: a.Text, Action: action})
	}
	return actions
}

func errConflicts(conflicts []string) *fault.Error {
	const named = 5
	var names []string
	for _, path := range conflicts[:min(named, len(conflicts))] {
		names = append(names, printable.Path(path))
	}
	return fault.New(fault.FileConflict, "%s cannot be taken back without a loss: %s", printable.Count(len(conflicts), "change"), strings.Join(names, ", ")).
		WithHint("Nothing is changed. Leave them with --conflicts keep, or replace them with --conflicts overwrite.")
}

// ownPlans returns each part's plan by itself, in their order.
func (p *Prepared) ownPlans() []journal.Plan {
	plans := []journal.Plan{p.Plan}
	plans[0].Cascade = nil
	for _, other := range p.Plan.Cascade {
		plans = append(plans, other.Plan)
	}
	return plans
}
