package workspace

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/gitstate"
	"github.com/unstitch-dev/unstitch/internal/tree"
)

// Changes outside a project are planned from the root of their file system. They are staged and
// placed at sites: each is the directory that holds the highest of some changed paths. The
// project's own staging directory lists the sites, so that discarding it discards theirs.

const sitesFile = "/sites"

// isOutside is false for a hosted agent, whose policy then refuses an absolute path.
func (w *Workspace) isOutside(name string) bool { return w.policy.attached && IsOutside(name) }

func rootOf(name string) string { return filepath.ToSlash(filepath.VolumeName(name)) + "/" }

// at runs fn in a directory outside the project.
func (w *Workspace) at(dir string, fn func(*Workspace) error) error {
	other, err := w.config.elsewhere(dir)
	if err != nil {
		return err
	}
	other.keepEdits = w.keepEdits
	return errors.Join(fn(other), other.Close())
}

// Resolve works out how to undo the steps of each history. It changes nothing.
func (w *Workspace) Resolve(ctx context.Context, histories []tree.History, opts Options, blobs Blobs) (Resolution, error) {
	var own []tree.History
	outside := map[string][]tree.History{}
	for _, h := range histories {
		if !w.isOutside(h.Path) {
			own = append(own, h)
			continue
		}
		root := rootOf(h.Path)
		h.Path = h.Path[len(root):]
		// What else the turn lost is named from the project.
		h.Origin.Unsaved = slices.Clone(h.Origin.Unsaved)
		for i, name := range h.Origin.Unsaved {
			h.Origin.Unsaved[i] = w.Abs(name)
		}
		outside[root] = append(outside[root], h)
	}
	r, err := w.resolve(ctx, own, opts, blobs)
	for _, root := range slices.Sorted(maps.Keys(outside)) {
		if err != nil {
			break
		}
		err = w.at(root, func(other *Workspace) error {
			more, err := other.resolve(ctx, outside[root], opts, blobs)
			r.addUnder(root, more)
			return err
		})
	}
	return r, err
}

func (r *Resolution) addUnder(root string, more Resolution) {
	for _, file := range more.Files {
		file.Path = root + file.Path
		r.Files = append(r.Files, file)
	}
	for _, action := range more.Git {
		action.Repository = root + action.Repository
		r.Git = append(r.Git, action)
	}
	for _, change := range more.Changes {
		change.Path = root + change.Path
		r.Changes = append(r.Changes, change)
	}
	for _, name := range more.Conflicts {
		r.Conflicts = append(r.Conflicts, root+name)
	}
	for _, name := range more.Already {
		r.Already = append(r.Already, root+name)
	}
	maps.Copy(r.Contents, more.Contents)
}

// Abs returns where a changed path is.
func (w *Workspace) Abs(name string) string {
	if IsOutside(name) {
		return name
	}
	return filepath.Join(w.Path(), name)
}

// bySite returns the changes to the project's files, and the others by their sites.
func (w *Workspace) bySite(changes []tree.Change) (own []tree.Change, sites map[string][]tree.Change) {
	changes = onDisk(changes)
	changed := map[string]bool{}
	for _, c := range changes {
		changed[c.Path] = true
	}
	sites = map[string][]tree.Change{}
	for _, c := range changes {
		if !w.isOutside(c.Path) {
			own = append(own, c)
			continue
		}
		var site string
		for name := c.Path; len(name) > len(rootOf(name)); name = path.Dir(name) {
			if changed[name] {
				site = strings.TrimSuffix(path.Dir(name), "/") + "/"
			}
		}
		c.Path = c.Path[len(site):]
		sites[site] = append(sites[site], c)
	}
	return own, sites
}

// Stage checks that every change can be made, and writes the new contents durably
// to the operation's staging directory. It changes no other path, and can be
// called again. A path appears at most once in changes.
func (w *Workspace) Stage(id string, changes []tree.Change, blobs Blobs) error {
	if err := w.eachGitChange(changes, blobs, gitstate.Repo.CheckLocks); err != nil {
		return err
	}
	own, sites := w.bySite(changes)
	if err := w.stageOwn(id, own, blobs); err != nil || len(sites) == 0 {
		return err
	}
	dir, err := stagingDir(id)
	if err != nil {
		return err
	}
	names := slices.Sorted(maps.Keys(sites))
	err = cmp.Or(w.root.MkdirAll(dir, 0o700), w.root.WriteFile(dir+sitesFile, []byte(strings.Join(names, "\x00")), 0o600))
	if err != nil {
		return cannotWrite("the workspace", err)
	}
	for _, site := range names {
		if err := w.at(site, func(other *Workspace) error { return other.stageOwn(id, sites[site], blobs) }); err != nil {
			return err
		}
	}
	return nil
}

// Place makes the staged changes. After a crash or an error, call it again: it
// makes those that remain, leaves alone a path that it has finished, and reports
// every displaced file again, by path and oldest first. A directory is removed
// only if it is empty.
//
// What cannot be saved is never replaced. If such a thing appeared since Stage,
// Place makes the other changes and fails with fault.FileConflict. Displaced files
// are returned with any error, and exist only in the staging directory.
func (w *Workspace) Place(id string, changes []tree.Change, blobs Blobs) ([]Displaced, error) {
	own, sites := w.bySite(changes)
	displaced, err := w.placeOwn(id, own, blobs)
	for _, site := range slices.Sorted(maps.Keys(sites)) {
		err = cmp.Or(err, w.at(site, func(other *Workspace) error {
			more, err := other.placeOwn(id, sites[site], blobs)
			for _, d := range more {
				d.Path = site + d.Path
				d.At = site + d.At
				displaced = append(displaced, d)
			}
			return err
		}))
	}
	return displaced, err
}

// Outdated returns the first file that is no longer what its change starts from, or "".
// What cannot be read is left for Stage to report.
func (w *Workspace) Outdated(changes []tree.Change) string {
	own, sites := w.bySite(changes)
	name := w.outdated(own)
	for site := range sites {
		_ = w.at(site, func(other *Workspace) error {
			if found := other.outdated(sites[site]); found != "" {
				name = cmp.Or(name, site+found)
			}
			return nil
		})
	}
	return name
}

// discardSites removes what an operation has staged outside the project.
func (s staging) discardSites(id string) (err error) {
	list, _ := s.root.ReadFile(s.dir + sitesFile) // Most operations have none.
	for site := range strings.SplitSeq(string(list), "\x00") {
		if _, gone := os.Stat(site); s.isOutside(site) && gone == nil {
			err = errors.Join(err, s.at(site, func(other *Workspace) error { return other.Discard(id) }))
		}
	}
	return err
}
