package workspace

import (
	"cmp"
	"maps"
	"path"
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
}

// Resolution is what undoing some changes means for the disk as it is now. Its
// lists are sorted by path.
type Resolution struct {
	// Files leaves out directories and the paths that are already right.
	Files []File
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
	disk tree.Version
	// stuck marks a conflict that overwriting cannot settle.
	stuck bool
}

// Resolve works out how to undo the steps of each history. It changes nothing.
func (w *Workspace) Resolve(histories []tree.History, opts Options, blobs Blobs) (Resolution, error) {
	if !slices.Contains([]string{"", keep, overwrite}, opts.Conflicts) {
		return Resolution{}, fault.New(fault.InvalidField, "conflicts cannot be %q", opts.Conflicts).
			WithHint("Use keep or overwrite, or leave it out to refuse on a conflict.")
	}
	w = w.withLinks(linksInHistories(histories))
	var verdicts []*verdict
	var already []string
	after := outcome{w, map[string]tree.Version{}}
	for _, h := range histories {
		if len(h.Steps) == 0 {
			continue
		}
		v, err := w.judge(h, blobs)
		if err != nil {
			return Resolution{}, err
		}
		changes := v.want != v.disk && (v.conflict == "" || opts.Conflicts == overwrite && !v.stuck)
		if changes {
			after.versions[h.Path] = v.want
		}
		left := h.Steps[len(h.Steps)-1].After
		if changes || v.conflict != "" {
			verdicts = append(verdicts, v)
		} else if v.disk != left && (v.disk.IsFile() || left.IsFile()) {
			already = append(already, h.Path)
		}
	}
	slices.SortFunc(verdicts, func(a, b *verdict) int { return cmp.Compare(a.name, b.name) })
	if err := after.arrange(verdicts); err != nil {
		return Resolution{}, err
	}
	r, err := after.report(verdicts, opts)
	r.Already, r.Site = slices.Sorted(slices.Values(already)), w.Site()
	return r, err
}

// judge decides on one path, without regard to the others.
func (w *Workspace) judge(h tree.History, blobs Blobs) (*verdict, error) {
	if err := w.policy.permit(h.Path); err != nil {
		return nil, err
	}
	first := h.Steps[0].Before
	v := &verdict{fold: fold{name: h.Path, blobs: blobs, made: Contents{}}}
	onlyDirs := !slices.ContainsFunc(h.Steps, func(s tree.Step) bool { return s.Before.IsFile() || s.After.IsFile() })
	last, kept := h.Steps[len(h.Steps)-1].After, slices.ContainsFunc(h.Steps, func(s tree.Step) bool { return s.Keep })
	disk, content, err := w.versionAt(h.Path)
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
	if err := v.run(h.Steps, disk); err != nil {
		return nil, err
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

func (o outcome) report(verdicts []*verdict, opts Options) (Resolution, error) {
	r := Resolution{Contents: Contents{}}
	for _, v := range verdicts {
		_, changes := o.versions[v.name]
		if v.conflict == "" && !changes {
			continue
		}
		// Loading it here lets a plan, too, find a blob that is missing or corrupt.
		var wanted []byte
		if changes || opts.Diff {
			var err error
			if wanted, err = v.content(v.want); err != nil {
				return Resolution{}, err
			}
		}
		if changes {
			r.Changes = append(r.Changes, tree.Change{Path: v.name, Before: v.disk, After: v.want})
			maps.Copy(r.Contents, v.made)
		} else if opts.Conflicts != keep {
			r.Conflicts = append(r.Conflicts, v.name)
		}
		if v.conflict == "" && !v.disk.IsFile() && !v.want.IsFile() {
			continue
		}
		file := v.describe(opts.Conflicts)
		if opts.Diff && !v.stuck {
			file.Diff = Diff(tree.Change{Path: v.name, Before: v.disk, After: v.want}, v.made[v.disk.Hash], wanted)
		}
		r.Files = append(r.Files, file)
	}
	var err error
	r.Changes, err = o.withParents(r.Changes)
	return r, err
}

// withParents adds the missing directories that the changes need, so that they
// are journaled and go again when the operation is undone.
func (o outcome) withParents(changes []tree.Change) ([]tree.Change, error) {
	seen := map[string]bool{}
	for _, c := range changes {
		for dir := range prefixes(path.Dir(c.Path)) {
			if _, changed := o.versions[dir]; changed || seen[dir] || c.After.Absent() {
				continue
			}
			seen[dir] = true
			if info, err := o.w.lstat(dir); err != nil {
				return nil, unreadable(dir, err)
			} else if info == nil {
				changes = append(changes, tree.Change{Path: dir, After: tree.Version{Dir: true, Mode: uint32(newDirMode &^ o.w.umask())}})
			}
		}
	}
	slices.SortFunc(changes, byPath)
	return changes, nil
}

func (v *verdict) describe(conflicts string) File {
	file := File{Path: v.name, Action: ActionConflict, Reason: v.conflict}
	switch {
	case v.conflict != "" && conflicts == keep:
		file.Reason += "; it is kept as it is"
	case v.stuck && conflicts == overwrite:
		file.Reason += "; it cannot be overwritten"
	case v.conflict != "" && conflicts == overwrite:
		file.Reason += "; it is overwritten"
	case v.conflict != "":
	case !v.want.IsFile():
		file.Action = ActionDelete
	case v.want == v.origin:
		file.Action = ActionRestore
	default:
		file.Action = ActionMerge
	}
	return file
}

func unreadable(name string, err error) error {
	return fault.New(fault.WriteDenied, "%s cannot be read, so it cannot be changed: %v", name, cause(err)).
		WithHint("Check its permissions, and try again.")
}
