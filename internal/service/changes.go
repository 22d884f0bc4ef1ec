package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/record"
	"github.com/unstitch-dev/unstitch/internal/span"
	"github.com/unstitch-dev/unstitch/internal/tree"
	"github.com/unstitch-dev/unstitch/internal/undo"
	"github.com/unstitch-dev/unstitch/internal/undo/rewind"
	"github.com/unstitch-dev/unstitch/journal"
)

// The lengths at which the lists of a [RunDetail] are cut.
const (
	maxRunSteps   = 500
	maxRunChanges = 2000
)

// RunQuery adjusts [Service.Run].
type RunQuery struct {
	// Diff adds each change's diff.
	Diff bool
	// Paths picks the changes to these files, and under these directories.
	Paths []string
	// After and Before are exclusive bounds on the seq of the steps and changes, or zero.
	After, Before int64
}

// RunDetail is a run with all that it did.
type RunDetail struct {
	Run
	// Steps holds its first 500 entries. MoreSteps says that others follow.
	Steps     []Entry `json:"steps"`
	MoreSteps bool    `json:"more_steps,omitempty"`
	// Changes holds the first 2,000 of TotalChanges, in the order in which they were made.
	Changes      []Change `json:"changes"`
	TotalChanges int      `json:"total_changes"`
	// Unsaved names what a command changed that was not saved, and so is not among the changes.
	Unsaved []Unsaved `json:"unsaved,omitempty"`
	Effects []Effect  `json:"effects"`
}

// Unsaved is a Path whose change was not saved, and Why.
type Unsaved = tree.Unsaved

// Change is what a run did to a file. Its edits count as one, unless someone else's lay between.
type Change struct {
	Path string `json:"path"`
	// Action is "create", "edit" or "delete".
	Action string `json:"action"`
	// Undone reports that the change has been taken back.
	Undone bool `json:"undone,omitempty"`
	// Diff is a patch in git's format. If one was asked for and is missing, Omitted says why.
	Diff    string `json:"diff,omitempty"`
	Omitted string `json:"omitted,omitempty"`
}

// Run returns a run with its steps, changes, effects and tokens.
func (s *Service) Run(ctx context.Context, name string, number int64, q RunQuery) (RunDetail, error) {
	if err := rewind.CheckPaths(q.Paths); err != nil {
		return RunDetail{}, err
	}
	if name == Project {
		return s.projectRun(ctx, number, q)
	}
	return read(ctx, s, name, func(tx *journal.Snapshot) (RunDetail, error) {
		if _, err := rewind.Target(tx, fmt.Sprintf("run:%d", number)); err != nil {
			return RunDetail{}, err
		}
		run, _ := tx.Run(number)
		return s.detail(tx, tx.Describe(run), []record.Run{run}, q), nil
	})
}

// detail adds to a run what its parts did. Only a project's turn has more than one part.
func (s *Service) detail(tx *journal.Snapshot, whole Run, parts []record.Run, q RunQuery) RunDetail {
	d := RunDetail{Run: whole, Steps: []Entry{}, Changes: []Change{}, Effects: []Effect{}}
	before := cmp.Or(q.Before, journal.End)
	var extent span.Set
	for _, run := range parts {
		d.Steps = append(d.Steps, tx.Mark(tx.Steps(run, q.After, maxRunSteps+1))...)
		extent = extent.Union(tx.Extent(run))
	}
	d.Steps = slices.DeleteFunc(d.Steps, func(e Entry) bool { return e.Seq >= before })
	d.MoreSteps = len(d.Steps) > maxRunSteps
	d.Steps = d.Steps[:min(len(d.Steps), maxRunSteps)]

	for _, e := range tx.EffectsIn(extent, maxRunSteps, nil) {
		d.Effects = append(d.Effects, undo.ShowEffect(tx, e))
	}
	slices.SortFunc(d.Effects, func(a, b Effect) int { return cmp.Compare(a.Seq, b.Seq) })
	s.addChanges(tx, &d, extent.Minus(span.Of(1, min(q.After, tx.P.Head))).Minus(span.Of(before, tx.P.Head)), q)
	return d
}

func actionOf(change tree.Change) string {
	switch {
	case !change.Before.IsFile():
		return "create"
	case !change.After.IsFile():
		return "delete"
	}
	return "edit"
}

func (s *Service) addChanges(tx *journal.Snapshot, d *RunDetail, entries span.Set, q RunQuery) {
	picked := rewind.Select(tx, q.Paths)
	for _, e := range tx.Within(entries, record.TypeScan) {
		unsaved := journal.Data[record.Scan](tx, e).Unsaved
		d.Unsaved = append(d.Unsaved, slices.DeleteFunc(unsaved, func(u Unsaved) bool { return !picked.Has(u.Path) || slices.Contains(d.Unsaved, u) })...)
	}
	d.Unsaved = d.Unsaved[:min(len(d.Unsaved), rewind.MaxListed)]
	changes := slices.DeleteFunc(tx.NetChanges(tx.Within(entries, record.TypeFileChange)), func(c journal.NetChange) bool {
		// What git keeps for itself is no part of a patch.
		return !picked.Has(c.Path) || tree.Shown(c.Path) != c.Path
	})
	d.TotalChanges = len(changes)
	differ := s.core.Differ(tx)
	for _, c := range changes[:min(len(changes), maxRunChanges)] {
		change := Change{Path: s.core.Store.ShownPath(c.Path), Action: actionOf(c.Change), Undone: tx.Dead()[record.Files].Has(c.Seq)}
		if q.Diff {
			change.Diff, change.Omitted = differ.Patch(c.Change)
		}
		d.Changes = append(d.Changes, change)
	}
}
