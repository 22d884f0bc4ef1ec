package workspace

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/unstitch-dev/unstitch/internal/fault"
)

// maxGuards keeps a sandbox within the arguments that bubblewrap takes.
const maxGuards = 2000

// GuardKind is what a native program must not do to a path.
type GuardKind int

// The kinds of guard.
const (
	unguarded GuardKind = iota
	// Hidden is neither read nor written.
	Hidden
	ReadOnly
	// Pinned is a directory above a guarded path. It must not be moved, since the rules go by
	// name and would lose sight of what it holds.
	Pinned
)

// Guard is a path that a sandbox has to keep from a native program.
type Guard struct {
	Path string
	Kind GuardKind
	Dir  bool
}

// Guards lists what stands at the protected paths, also within ignored directories. Unlike a
// tool, a program may read .git. Code holds the absolute paths of more files that it must not
// change. Symlinks are left out, since their targets are judged by their own names.
func (w *Workspace) Guards(ctx context.Context, code []string) ([]Guard, error) {
	g := guardWalk{ctx: ctx, root: w.Path(), policy: w.policy}
	g.policy.readOnly = slices.Concat(g.policy.readOnly, inside(g.root, code))
	entries, err := os.ReadDir(g.root)
	if err != nil {
		return nil, unavailable(g.root, err)
	}
	if err := g.walk(".", entries); err != nil {
		return nil, err
	}
	return g.found, nil
}

type guardWalk struct {
	ctx    context.Context
	root   string
	policy policy
	found  []Guard
}

func (g *guardWalk) walk(dir string, entries []fs.DirEntry) error {
	// Under a directory that is read-only as a whole, only what is hidden needs a guard.
	covered := dir != "." && g.policy.keepsReadOnly(dir)
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		kind, err := g.visit(name, entry)
		if err != nil {
			return err
		}
		if kind == Hidden || kind != unguarded && !covered {
			g.found = append(g.found, Guard{Path: name, Kind: kind, Dir: entry.IsDir()})
		}
	}
	if len(g.found) > maxGuards {
		return fault.New(fault.TooLarge, "the workspace has over %d protected paths, too many to hide from a command", maxGuards).
			WithHint("Protect their directory instead of each file.")
	}
	return g.ctx.Err()
}

// visit returns the guard that an entry needs itself, after adding those under it.
func (g *guardWalk) visit(name string, entry fs.DirEntry) (GuardKind, error) {
	switch base := strings.ToLower(entry.Name()); {
	case isLink(entry.Type()) || strings.HasPrefix(base, stagePrefix):
		return unguarded, nil
	case base == ".git":
		return ReadOnly, nil
	case g.policy.hidesEntry(name):
		return Hidden, nil
	case entry.IsDir():
		return g.descend(name)
	case g.policy.keepsReadOnly(name) || path.Ext(base) == ".agent":
		return ReadOnly, nil
	}
	return unguarded, nil
}

func (g *guardWalk) descend(dir string) (GuardKind, error) {
	entries, err := os.ReadDir(filepath.Join(g.root, dir))
	if missing(err) {
		return unguarded, nil
	}
	if err != nil {
		// Anything could be in it.
		return Hidden, nil
	}
	before := len(g.found)
	err = g.walk(dir, entries)
	switch {
	case err != nil:
		return unguarded, err
	case g.policy.keepsReadOnly(dir):
		return ReadOnly, nil
	case len(g.found) > before:
		return Pinned, nil
	}
	return unguarded, nil
}
