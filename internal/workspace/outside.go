package workspace

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A turn of an attached program may change paths outside its project. Those that a call names are
// watched until the turn ends: each is scanned like a small workspace, and all in it is private.
// Their changes have absolute paths, and their listings share the project's index.

// The bounds on what one call has saved outside the project.
const (
	MaxOutsideBytes = 256 << 20
	MaxOutsidePaths = 20_000
)

// watchedMark parts a watched path from a directory's name, in a key of the index.
const watchedMark = "//"

// Outside says which paths outside a project are scanned with it.
type Outside struct {
	// Project is the configuration of its workspace.
	Project Config
	// Watch holds more absolute paths to save, with no symlink above them.
	Watch []string
	// Forget ends the watch, after a last look.
	Forget bool
}

// IsOutside reports whether a changed path lies outside its workspace.
func IsOutside(name string) bool { return filepath.IsAbs(name) }

// parentOf is [path.Dir] for an absolute path. That would give C:, which is a drive's working directory.
func parentOf(name string) string { return filepath.ToSlash(filepath.Dir(name)) }

// Within reports whether an absolute path is a directory, or lies under it.
func Within(name, dir string) bool {
	rest, err := filepath.Rel(dir, name)
	return err == nil && filepath.IsLocal(rest)
}

// watched returns the index of each watched path.
func (x Index) watched() map[string]Index {
	all := map[string]Index{}
	for key, listing := range x {
		if root, dir, ok := strings.Cut(key, watchedMark); ok {
			if all[root] == nil {
				all[root] = Index{}
			}
			all[root][dir] = listing
		}
	}
	return all
}

// elsewhere opens a directory outside the project, in which the project itself is hidden.
func (cfg Config) elsewhere(dir string) (*Workspace, error) {
	cfg.Hidden = append(slices.Clip(cfg.Hidden), cfg.Root)
	cfg.Root = dir
	return Open(cfg)
}

// ScanOutside adds to a project's difference what has changed at the paths that are watched.
func (d *Difference) ScanOutside(ctx context.Context, index Index, outside Outside, opts ScanOptions) error {
	opts.Skip = ""
	opts.Confirm = false
	opts.whole = index
	watched := index.watched()
	for _, name := range outside.Watch {
		name = filepath.ToSlash(firstMissing(name))
		if watcherOf(watched, name) == "" {
			watched[name] = Index{}
		}
	}
	for _, root := range slices.Sorted(maps.Keys(watched)) {
		found, err := scanWatched(ctx, root, watched[root], outside.Project, opts)
		if err != nil {
			return err
		}
		// One that a newer one holds is that one's from now on.
		if outside.Forget || watcherOf(watched, parentOf(root)) != "" {
			found.forgetAll(watched[root])
		}
		d.addOutside(root, found, outside.Project.Root)
	}
	slices.SortFunc(d.Changes, byPath)
	return nil
}

// firstMissing returns a path, or else the highest directory above it that a call would have to make.
func firstMissing(name string) string {
	for {
		dir := filepath.Dir(name)
		if _, err := os.Lstat(dir); !missing(err) || dir == name {
			return name
		}
		name = dir
	}
}

// watcherOf returns the watched path that is or holds another, or "".
func watcherOf(watched map[string]Index, name string) string {
	for ; name != parentOf(name); name = parentOf(name) {
		if watched[name] != nil {
			return name
		}
	}
	return ""
}

func scanWatched(ctx context.Context, root string, index Index, project Config, opts ScanOptions) (*Difference, error) {
	w, err := project.elsewhere(parentOf(root))
	if err == nil {
		defer func() { _ = w.Close() }()
		w.only = path.Base(root)
		return w.Scan(ctx, index, opts)
	}
	if _, err := os.Lstat(parentOf(root)); missing(err) {
		return Gone(index), nil
	}
	// It keeps its last versions. If it has none, that shows as a gap.
	return &Difference{Listings: Index{}}, nil
}

// forgetAll has a difference empty the index that it was found against.
func (d *Difference) forgetAll(index Index) {
	d.Apply(index)
	for dir, listing := range index {
		d.Listings[dir] = nil
		for _, e := range decodeListing(listing) {
			if version := e.version(); version.IsFile() {
				d.Replaced = append(d.Replaced, version.Hash)
			}
		}
	}
}

func (d *Difference) addOutside(root string, found *Difference, project string) {
	parent := parentOf(root)
	for _, change := range found.Changes {
		at := found.Times[change.Path]
		change.Path = path.Join(parent, change.Path)
		d.Times[change.Path] = at
		d.Changes = append(d.Changes, change)
	}
	for _, unsaved := range found.Unsaved {
		unsaved.Path = strings.TrimSuffix(parent, "/") + "/" + unsaved.Path
		if !Within(unsaved.Path, project) {
			d.Unsaved = append(d.Unsaved, unsaved)
		}
	}
	for dir, listing := range found.Listings {
		d.Listings[root+watchedMark+dir] = listing
	}
	d.Replaced = append(d.Replaced, found.Replaced...)
}

// Allowance is how much one call may still have saved outside a project.
type Allowance struct {
	bytes int64
	paths int
}

// The reasons for which [Allowance.Take] refuses a path.
var (
	ErrTooLarge = errors.New("it is too large to save")
	ErrNotOurs  = errors.New("only another user could put it back")
	errRemote   = errors.New("it is on another machine")
)

// Take counts a path with all that a scan would save under it, unless that is too much.
func (a *Allowance) Take(name, project string) error {
	if strings.HasPrefix(filepath.ToSlash(filepath.VolumeName(name)), "//") {
		return errRemote
	}
	if !mayWriteIn(filepath.Dir(firstMissing(name))) {
		return ErrNotOurs
	}
	with := *a
	err := filepath.WalkDir(name, func(found string, entry fs.DirEntry, err error) error {
		if err != nil {
			// The scan names what cannot be read.
			return nil
		}
		if entry.IsDir() && (found == project || IsRebuildable(found)) {
			return fs.SkipDir
		}
		with.paths++
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			with.bytes += info.Size()
		}
		if with.bytes > MaxOutsideBytes || with.paths > MaxOutsidePaths {
			return ErrTooLarge
		}
		return nil
	})
	if err == nil {
		*a = with
	}
	return err
}
