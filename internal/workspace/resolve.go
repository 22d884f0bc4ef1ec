package workspace

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/unstitch-dev/unstitch/internal/fault"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// The values of File.Action.
const (
	ActionRestore  = "restore"
	ActionDelete   = "delete"
	ActionMerge    = "merge"
	ActionConflict = "conflict"
	// ActionStay is for a file that may not be the undone turns' doing, and is left as it is.
	ActionStay = "stay"
)

const (
	keep      = "keep"
	overwrite = "overwrite"
)

// Options adjusts Resolve.
type Options struct {
	// Conflicts is "keep" to leave conflicting files as they are, "overwrite" to
	// give them their oldest version, or empty to have them refuse the operation.
	Conflicts string
	// Diff asks for File.Diff.
	Diff bool
	// Picked says that a person has named the paths, so there is no doubt that they are meant.
	Picked bool
	// Hides, if set, reports a file that is private although its history does not say so.
	Hides func(h tree.History, disk tree.Version) (bool, error)
}

// File is what an operation does to one file.
type File struct {
	Path string
	// Action stays ActionConflict when Options.Conflicts settles the conflict.
	Action string
	// Reason explains a conflict, and how it is settled.
	Reason string
	// Diff is a unified diff from the disk to the result. For a conflict, it shows
	// what overwriting does.
	Diff string
	// Gone says that it is not on disk, and Stuck that overwriting cannot settle its conflict.
	Gone, Stuck bool
	// Private says that it has no diff, since its content is never shown.
	Private bool
	// By and Unnamed are as in [tree.Origin].
	By      string
	Unnamed bool
	// Added and Removed count lines, for a text file that is not private.
	Added, Removed int
}

// Resolution is what undoing some changes means for the disk as it is now. Its
// lists are sorted by path.
type Resolution struct {
	// Files leaves out directories and the paths that are already right.
	Files []File
	// Git holds what is done to repositories, and what is not.
	Git []GitAction
	// Changes go from what is on disk to what should be.
	Changes []tree.Change
	// Contents holds the sides of Changes that the store may lack.
	Contents Contents
	// Conflicts lists the paths that refuse the operation.
	Conflicts []string
	// Already lists the files that someone has already put as they should be.
	Already []string
	// Site is where the changes are to be made.
	Site tree.Site
}

// verdict is the decision on one path.
type verdict struct {
	fold
	history tree.History
	disk    tree.Version
	// stays marks a conflict that does not refuse the operation.
	stays bool
	// stuck marks a conflict that overwriting cannot settle.
	stuck bool
}

// resolve is [Workspace.Resolve] for the paths in the workspace.
func (w *Workspace) resolve(ctx context.Context, histories []tree.History, opts Options, blobs Blobs) (Resolution, error) {
	if !slices.Contains([]string{"", keep, overwrite}, opts.Conflicts) {
		return Resolution{}, fault.New(fault.InvalidField, "conflicts cannot be %q", opts.Conflicts).
			WithHint("Use keep or overwrite, or leave it out to refuse on a conflict.")
	}
	w = w.expecting(changesIn(histories))
	git, err := w.resolveGit(ctx, histories, opts, blobs)
	if err != nil {
		return Resolution{}, err
	}
	verdicts, err := w.judgeAll(histories, git, blobs)
	if err != nil {
		return Resolution{}, err
	}
	w.weigh(verdicts, opts)

	var already []string
	after := outcome{w, map[string]tree.Version{}}
	verdicts = slices.DeleteFunc(verdicts, func(v *verdict) bool {
		changes := v.want != v.disk && (v.conflict == "" || opts.Conflicts == overwrite && !v.stuck && !v.stays)
		left := v.history.Steps[len(v.history.Steps)-1].After
		if changes {
			after.versions[v.name] = v.want
		} else if v.conflict == "" && v.disk != left && (v.disk.IsFile() || left.IsFile()) {
			already = append(already, tree.Shown(v.name))
		}
		return !changes && v.conflict == ""
	})
	if err := after.arrange(verdicts); err != nil {
		return Resolution{}, err
	}
	if after.keepStoresWhole(verdicts) {
		if err := after.arrange(verdicts); err != nil {
			return Resolution{}, err
		}
	}
	r, err := after.report(verdicts, opts)
	if err != nil {
		return Resolution{}, err
	}
	r.Already = slices.Compact(already)
	r.Site = w.Site()
	if w.policy.attached {
		git.noteStaged(ctx, w, r.Changes, r.Contents)
	}
	r.addGit(git)
	return r, nil
}

// judgeAll returns a verdict on each path that is a file or a directory, sorted by path.
func (w *Workspace) judgeAll(histories []tree.History, git gitResolution, blobs Blobs) (verdicts []*verdict, err error) {
	for _, h := range histories {
		_, isState := tree.RepositoryOf(h.Path)
		pulled := git.keep[filepath.Join(w.Path(), h.Path)] && h.Origin.Unnamed
		if isState || pulled || len(h.Steps) == 0 {
			continue
		}
		v, err := w.judge(h, blobs)
		if err == nil {
			err = w.checkSaved(v)
		}
		if err != nil {
			return nil, err
		}
		verdicts = append(verdicts, v)
	}
	slices.SortFunc(verdicts, func(a, b *verdict) int { return cmp.Compare(a.name, b.name) })
	return verdicts, nil
}

// checkSaved makes a conflict of a version that is wanted and no longer saved. So a plan, too,
// finds content that is missing or corrupt.
func (w *Workspace) checkSaved(v *verdict) (err error) {
	switch {
	case v.want == v.disk || !v.want.IsFile():
	case v.want.Hard && w.large == nil:
		err = ErrLost
	case v.want.Hard:
		_, err = w.large.HardLink(v.want.Hash)
	default:
		_, err = v.content(v.want)
	}
	if errors.Is(err, ErrLost) {
		v.conflict = "its earlier version is no longer saved"
		v.stuck = true
	}
	if cannotBeHeld(err) {
		return nil
	}
	return err
}

// judge decides on one path, without regard to the others.
func (w *Workspace) judge(h tree.History, blobs Blobs) (*verdict, error) {
	if err := w.policy.permit(h.Path); err != nil {
		return nil, err
	}
	first := h.Steps[0].Before
	v := &verdict{history: h, fold: fold{name: h.Path, blobs: blobs, made: Contents{}}}
	onlyDirs := !slices.ContainsFunc(h.Steps, func(s tree.Step) bool { return s.Before.IsFile() || s.After.IsFile() })
	last, kept := h.Steps[len(h.Steps)-1].After, slices.ContainsFunc(h.Steps, func(s tree.Step) bool { return s.Keep })
	disk, content, err := w.identify(h.Path)
	if isObstacle(err) {
		if !onlyDirs {
			v.conflict, v.stuck = err.Error(), true
		}
		return v, nil
	}
	if err != nil {
		return nil, unreadable(h.Path, err)
	}
	v.disk, v.want = disk, disk
	if disk.IsFile() {
		v.made[disk.Hash] = content
	}
	// A file is in a directory's way only if the directory is to come back.
	if onlyDirs && (!disk.IsFile() || !first.Dir) {
		if !disk.IsFile() && !kept {
			v.want = wantedDir(first, last, disk)
		}
		return v, nil
	}
	seen := disk
	if disk.Hash != last.Hash && disk.Mode == last.Mode && w.holdsDatabase(h.Path, last, blobs) {
		seen = last
	}
	if err := v.run(h.Steps, seen); err != nil {
		return nil, err
	}
	if v.want == seen {
		v.want = disk
	}
	if v.conflict == "" && v.edited && !v.kept && v.want != disk && h.Origin.Unnamed && w.policy.hides(h.Path) {
		v.conflict = "no call named it, and it has been edited since"
	}
	if v.conflict != "" {
		v.want = first
	}
	if v.want.Dir && disk.Dir {
		v.want = disk
		// A directory that was a file in between gets its mode back too.
		if first.Dir && !kept {
			v.want = wantedDir(first, last, disk)
		}
	}
	maps.DeleteFunc(v.made, func(hash string, _ []byte) bool { return hash != disk.Hash && hash != v.want.Hash })
	return v, nil
}

// wantedDir undoes a directory's steps, unless someone changed it after them.
func wantedDir(first, last, disk tree.Version) tree.Version {
	if disk == last || first.Absent() && last.Dir {
		return first
	}
	return disk
}

// arrange drops the changes that have no room among the others. Dropping one can
// take the room of another, so it goes on until none is dropped.
func (o outcome) arrange(verdicts []*verdict) error {
	for again := true; again; {
		again = false
		occupied := map[string]bool{}
		for _, v := range slices.Backward(verdicts) {
			if _, changes := o.versions[v.name]; !changes {
				continue
			}
			err := o.fits(v.name)
			if v.disk.Dir && v.want.Absent() {
				err = o.empties(v.name)
				if occupied[v.name] {
					err = errNotEmpty
				}
			}
			switch {
			case isObstacle(err):
				again = true
				delete(o.versions, v.name)
				v.conflict = ""
				if v.want.IsFile() || v.disk.IsFile() {
					v.conflict, v.stuck = err.Error(), true
				}
			case err != nil:
				return unreadable(v.name, err)
			case !v.want.Absent():
				for dir := range prefixes(path.Dir(v.name)) {
					occupied[dir] = true
				}
			}
		}
	}
	return nil
}

func unreadable(name string, err error) error {
	return fault.New(fault.WriteDenied, "%s cannot be read, so it cannot be changed: %v", name, cause(err)).
		WithHint("Check its permissions, and try again.")
}
