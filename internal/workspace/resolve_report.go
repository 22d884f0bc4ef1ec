package workspace

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/tree"
)

func (o outcome) report(verdicts []*verdict, opts Options) (r Resolution, err error) {
	r.Contents = Contents{}
	for _, v := range verdicts {
		if opts.Hides != nil && !v.history.Private {
			if v.history.Private, err = opts.Hides(v.history, v.disk); err != nil {
				return Resolution{}, err
			}
		}
		_, changes := o.versions[v.name]
		switch {
		case changes:
			r.Changes = append(r.Changes, o.changeOf(v))
			maps.Copy(r.Contents, v.made)
		case v.conflict == "":
			continue
		case opts.Conflicts != keep && !v.stays:
			r.Conflicts = append(r.Conflicts, tree.Shown(v.name))
		}
		if v.conflict == "" && !v.disk.IsFile() && !v.want.IsFile() {
			continue
		}
		file := v.describe(opts.Conflicts)
		if last := len(r.Files) - 1; last >= 0 && r.Files[last].Path == file.Path {
			// A store is one line.
			continue
		}
		// What is kept as it is has no change to show.
		shown := changes || opts.Conflicts != keep && !v.stays
		if err := v.addDiff(&file, shown && opts.Diff, shown && len(r.Files) < maxCounted); err != nil {
			return Resolution{}, err
		}
		r.Files = append(r.Files, file)
	}
	maps.DeleteFunc(r.Contents, func(_ string, content []byte) bool { return content == nil })
	r.Conflicts = slices.Compact(r.Conflicts)
	r.Changes, err = o.withParents(r.Changes)
	return r, err
}

func (o outcome) changeOf(v *verdict) tree.Change {
	change := tree.Change{Path: v.name, Before: v.disk, After: v.want, Private: v.history.Private}
	if !change.Private {
		return change
	}
	if first := v.history.Steps[0]; v.want == first.Before {
		change.AfterTime = first.BeforeTime
	}
	if info, _ := o.w.lstat(v.name); info != nil && v.disk.IsFile() {
		change.BeforeTime = info.ModTime().UnixNano()
	}
	return change
}

func (r *Resolution) addGit(git gitResolution) {
	r.Git = git.actions
	r.Changes = append(r.Changes, git.changes...)
	maps.Copy(r.Contents, git.contents)
	for _, action := range git.actions {
		if action.Conflict {
			r.Conflicts = append(r.Conflicts, action.Kind+" "+action.Name)
		}
	}
}

// maxCounted is how many files of a plan have their lines counted.
const maxCounted = 200

// addDiff adds what a file's change comes to, unless it is private or large.
func (v *verdict) addDiff(file *File, wanted, counted bool) error {
	if file.Private || v.stuck || !wanted && !counted {
		return nil
	}
	before, errBefore := v.content(v.disk)
	after, errAfter := v.content(v.want)
	if err := cmp.Or(errBefore, errAfter); cannotBeHeld(err) {
		return nil
	} else if err != nil {
		return err
	}
	diff := Diff(tree.Change{Path: v.name, Before: v.disk, After: v.want}, before, after)
	if wanted {
		file.Diff = diff
	}
	_, hunks, _ := strings.Cut(diff, "\n@@")
	file.Added = strings.Count(hunks, "\n+")
	file.Removed = strings.Count(hunks, "\n-")
	return nil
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
	origin := v.history.Origin
	_, inStore := tree.StoreOf(v.name)
	file := File{
		Path:    tree.Shown(v.name),
		Action:  ActionConflict,
		Reason:  v.conflict,
		Gone:    v.disk.Absent(),
		Stuck:   v.stuck,
		Private: v.history.Private,
		By:      origin.By,
		Unnamed: origin.Unnamed && !inStore,
	}
	switch {
	case v.stays:
		file.Action = ActionStay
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
